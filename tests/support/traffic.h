/* A job's traffic, built by hand on a clock, with the right answers kept beside it.
 *
 * Hosts 0 to `ranks` - 1 are the job's, and host `ranks` is its storage. They are named h0, h1 and so on. */
#ifndef TEST_TRAFFIC_H
#define TEST_TRAFFIC_H

#include "analysis/study.h"
#include "base/random.h"

/* The bytes that a link carries in a second. */
#define LINK_RATE 1e9

/* The gradients of the models of add_ddp_step() and add_fsdp_step(). */
#define DDP_BYTES 90e6
#define FSDP_BYTES 96.6e6
enum { DDP_BUCKETS = 3, FSDP_LAYERS = 6 };

typedef struct {
    uint32_t ranks;
    const uint32_t *ring; /* the order of the ranks in collectives; NULL for rising */
    uint32_t late_rank;   /* sends only `late_s` after the others, in the next collective */
    double late_s;
    ft_analysis_options options;

    double now_s;        /* the clock starts with the first byte, as a capture's does */
    ft_step_spans steps; /* as they were built */
    ft_step_span open;   /* the step in hand */
    ft_random random;
    ft_trace *trace;
    ft_arena arena, scratch;
    ft_worker worker;
} test_traffic;

test_traffic *test_traffic_new(uint32_t ranks);
void test_traffic_free(test_traffic *t);

/* Moves the clock on by this much, give or take 1%. */
void add_pause(test_traffic *t, double seconds);

/* A transfer that starts now. The clock stays, so that others can go beside it. */
void add_transfer(test_traffic *t, uint32_t src, uint32_t dst, double bytes);

/* Moves the clock to the end of the last transfer. */
void await_transfers(test_traffic *t);

/* These move the clock. `bytes` is the logical size: the whole buffer. */
void add_ring_pass(test_traffic *t, double bytes); /* an all-gather or a reduce-scatter */
void add_all_reduce(test_traffic *t, double bytes);
void add_broadcast(test_traffic *t, double bytes);  /* from rank 0, down a chain */
void add_checkpoint(test_traffic *t, double bytes); /* from rank 0 to storage */

/* All since the last call was one step, or was none. */
void end_step(test_traffic *t);
void end_break(test_traffic *t);

void add_ddp_step(test_traffic *t);
void add_ddp_steps(test_traffic *t, size_t count);
void add_fsdp_step(test_traffic *t);

/* Finishes the trace. The job has its hosts and links, and the cadence that was built. */
ft_candidate job_of(test_traffic *t);

/* The job's traffic as one process group, under each explanation of its bytes. */
ft_traffics measure_job(test_traffic *t);

/* A study that has its fits, and no answer yet. */
ft_study *fit_job(test_traffic *t);

/* Runs the stages from the strategy to the stragglers. */
ft_study *answer(ft_study *study);

#endif
