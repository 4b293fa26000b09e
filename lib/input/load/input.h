/* What ft_load() builds. */
#ifndef FT_INPUT_LOAD_INPUT_H
#define FT_INPUT_LOAD_INPUT_H

#include "base/remarks.h"
#include "input/clock/jump.h"
#include "input/counters/counters.h"
#include "input/facts/gatherer.h"
#include "input/flow/meter.h"
#include "input/load/parts.h"
#include "trace/volume.h"

#include <fabtap/load.h>

/* Stands in an anonymised report for a remark on the input. */
#define FT_WITHHELD "withheld: anonymised"

/* A capture whose times were moved to agree with those of a reference capture. */
typedef struct {
    char *path, *reference;
    int64_t offset_ns;         /* added to its first time */
    double drift, drift_error; /* the rate at which that grows; the error is NAN if it is unknown */
    uint64_t shared_packets;
} ft_clock_offset;

/* A clock that was set back in a capture, or just before it. */
typedef struct {
    char *path;
    ft_set_back step;
} ft_clock_step;

/* The name under which a part stores `last_shift_ns`. */
#define FT_SHIFT_COUNT "clock_set_back_ns"

struct ft_input {
    ft_trace *trace;
    ft_hosts hosts;
    ft_counters counters; /* empty once the trace is made */
    ft_meter *meter;      /* its flows' hosts and numbers are those from before the trace was finished */
    ft_volume *declared;  /* the flows of tables */
    size_t declared_count;
    ft_gatherer *gatherer; /* both are NULL unless facts are kept */
    ft_facts *facts;
    ft_reduced reduced;
    ft_remarks damage, notes;

    uint64_t captures, tables, traces; /* how many were read */
    uint64_t taps;                     /* the most captures that ran at one time */
    uint64_t unselected;               /* records and rows outside the filter or the span */
    int64_t lost_pause_ns;             /* shorter pauses were lost to coarsening in this reading; or 0 */
    uint64_t stray_times, dropped;     /* see ft_reader */
    bool dropped_known;
    uint32_t origin; /* of the captures */
    ft_clock_offset *clocks;
    size_t clock_count, clock_capacity;
    ft_clock_step *set_backs;
    size_t set_back_count, set_back_capacity;
    int64_t last_shift_ns; /* the shift for set-backs in the capture that ended last */
};

#endif
