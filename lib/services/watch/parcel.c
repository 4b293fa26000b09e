#include "services/watch/parcel.h"

void ft_parcel_clear(ft_trace_chunk *parcel) {
    ft_trace_free(parcel->trace);
    ft_facts_free(parcel->facts);
    *parcel = (ft_trace_chunk){0};
}

bool ft_letterbox_post(ft_letterbox *box, ft_trace_chunk *parcel, bool wait) {
    pthread_mutex_lock(&box->lock);
    while (wait && box->full && !box->closed) pthread_cond_wait(&box->changed, &box->lock);
    const bool closed = box->closed, posted = !closed && !box->full;
    if (posted) {
        box->held = *parcel;
        box->full = true;
        *parcel = (ft_trace_chunk){0};
        pthread_cond_signal(&box->changed);
    }
    pthread_mutex_unlock(&box->lock);
    if (closed) ft_parcel_clear(parcel);
    return posted || closed;
}

bool ft_letterbox_take(ft_letterbox *box, ft_trace_chunk *parcel) {
    pthread_mutex_lock(&box->lock);
    while (!box->full && !box->closed) pthread_cond_wait(&box->changed, &box->lock);
    const bool taken = box->full;
    *parcel = box->held;
    box->held = (ft_trace_chunk){0};
    box->full = false;
    pthread_cond_signal(&box->changed);
    pthread_mutex_unlock(&box->lock);
    return taken;
}

void ft_letterbox_close(ft_letterbox *box) {
    pthread_mutex_lock(&box->lock);
    box->closed = true;
    pthread_cond_broadcast(&box->changed);
    pthread_mutex_unlock(&box->lock);
}
