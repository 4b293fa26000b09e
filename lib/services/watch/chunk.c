#include "services/watch/chunk.h"

void ft_trace_chunk_clear(ft_trace_chunk *chunk) {
    ft_trace_free(chunk->trace);
    ft_trace_free(chunk->closes);
    ft_facts_free(chunk->facts);
    *chunk = (ft_trace_chunk){0};
}

bool ft_mailbox_post(ft_mailbox *box, ft_trace_chunk *chunk, bool wait) {
    pthread_mutex_lock(&box->lock);
    while (wait && box->full && !box->closed) pthread_cond_wait(&box->changed, &box->lock);
    const bool closed = box->closed, posted = !closed && !box->full;
    if (posted) {
        box->held = *chunk;
        box->full = true;
        *chunk = (ft_trace_chunk){0};
        pthread_cond_signal(&box->changed);
    }
    pthread_mutex_unlock(&box->lock);
    if (closed) ft_trace_chunk_clear(chunk);
    return posted || closed;
}

bool ft_mailbox_take(ft_mailbox *box, ft_trace_chunk *chunk) {
    pthread_mutex_lock(&box->lock);
    while (!box->full && !box->closed) pthread_cond_wait(&box->changed, &box->lock);
    const bool taken = box->full;
    *chunk = box->held;
    box->held = (ft_trace_chunk){0};
    box->full = false;
    pthread_cond_signal(&box->changed);
    pthread_mutex_unlock(&box->lock);
    return taken;
}

void ft_mailbox_close(ft_mailbox *box) {
    pthread_mutex_lock(&box->lock);
    box->closed = true;
    pthread_cond_broadcast(&box->changed);
    pthread_mutex_unlock(&box->lock);
}
