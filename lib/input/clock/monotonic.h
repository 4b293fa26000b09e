/* Reads a capture as if its clock had never been set back: later records are moved on by the step. */
#ifndef FT_INPUT_CLOCK_MONOTONIC_H
#define FT_INPUT_CLOCK_MONOTONIC_H

#include "input/clock/jump.h"
#include "input/pcap/reader.h"

enum { FT_JUMPS_KEPT = 8, FT_HEADER_COPY_BYTES = 256 };

/* The start and the end of a file, which show whether it continues another file. */
typedef struct {
    ft_flow_point first;
    ft_flow_point *opening; /* the earliest point of some of its flows */
    size_t opening_count, opening_capacity;
    int64_t opening_pause_ns; /* the longest among its first few records */
    ft_history history;
    int64_t shift_ns; /* the shift that was added to its last record */
} ft_file_ends;

void ft_file_ends_clear(ft_file_ends *ends);

/* A record's headers, kept to be decoded if they are ever needed. */
typedef struct {
    ft_record record;
    uint8_t bytes[FT_HEADER_COPY_BYTES];
} ft_record_copy;

/* A zeroed struct is ready. */
typedef struct {
    bool notes_opening; /* set it before the first record to have `ends.opening` */
    ft_file_ends ends;
    ft_set_back *set_backs;
    size_t set_back_count, set_back_capacity;

    /* The longest jump back that was not corrected, apart from outliers and the usual disorder between queues. */
    int64_t unmended_ns;
    uint64_t unmended_after; /* records */

    uint64_t records, next_sample, stride, peeked;
    int64_t last_ns, sampled_ns;
    ft_record_copy last;
    ft_record_copy *copies; /* two for each transition of the history */
    size_t copy_capacity;
    int64_t jumps_ns[FT_JUMPS_KEPT]; /* the latest jumps that were disorder, or joints between files */
    uint64_t jumps;
    int64_t disorder_ns;             /* their median */
    uint64_t outlier_at, stepped_at; /* the records at which the latest outliers and the latest set-back began */
    int64_t outlier_ns, step_ns, resumed_ns;
    int64_t straggle_ns; /* not 0 while records from before the set-back may still come */
} ft_monotonic;

/* As ft_reader_next(). */
size_t ft_monotonic_next(ft_monotonic *m, ft_reader *reader, ft_record *batch);

/* Call it after the last record. The caller then owns the result. */
ft_file_ends ft_monotonic_take_ends(ft_monotonic *m);
void ft_monotonic_clear(ft_monotonic *m);

#endif
