/* Sends each batch of cells at its time. Load could reach those times in five ways, and each has its answer here:
 *
 *   - Work that is done only for data. Cells are filled before their time, and all are sent from the same buffers.
 *   - Waiting for another thread. The queues have no locks, and sends never block.
 *   - Waking late, by a delay that differs between idle and busy processors. The thread wakes early and busy-waits.
 *   - Drift after a late batch. Times count from the start, so that the next batch is on time again.
 *   - Caches, interrupts and WireGuard, which add microseconds after the send. A far larger dither covers them. */
#include "shaper.h"

#include "priority.h"

#include "base/clock.h"

#include <errno.h>
#include <sys/random.h>

/* A sender that is further behind than this skips ahead, and does not send all that it missed in one burst. */
static const int64_t MAX_BEHIND_NS = 100 * FT_NS_PER_MS;

/* The slowest copying that is expected of a processor. */
enum { FILL_BYTES_EACH_NS = 4 };

void sleep_until(int64_t time_ns) {
    const struct timespec until = {time_ns / FT_NS_PER_S, time_ns % FT_NS_PER_S};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR) continue;
}

/* Returns how late it is by then. */
static int64_t spin_until(shaper *s, int64_t time_ns) {
    const int64_t from_ns = ft_steady_ns();
    int64_t now_ns = from_ns;
    while (now_ns < time_ns) now_ns = ft_steady_ns();
    s->spun_ns += now_ns - from_ns;
    return now_ns - time_ns;
}

/* Adds a peer's next cells to the batch. The kernel cuts each message into cells, which costs far less than a message
 * for each. */
static void fill(shaper *s, size_t to, size_t cells) {
    const size_t cell_bytes = s->config->schedule.cell_bytes;
    peer_state *p = &s->peers[to];
    outbox *out = &s->outgoing;
    uint8_t *cell = out->cells + to * s->config->schedule.batch_cells * cell_bytes;
    for (size_t i = 0; i < cells; i++, cell += cell_bytes) {
        if (i % out->message_cells == 0) {
            out->vectors[out->count] = (struct iovec){cell, 0};
            out->peers[out->count] = p;
            out->messages[out->count].msg_hdr =
                (struct msghdr){&p->address, sizeof p->address, &out->vectors[out->count], 1, NULL, 0, 0};
            out->count++;
        }
        out->vectors[out->count - 1].iov_len += cell_bytes;
        p->counters.sent_data_bytes += cell_write(&p->writer, &p->queue, cell, cell_bytes);
    }
}

/* Before Linux 6.11, the kernel refuses to cut messages for a device that computes no checksums. */
static void note_failure(shaper *s, int failure) {
    if (failure == EIO && s->outgoing.message_cells > 1)
        s->outgoing.message_cells = device_cut_messages(s->socket_fd, 0);
    else
        s->send_failure = failure;
}

/* A message that fails is left out, so that one unreachable peer does not hold up the others. */
static void send_batch(shaper *s) {
    outbox *out = &s->outgoing;
    const size_t cell_bytes = s->config->schedule.cell_bytes;
    for (size_t i = 0; i < out->count;) {
        int sent = sendmmsg(s->socket_fd, out->messages + i, (unsigned)(out->count - i), MSG_DONTWAIT);
        if (sent < 0) {
            note_failure(s, errno);
            out->peers[i]->counters.failed_cells += out->vectors[i].iov_len / cell_bytes;
            i++;
        }
        for (; sent > 0; sent--, i++) out->peers[i]->counters.sent_cells += out->vectors[i].iov_len / cell_bytes;
    }
    out->count = 0;
}

/* Two ends that open a WireGuard tunnel at one instant spoil each other's handshake, and do so again at each retry. So
 * one end sends a cell ahead of the timetable. */
static void knock(shaper *s) {
    sleep_until(s->start_ns - KNOCK_NS);
    if (s->end_ns <= 0) return;
    for (size_t i = 0; i < s->config->peers.count; i++)
        if (s->peers[i].gets_knock) fill(s, i, 1);
    send_batch(s);
}

static void count_lateness(shaper_counters *counters, int64_t late_ns) {
    size_t bucket = 0;
    while (bucket + 1 < LATENESS_BUCKETS && late_ns > INT64_C(1000) << bucket) bucket++;
    counters->batches_by_lateness[bucket]++;
    counters->lateness_ns += (uint64_t)late_ns;
}

/* An observer who could predict the dither could subtract it. */
static uint64_t secret_bits(void) {
    uint64_t bits = 0;
    while (getrandom(&bits, sizeof bits, 0) < 0 && errno == EINTR) continue;
    return bits;
}

/* Moves past the batches that the governor leaves out after one that was sent. `credit` carries a fraction of a batch
 * over to the next call. */
static uint64_t thin_out(shaper *s, uint64_t cell, double *credit) {
    const uint64_t first = cell;
    while ((*credit += s->rate_share) < 1) cell += schedule_batch_cells(&s->config->schedule, cell);
    *credit -= 1;
    s->counters.skipped_cells += cell - first;
    return cell;
}

void *sender_run(void *context) {
    shaper *s = context;
    const schedule *plan = &s->config->schedule;
    const size_t peers = s->config->peers.count;
    const int64_t lead_ns =
        s->config->spin_ns + (int64_t)(peers * plan->batch_cells * plan->cell_bytes / FILL_BYTES_EACH_NS);
    priority_lower(s->config->priority, RANK_SENDER);
    knock(s);
    departure latest = {.due_ns = -plan->dither_ns};
    double credit = 0;
    for (uint64_t cell = 0;;) {
        latest = schedule_departure(plan, cell, latest, secret_bits());
        const int64_t leave_ns = s->start_ns + latest.due_ns + latest.delay_ns;
        s->due_ns = latest.due_ns;
        sleep_until(leave_ns - lead_ns);
        if (latest.due_ns >= s->end_ns) return NULL;

        const int64_t woke_ns = ft_steady_ns();
        if (woke_ns - leave_ns > MAX_BEHIND_NS) {
            const uint64_t next = schedule_cell_at(plan, woke_ns - s->start_ns);
            s->counters.skipped_cells += next - cell;
            cell = next;
            continue;
        }
        const size_t cells = schedule_batch_cells(plan, cell);
        for (size_t i = 0; i < peers; i++) fill(s, i, cells);
        const int64_t late_ns = spin_until(s, leave_ns);
        send_batch(s);
        count_lateness(&s->counters, late_ns);
        cell = thin_out(s, cell + cells, &credit);
    }
}
