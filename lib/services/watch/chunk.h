/* Trace chunks, which the capture thread hands to the analysis thread, and the mailbox that carries them. */
#ifndef FT_SERVICES_WATCH_CHUNK_H
#define FT_SERVICES_WATCH_CHUNK_H

#include "input/facts/facts.h"

#include <fabtap/live.h>

#include <pthread.h>

/* How a chunk follows the previous one. */
typedef enum { FT_CONTINUOUS, FT_AFTER_GAP, FT_AFTER_CLOCK_SET_BACK } ft_continuity;

typedef struct {
    ft_trace *trace; /* with hosts of its own, so that the two threads share nothing */
    ft_facts *facts;
    int64_t from_ns, to_ns;
    ft_continuity continuity;
    ft_live_status status;
    uint64_t skipped_bytes; /* since the start, in gaps */
    ft_trace *closes;       /* an empty transfer for each bulk TCP connection that was closed */
    int64_t packet_ns;      /* of the latest packet so far, or 0 */
    bool link_down;
    bool is_last;
} ft_trace_chunk;

void ft_trace_chunk_clear(ft_trace_chunk *chunk);

/* A queue that holds one chunk. */
typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    ft_trace_chunk held;
    bool full, closed;
} ft_mailbox;

#define FT_MAILBOX                                                                                                     \
    { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER }

/* Takes ownership of the chunk's contents. Returns false if the mailbox is full and `wait` is false. A closed mailbox
 * discards the chunk. */
bool ft_mailbox_post(ft_mailbox *box, ft_trace_chunk *chunk, bool wait);

/* Waits for a chunk. Returns false once the mailbox is closed and empty. */
bool ft_mailbox_take(ft_mailbox *box, ft_trace_chunk *chunk);

/* Either side may close it. */
void ft_mailbox_close(ft_mailbox *box);

#endif
