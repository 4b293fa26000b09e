/* Feeds the captures to the meter. Other threads read, decompress and decode ahead. The calling thread accounts for
 * every packet, in order. */
#include "input/load/interleave.h"

#include "base/parallel.h"
#include "base/pipeline.h"
#include "trace/trace.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

enum { GROUP_BATCHES = 16 }; /* enough to outweigh handing it to another thread */

typedef struct {
    size_t count;
    uint64_t mark, done_bytes; /* the pool's mark and the loader's progress, when the group was filled */
    ft_pages pages;            /* memory that the trace will soon need, for a decoding thread to fault in */
    ft_batch batches[GROUP_BATCHES];
} batch_group;

typedef struct {
    ft_loader *loader;
    ft_interleaver *interleaver;
    ft_buffer_pool pool;
    ft_frame_pool *frames;
    ft_salt salt;
    bool in_full;
    bool shared;
    pthread_t caller;
    size_t paged_bytes;   /* of the trace */
    batch_group groups[]; /* one for each slot that the pipeline uses */
} capture_reader;

/* Most of a group is room for packets that are decoded in full. It is seldom used, and need not be zeroed. */
static void clear_group(batch_group *group) {
    memset(group, 0, offsetof(batch_group, batches));
    for (size_t i = 0; i < GROUP_BATCHES; i++)
        memset(group->batches[i].fast_headers, 0, sizeof group->batches[i].fast_headers);
}

static ft_status read_ahead(void *context, size_t slot, bool *last, ft_error *err) {
    capture_reader *r = context;
    batch_group *group = &r->groups[slot];
    r->pool.released = group->mark;
    const size_t most = r->shared ? GROUP_BATCHES : 1; /* with one thread, a single batch stays in the L1 cache */
    const uint64_t mark = r->pool.mark;
    for (group->count = 0; !*last && group->count < most && r->pool.mark - mark < FT_HELD_BYTES; group->count++)
        FT_TRY(ft_interleaver_next(r->interleaver, &group->batches[group->count], last, err));
    group->mark = r->pool.mark;
    group->done_bytes = r->loader->done_bytes;
    return FT_OK;
}

static void decode(void *context, size_t slot) {
    capture_reader *r = context;
    batch_group *group = &r->groups[slot];
    for (size_t i = 0; i < group->count; i++)
        ft_batch_decode(&group->batches[i], &r->loader->input->meter->ports, &r->salt, r->in_full);
    if (pthread_equal(pthread_self(), r->caller)) return; /* the calling thread is the bottleneck */
    ft_fault_in(group->pages);
    group->pages = (ft_pages){0};
}

/* Growing may copy the rows. So when they are nearly full, room is made for as many as the whole input promises. A
 * failure is reported later, if the room is needed. */
static void expect_rows(const ft_loader *l, uint64_t done_bytes) {
    enum { MIN_ROWS = 1 << 14 };
    static const double SPARE = 1.5, MAX_SHARE_OF_LIMIT = 1.0 / 16; /* `ulimit -v` counts room that is never used */
    ft_trace *trace = l->input->trace;
    const size_t margin = 2 * (FT_PAGES_AHEAD_BYTES / ft_row_bytes(trace));
    if (trace->count < MIN_ROWS || trace->count + margin < trace->capacity || !done_bytes || !l->total_bytes) return;
    const double expected = SPARE * (double)trace->count * (double)l->total_bytes / (double)done_bytes;
    const double most = MAX_SHARE_OF_LIMIT * (double)l->limit_bytes / (double)ft_row_bytes(trace);
    ft_trace_reserve(trace, (size_t)fmin(expected + (double)margin, most));
}

static ft_status account(void *context, size_t slot, ft_error *err) {
    capture_reader *r = context;
    batch_group *group = &r->groups[slot];
    for (size_t i = 0; i < group->count; i++)
        FT_TRY(ft_meter_add_decoded(r->loader->input->meter, &group->batches[i], err));
    expect_rows(r->loader, group->done_bytes);
    if (r->shared && !group->pages.bytes) group->pages = ft_trace_pages_ahead(r->loader->input->trace, &r->paged_bytes);
    ft_report_progress(r->loader, group->done_bytes);
    return FT_OK;
}

static bool decompress_ahead(void *context) {
    const capture_reader *r = context;
    return ft_frame_pool_work(r->frames);
}

ft_status ft_read_captures(ft_loader *l, ft_error *err) {
    if (l->input->captures == 0) return FT_OK;
    const size_t threads = ft_thread_count(l->options.threads), slots = threads > 1 ? FT_PIPELINE_SLOTS : 1;
    capture_reader *r = malloc(sizeof *r + slots * sizeof *r->groups);
    if (!r) return ft_out_of_memory(err);
    memset(r, 0, sizeof *r);
    for (size_t slot = 0; slot < slots; slot++) clear_group(&r->groups[slot]);
    r->loader = l;
    r->frames = ft_frame_pool_new();
    r->interleaver = r->frames ? ft_interleaver_new(l, &r->pool, r->frames) : NULL;
    r->salt = ft_process_salt();
    r->in_full = ft_meter_needs_all(l->input->meter);
    r->shared = threads > 1;
    r->caller = pthread_self();
    const ft_pipeline pipeline = {read_ahead, decode, account, r, decompress_ahead};
    const ft_status status = r->interleaver ? ft_pipeline_run(&pipeline, threads, err) : ft_out_of_memory(err);
    ft_interleaver_free(r->interleaver);
    ft_frame_pool_free(r->frames);
    ft_buffer_pool_clear(&r->pool);
    free(r);
    return status;
}
