/* Sends each batch of cells at its time. Load could reach those times in four ways, and each has its answer here:
 *
 *   - Work that is done only for data. Cells are filled before their time, and all are sent from the same buffers.
 *   - Waiting for another thread. The queues have no locks, and sends never block.
 *   - Waking late, by a delay that differs between idle and busy processors. The thread wakes early and busy-waits.
 *   - Drift after a late batch. Times count from the start, so that the next batch is on time again. */
#include "shaper.h"

#include "base/clock.h"

#include <errno.h>

/* A sender that is further behind than this skips ahead, and does not send all that it missed in one burst. */
static const int64_t MAX_BEHIND_NS = 100 * FT_NS_PER_MS;

/* The slowest copying that is expected of a processor. */
enum { FILL_BYTES_EACH_NS = 4 };

static void sleep_until(int64_t time_ns) {
    const struct timespec until = {time_ns / FT_NS_PER_S, time_ns % FT_NS_PER_S};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR) continue;
}

/* Returns how late it is by then. */
static int64_t spin_until(int64_t time_ns) {
    int64_t now_ns;
    while ((now_ns = ft_steady_ns()) < time_ns) continue;
    return now_ns - time_ns;
}

static void fill(shaper *s, size_t count) {
    for (size_t i = 0; i < count; i++) {
        peer_state *p = &s->peers[i % s->config->peers.count];
        const struct iovec *cell = &s->outgoing.vectors[i];
        p->counters.sent_data_bytes += cell_write(&p->writer, &p->queue, cell->iov_base, cell->iov_len);
    }
}

/* A cell that fails is left out, so that one unreachable peer does not hold up the others. */
static void send_batch(shaper *s, size_t count) {
    const size_t peers = s->config->peers.count;
    for (size_t i = 0; i < count;) {
        const int sent = sendmmsg(s->socket_fd, s->outgoing.messages + i, (unsigned)(count - i), MSG_DONTWAIT);
        if (sent < 0) {
            s->send_failure = errno;
            s->peers[i++ % peers].counters.failed_cells++;
        }
        for (int k = 0; k < sent; k++) s->peers[i++ % peers].counters.sent_cells++;
    }
}

static void count_lateness(shaper_counters *counters, int64_t late_ns) {
    size_t bucket = 0;
    while (bucket + 1 < LATENESS_BUCKETS && late_ns > INT64_C(1000) << bucket) bucket++;
    counters->batches_by_lateness[bucket]++;
    counters->lateness_ns += (uint64_t)late_ns;
}

void *sender_run(void *context) {
    shaper *s = context;
    const schedule *plan = &s->config->schedule;
    for (uint64_t cell = 0;;) {
        const size_t each = schedule_batch_cells(plan, cell), count = each * s->config->peers.count;
        const int64_t due_ns = schedule_time_ns(plan, cell),
                      lead_ns = s->config->spin_ns + (int64_t)(count * plan->cell_bytes / FILL_BYTES_EACH_NS);
        s->due_ns = due_ns;
        sleep_until(s->start_ns + due_ns - lead_ns);
        if (due_ns >= s->end_ns) return NULL;

        const int64_t woke_ns = ft_steady_ns() - s->start_ns;
        if (woke_ns - due_ns > MAX_BEHIND_NS) {
            const uint64_t next = schedule_cell_at(plan, woke_ns);
            s->counters.skipped_cells += next - cell;
            cell = next;
            continue;
        }
        fill(s, count);
        const int64_t late_ns = spin_until(s->start_ns + due_ns);
        send_batch(s, count);
        count_lateness(&s->counters, late_ns);
        cell += each;
    }
}
