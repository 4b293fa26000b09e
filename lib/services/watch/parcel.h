/* What the thread that captures hands to the thread that analyses. */
#ifndef FT_SERVICES_WATCH_PARCEL_H
#define FT_SERVICES_WATCH_PARCEL_H

#include "input/facts/facts.h"

#include <fabtap/live.h>

#include <pthread.h>

/* How a parcel follows on from the one before. */
typedef enum { FT_JOINT_WHOLE, FT_JOINT_GAP, FT_JOINT_CLOCK_SET_BACK } ft_joint;

typedef struct {
    ft_trace *trace; /* with hosts of its own, so that the two threads share nothing */
    ft_facts *facts;
    int64_t from_ns, to_ns;
    ft_joint joint;
    ft_live_status status;
    uint64_t skipped_bytes; /* since the start, in gaps */
    bool is_last;
} ft_trace_chunk;

void ft_parcel_clear(ft_trace_chunk *parcel);

/* It holds one parcel at most. */
typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    ft_trace_chunk held;
    bool full, closed;
} ft_letterbox;

#define FT_LETTERBOX                                                                                                   \
    { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER }

/* Takes over what the parcel owns, unless the box is full and `wait` is false. A closed box discards it. */
bool ft_letterbox_post(ft_letterbox *box, ft_trace_chunk *parcel, bool wait);

/* Waits for a parcel. False once the box is closed and empty. */
bool ft_letterbox_take(ft_letterbox *box, ft_trace_chunk *parcel);

/* Either side may close it. */
void ft_letterbox_close(ft_letterbox *box);

#endif
