/* The reverse path. Dummies draw no acknowledgements, so those trace the real data, however uneven its steps are. */
#include "leakage/score/battery.h"

enum { NOMINAL_BYTES = 65536 /* that one acknowledgement stands for */ };

static ft_status fill(const ft_wiretap *tap, const ft_trace *seen, ft_trace *echo, ft_error *err) {
    for (uint32_t i = 0, host; i < ft_trace_host_count(seen); i++)
        FT_TRY(ft_trace_host(echo, ft_trace_host_name(seen, i), &host, err));
    FT_EACH (item, tap->vantages.at[0].transfers) {
        const ft_transfer *t = *item;
        const uint64_t bytes = NOMINAL_BYTES * (uint64_t)ft_small_packets(t);
        const ft_transfer data = {.start_ns = t->start_ns,
                                  .end_ns = t->end_ns,
                                  .wire_bytes = bytes,
                                  .payload_bytes = bytes,
                                  .src = t->dst,
                                  .dst = t->src,
                                  .flow = t->flow,
                                  .flags = FT_TRANSFER_DECLARED};
        if (bytes) FT_TRY(ft_trace_add(echo, &data, err));
    }
    return ft_trace_finish(echo, err);
}

ft_status ft_read_reverse_path(const ft_wiretap *tap, const ft_trace *seen, ft_reverse_step *step, ft_error *err) {
    *step = (ft_reverse_step){NAN, NAN};
    ft_trace *echo = ft_trace_new();
    ft_analysis *analysis = NULL;
    ft_status status = echo ? fill(tap, seen, echo, err) : ft_out_of_memory(err);
    if (status == FT_OK && ft_trace_count(echo) > 0) status = ft_analyze(echo, NULL, &analysis, err);
    const ft_job *job = analysis ? ft_analysis_job(analysis, 0) : NULL;
    if (job && job->step_count > 0)
        *step = (ft_reverse_step){job->period_s.value, job->step_bytes.value / NOMINAL_BYTES};
    ft_analysis_free(analysis);
    ft_trace_free(echo);
    return status;
}
