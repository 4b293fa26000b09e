/* A stream of work in three stages, of which only the middle one may run out of order. Each batch is filled and then
 * prepared by one thread, whichever is free, and is used by the calling thread. So the result cannot depend on the
 * number of threads. */
#ifndef FT_BASE_PIPELINE_H
#define FT_BASE_PIPELINE_H

#include <fabtap/base.h>

enum { FT_PIPELINE_SLOTS = 8 };

/* Batches are the caller's, and are named by their slot. A slot is filled again only after it was used. */
typedef struct {
    ft_status (*fill)(void *context, size_t slot, bool *last, ft_error *err);
    void (*prepare)(void *context, size_t slot);
    ft_status (*use)(void *context, size_t slot, ft_error *err);
    void *context;

    /* Optional: a piece of work for a thread that would otherwise wait. False if there was none. */
    bool (*spare_work)(void *context);
} ft_pipeline;

/* On one thread it needs only slot 0. Others start once a first batch has proved not to be the last. If filling
 * fails, the batches before are still used. */
ft_status ft_pipeline_run(const ft_pipeline *pipeline, size_t threads, ft_error *err);

#endif
