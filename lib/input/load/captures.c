/* Takes the captures to the meter. Other threads read, decompress and decode ahead; the calling thread accounts for
 * every packet, in order. */
#include "input/load/merge.h"

#include "base/parallel.h"
#include "base/pipeline.h"
#include "trace/trace.h"

#include <pthread.h>
#include <stdlib.h>

enum { PARCEL_BATCHES = 32 }; /* enough to outweigh handing it to another thread */

typedef struct {
    size_t count;
    uint64_t mark, done_bytes; /* the pool's and the loader's, once it was filled */
    ft_pages pages;            /* that the trace is about to grow into, noted as the slot was last used */
    ft_batch batches[PARCEL_BATCHES];
} batch;

typedef struct {
    ft_loader *loader;
    ft_merger *merger;
    ft_buffer_pool pool;
    ft_salt salt;
    bool in_full;
    bool shared;
    pthread_t caller;
    size_t paged_bytes; /* of the trace */
    batch batches[FT_PIPELINE_SLOTS];
} journey;

static ft_status read_ahead(void *context, size_t slot, bool *last, ft_error *err) {
    journey *j = context;
    batch *p = &j->batches[slot];
    j->pool.released = p->mark;
    const size_t most = j->shared ? PARCEL_BATCHES : 1; /* alone, one batch stays in the nearest cache */
    const uint64_t mark = j->pool.mark;
    for (p->count = 0; !*last && p->count < most && j->pool.mark - mark < FT_HELD_BYTES; p->count++)
        FT_TRY(ft_merger_next(j->merger, &p->batches[p->count], last, err));
    p->mark = j->pool.mark;
    p->done_bytes = j->loader->done_bytes;
    return FT_OK;
}

static void decode(void *context, size_t slot) {
    journey *j = context;
    batch *p = &j->batches[slot];
    for (size_t i = 0; i < p->count; i++)
        ft_batch_decode(&p->batches[i], &j->loader->input->meter->ports, &j->salt, j->in_full);
    if (pthread_equal(pthread_self(), j->caller)) return; /* it has enough to do */
    ft_fault_in(p->pages);
    p->pages = (ft_pages){0};
}

static ft_status account(void *context, size_t slot, ft_error *err) {
    journey *j = context;
    batch *p = &j->batches[slot];
    for (size_t i = 0; i < p->count; i++) FT_TRY(ft_meter_add_decoded(j->loader->input->meter, &p->batches[i], err));
    if (j->shared && !p->pages.bytes) p->pages = ft_trace_pages_ahead(j->loader->input->trace, &j->paged_bytes);
    ft_report_progress(j->loader, p->done_bytes);
    return FT_OK;
}

ft_status ft_merge_captures(ft_loader *l, ft_error *err) {
    if (l->input->captures == 0) return FT_OK;
    journey *j = calloc(1, sizeof *j);
    if (!j) return ft_out_of_memory(err);
    const size_t threads = ft_thread_count(l->options.threads);
    j->loader = l;
    j->merger = ft_merger_new(l, &j->pool);
    j->salt = ft_process_salt();
    j->in_full = ft_meter_needs_all(l->input->meter);
    j->shared = threads > 1;
    j->caller = pthread_self();
    const ft_pipeline pipeline = {read_ahead, decode, account, j};
    const ft_status status = j->merger ? ft_pipeline_run(&pipeline, threads, err) : ft_out_of_memory(err);
    ft_merger_free(j->merger);
    ft_buffer_pool_clear(&j->pool);
    free(j);
    return status;
}
