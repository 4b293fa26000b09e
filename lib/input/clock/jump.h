/* Explains a jump back in time, inside a capture or between the end of one file and the start of another.
 *
 * Time also goes back when capture queues alternate, and where files were concatenated. But in those cases a later time
 * still means a later sequence number within each flow. Only a clock that was set back lets a flow's numbers advance
 * while its time goes back. */
#ifndef FT_INPUT_CLOCK_JUMP_H
#define FT_INPUT_CLOCK_JUMP_H

#include "input/pcap/reader.h"

enum {
    FT_PAUSES_KEPT = 64,
    FT_SAMPLES_KEPT = 128,
    FT_STEPS_KEPT = 32,
    FT_OUTLIER_RUN = 32 /* a shorter run of odd times, after which time returns, is a run of outliers */
};

/* A flow's time and sequence number at one record. */
typedef struct {
    uint64_t flow;
    int64_t time_ns;
    uint64_t index;       /* of the record */
    uint32_t number;      /* scaled to wrap at 32 bits */
    uint32_t max_advance; /* how far the number may go with each record of the capture; 0 if there is no number */
    uint32_t wire_bytes;
    uint32_t sender_ms; /* its TCP timestamp, or 0 */
    bool weak;          /* the number is an IP identifier, which need not count */
} ft_flow_point;

ft_flow_point ft_flow_point_of(const ft_record *record, uint64_t index);

/* How far a sequence number of `bits` bits may advance with each record, after scaling to 32 bits. */
static inline uint32_t ft_max_advance_of(bool counts_bytes, unsigned bits) {
    return counts_bytes ? 1U << 18 : 64U << (32 - bits); /* a few offloaded frames; a mirror's loss, or sampling */
}

/* Two records in a row. */
typedef struct {
    ft_flow_point before, after;
    uint64_t burst; /* the records since the pause before it */
} ft_transition;

static inline int64_t ft_gap_ns(const ft_transition *t) { return t->after.time_ns - t->before.time_ns; }
static inline bool ft_is_pause(const ft_transition *t) { return ft_gap_ns(t) >= FT_PAUSE_NS; }

/* The latest pauses of a capture, and a sample of its other transitions. A zeroed struct is empty. */
typedef struct {
    ft_transition *at;
    size_t count, capacity;
    uint64_t pauses, samples;
    uint64_t burst_start; /* the record after the latest pause */
    uint8_t pause_slots[FT_PAUSES_KEPT], sample_slots[FT_SAMPLES_KEPT];
    ft_flow_point last; /* the last record; the caller sets it before any query */
} ft_history;

/* Adds a transition, and sets only its times and indices. NULL when out of memory. */
ft_transition *ft_history_add(ft_history *h, int64_t before_ns, int64_t after_ns, uint64_t after_index);

/* 0 if there was none. */
int64_t ft_longest_pause_ns(const ft_history *h);

/* Whether a pause is long enough to undo a jump of `jump_ns`. */
static inline bool ft_undoes(int64_t pause_ns, int64_t jump_ns) { return pause_ns >= jump_ns / 4 * 3; }

/* If the last few records followed a pause that a jump back of this size undoes, they were outliers, and this gives the
 * pause. Otherwise NULL. */
ft_transition *ft_find_outlier_rise(const ft_history *h, int64_t jump_ns);

/* A clock that was set back. `step_ns` is the visible jump plus the silence in which it happened, and lies between
 * `least_ns` and `most_ns`. */
typedef struct {
    int64_t time_ns; /* of the last record before it */
    int64_t step_ns, least_ns, most_ns;
} ft_set_back;

typedef enum {
    FT_JUMP_UNKNOWN,      /* no flow with numbers shows on both sides */
    FT_JUMP_BREAKS_FLOWS, /* the traffic after the jump does not continue the traffic before it */
    FT_JUMP_IN_ORDER,     /* the traffic runs on, and each flow's times are in order */
    FT_JUMP_SET_BACK
} ft_jump_verdict;

typedef struct {
    ft_flow_point flows[2 * (FT_PAUSES_KEPT + FT_SAMPLES_KEPT) +
                        1]; /* each flow's last point before the jump, in order of flow */
    size_t count;
    uint64_t last_index;
    int64_t jump_ns;
    struct {
        unsigned runs_on, set_back, broken;
    } votes[2];                     /* by `weak` */
    double steps_ns[FT_STEPS_KEPT]; /* the step, as senders' TCP timestamps measure it */
    size_t step_count;
} ft_jump_check;

void ft_jump_check_open(ft_jump_check *check, const ft_history *before, int64_t jump_ns);

/* The same flow's point before the jump, or NULL. */
ft_flow_point *ft_jump_check_find(ft_jump_check *check, const ft_flow_point *point);

/* Adds a point from after the jump. Points come in order, with indices from 0. Each flow votes once. */
void ft_jump_check_add(ft_jump_check *check, const ft_flow_point *after);
ft_jump_verdict ft_jump_check_judge(const ft_jump_check *check);

/* set_back.c: for a jump that was judged FT_JUMP_SET_BACK. `next` is the first record after the jump. */
ft_set_back ft_estimate_set_back(ft_jump_check *check, const ft_history *before, const ft_flow_point *next);

/* Whether `after` has a number that `before` could have reached within so many records. */
bool ft_runs_on(const ft_flow_point *before, const ft_flow_point *after, uint64_t records);

#endif
