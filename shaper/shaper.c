/* Sets a shaper up, and takes it down. */
#include "shaper.h"

#include "priority.h"

#include <fabtap/live.h>

#include "base/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

/* The threads start within this time, so that the first batch is as punctual as the others. */
static const int64_t START_UP_NS = 20 * FT_NS_PER_MS;

static bool make_outbox(outbox *out, size_t cells, size_t cell_bytes) {
    *out = (outbox){.messages = calloc(cells, sizeof *out->messages),
                    .vectors = calloc(cells, sizeof *out->vectors),
                    .peers = calloc(cells, sizeof(peer_state *)),
                    .cells = calloc(cells, cell_bytes)};
    return out->messages && out->vectors && out->peers && out->cells;
}

static void free_outbox(outbox *out) {
    free(out->messages);
    free(out->vectors);
    free(out->peers);
    free(out->cells);
}

static ft_status allocate(shaper *s, ft_error *err) {
    const shaper_config *c = s->config;
    const size_t count = c->peers.count;
    s->peers = calloc(count, sizeof *s->peers);
    s->incoming = calloc(1, sizeof *s->incoming);
    if (!s->peers || !s->incoming ||
        !make_outbox(&s->outgoing, count * c->schedule.batch_cells, c->schedule.cell_bytes))
        return ft_out_of_memory(err);
    for (size_t i = 0; i < count; i++) {
        peer_state *p = &s->peers[i];
        p->address = socket_address_of(&c->peers.peers[i].address, c->port);
        p->gets_knock = c->wireguard && device_has_lower_address(&c->carrier, &p->address);
        if (!queue_init(&p->queue, c->queue_bytes)) return ft_out_of_memory(err);
        if (getrandom(&p->writer.sequence, sizeof p->writer.sequence, 0) < 0)
            return ft_fail(err, FT_ERR_IO, "cannot get a random number: %s", strerror(errno));
    }
    return FT_OK;
}

static ft_status start_thread(shaper *s, void *(*run)(void *), int cpu, ft_error *err) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (cpu >= 0) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET((size_t)cpu, &one);
        pthread_attr_setaffinity_np(&attributes, sizeof one, &one);
    }
    const int failure = pthread_create(&s->threads[s->thread_count], &attributes, run, s);
    pthread_attr_destroy(&attributes);
    if (failure == EINVAL) return ft_fail(err, FT_ERR_ARGUMENT, "--cpu: processor %d is not available", cpu);
    if (failure) return ft_fail(err, FT_ERR_IO, "cannot start a thread: %s", strerror(failure));
    s->thread_count++;
    return FT_OK;
}

/* All hosts share the multiples of a round in Unix time. If each counted rounds from its own start, an observer could
 * narrow the end of the job down from the different times at which they stop. */
static void choose_start(shaper *s) {
    const int64_t unix_ns = ft_unix_ns(), steady_ns = ft_steady_ns();
    s->start_unix_ns =
        schedule_round_end_ns(&s->config->schedule, unix_ns + START_UP_NS + (s->config->wireguard ? KNOCK_NS : 0));
    s->start_ns = steady_ns + (s->start_unix_ns - unix_ns);
}

ft_status shaper_open(shaper *s, const shaper_config *c, ft_error *err) {
    *s = (shaper){.config = c, .tun_fd = -1, .socket_fd = -1, .end_ns = FT_END_OF_TIME_NS, .rate_share = 1};
    if (device_find(c->tun, &s->tun, NULL) != FT_OK)
        return ft_fail(err, FT_ERR_IO, "there is no TUN device '%.60s'; 'fabtap deploy --for shaper' sets one up",
                       c->tun);
    FT_TRY(device_open_socket(&c->carrier, &c->peers, c->port, &s->socket_fd, err));
    FT_TRY(device_open_tun(&s->tun, &s->tun_fd, err));
    FT_TRY(allocate(s, err));
    s->outgoing.message_cells =
        device_cut_messages(s->socket_fd, c->schedule.batch_cells > 1 ? c->schedule.cell_bytes : 0);
    FT_TRY(priority_raise(c->priority, c->wireguard_go, err));
    return ft_drop_privileges(c->user, err);
}

ft_status shaper_start(shaper *s, ft_error *err) {
    choose_start(s);
    FT_TRY(start_thread(s, sender_run, s->config->cpu, err));
    pthread_getcpuclockid(s->threads[0], &s->sender_clock);
    FT_TRY(start_thread(s, meter_run, -1, err));
    priority_lower(s->config->priority, RANK_PACKETS);
    FT_TRY(start_thread(s, intake_run, -1, err));
    FT_TRY(start_thread(s, receiver_run, -1, err));
    priority_lower(s->config->priority, RANK_ORDINARY);
    return FT_OK;
}

void shaper_close(shaper *s) {
    for (size_t i = 0; i < s->thread_count; i++) pthread_cancel(s->threads[i]);
    for (size_t i = 0; i < s->thread_count; i++) pthread_join(s->threads[i], NULL);
    for (size_t i = 0; s->peers && i < s->config->peers.count; i++) queue_free(&s->peers[i].queue);
    free(s->peers);
    free_outbox(&s->outgoing);
    free(s->incoming);
    if (s->tun_fd >= 0) close(s->tun_fd);
    if (s->socket_fd >= 0) close(s->socket_fd);
}
