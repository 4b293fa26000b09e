/* The algorithm and protocol that NCCL would pick for one call. */
#ifndef FT_SIM_SYNTH_TUNING_H
#define FT_SIM_SYNTH_TUNING_H

#include "sim/synth/route.h"

/* Of a communicator: its nodes, its ranks on each, and the NICs that they use there. */
typedef struct {
    uint32_t nodes, per_node, nics;
} ft_communicator_shape;

/* The quickest method that the job's `algorithm` and `protocol` allow. */
ft_method ft_tune(const ft_synth_spec *spec, const ft_job_spec *job, const ft_op *op, ft_communicator_shape topology);

#endif
