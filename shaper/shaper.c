/* Sets a shaper up, and takes it down. */
#include "shaper.h"

#include <fabtap/live.h>

#include "base/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <unistd.h>

/* The threads start within this time, so that the first batch is as punctual as the others. */
static const int64_t START_UP_NS = 20 * FT_NS_PER_MS;

static bool make_datagrams(datagrams *d, size_t count, size_t bytes) {
    *d = (datagrams){calloc(count, sizeof *d->messages), calloc(count, sizeof *d->vectors),
                     calloc(count, sizeof *d->addresses), calloc(count, bytes)};
    if (!d->messages || !d->vectors || !d->addresses || !d->bytes) return false;
    for (size_t i = 0; i < count; i++) {
        d->vectors[i] = (struct iovec){d->bytes + i * bytes, bytes};
        d->messages[i].msg_hdr = (struct msghdr){&d->addresses[i], sizeof *d->addresses, &d->vectors[i], 1, NULL, 0, 0};
    }
    return true;
}

static void free_datagrams(datagrams *d) {
    free(d->messages);
    free(d->vectors);
    free(d->addresses);
    free(d->bytes);
}

static ft_status allocate(shaper *s, ft_error *err) {
    const shaper_config *c = s->config;
    const size_t count = c->peers.count, batch = count * c->schedule.batch_cells;
    s->peers = calloc(count, sizeof *s->peers);
    if (!s->peers || !make_datagrams(&s->outgoing, batch, c->schedule.cell_bytes) ||
        !make_datagrams(&s->incoming, RECEIVE_BATCH, MAX_CELL_BYTES))
        return ft_out_of_memory(err);
    for (size_t i = 0; i < count; i++) {
        if (!queue_init(&s->peers[i].queue, c->queue_bytes)) return ft_out_of_memory(err);
        if (getrandom(&s->peers[i].writer.sequence, sizeof(uint32_t), 0) < 0)
            return ft_fail(err, FT_ERR_IO, "cannot get a random number: %s", strerror(errno));
    }
    for (size_t i = 0; i < batch; i++) /* a batch takes the peers in turn */
        s->outgoing.addresses[i] = socket_address_of(&c->peers.peers[i % count].address, c->port);
    return FT_OK;
}

/* An ordinary thread wakes later when the host is busy, and the host is busy when the job is. */
static ft_status become_punctual(const shaper_config *c, ft_error *err) {
    prctl(PR_SET_TIMERSLACK, 1);
    if (c->priority == 0) return FT_OK;
    const char *refused = NULL;
    if (mlockall(MCL_CURRENT) != 0)
        refused = "lock the shaper's memory";
    else if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){c->priority}) != 0)
        refused = "get real-time priority";
    if (!refused) return FT_OK;
    return ft_fail(err, FT_ERR_IO, "cannot %s: %s; --priority 0 does without, but send times then follow the load",
                   refused, strerror(errno));
}

/* Of the calling thread, and of those that it starts from now on. This needs no privilege. */
static void lower_priority(int priority) {
    sched_setscheduler(0, priority > 0 ? SCHED_FIFO : SCHED_OTHER, &(struct sched_param){priority > 0 ? priority : 0});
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
    s->start_unix_ns = schedule_round_end_ns(&s->config->schedule, unix_ns + START_UP_NS);
    s->start_ns = steady_ns + (s->start_unix_ns - unix_ns);
}

ft_status shaper_open(shaper *s, const shaper_config *c, ft_error *err) {
    *s = (shaper){.config = c, .tun_fd = -1, .socket_fd = -1, .end_ns = FT_END_OF_TIME_NS};
    if (device_find(c->tun, &s->tun, NULL) != FT_OK)
        return ft_fail(err, FT_ERR_IO, "there is no TUN device '%.60s'; 'fabtap deploy --for shaper' sets one up",
                       c->tun);
    FT_TRY(device_open_socket(&c->carrier, &c->peers, c->port, &s->socket_fd, err));
    FT_TRY(device_open_tun(&s->tun, &s->tun_fd, err));
    FT_TRY(allocate(s, err));
    FT_TRY(become_punctual(c, err));
    return ft_drop_privileges(c->user, err);
}

ft_status shaper_start(shaper *s, ft_error *err) {
    choose_start(s);
    FT_TRY(start_thread(s, sender_run, s->config->cpu, err));
    lower_priority(s->config->priority - 1); /* still above the job, or a busy host would lose cells */
    FT_TRY(start_thread(s, intake_run, -1, err));
    FT_TRY(start_thread(s, receiver_run, -1, err));
    lower_priority(0);
    return FT_OK;
}

void shaper_close(shaper *s) {
    for (size_t i = 0; i < s->thread_count; i++) pthread_cancel(s->threads[i]);
    for (size_t i = 0; i < s->thread_count; i++) pthread_join(s->threads[i], NULL);
    for (size_t i = 0; s->peers && i < s->config->peers.count; i++) queue_free(&s->peers[i].queue);
    free(s->peers);
    free_datagrams(&s->outgoing);
    free_datagrams(&s->incoming);
    if (s->tun_fd >= 0) close(s->tun_fd);
    if (s->socket_fd >= 0) close(s->socket_fd);
}
