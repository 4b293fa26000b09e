/* Reads the peers' cells, and hands their packets to the host. It never answers a datagram. */
#include "shaper.h"

#include <time.h>
#include <unistd.h>

typedef struct {
    shaper *shaper;
    int peer;
} origin;

/* A peer may speak only for the addresses behind it, as with WireGuard's allowed IPs. */
static void deliver(void *context, const uint8_t *packet, size_t bytes) {
    const origin *from = context;
    shaper *s = from->shaper;
    ip_address source, destination;
    if (packet_addresses(packet, bytes, &source, &destination) &&
        peer_in_front_of(&s->config->peers, &source) == from->peer && write(s->tun_fd, packet, bytes) >= 0)
        s->peers[from->peer].counters.delivered_packets++;
    else
        s->peers[from->peer].counters.rejected_packets++;
}

/* The port must match too. The default is below 1024, so that no ordinary user of a peer can send from it. */
static int sending_peer(const shaper_config *config, const socket_address *from) {
    const ip_address address = ip_address_of(&from->any);
    return ntohs(from->v4.sin_port) == config->port ? peer_at(&config->peers, &address) : NO_PEER;
}

static void receive(shaper *s, const struct mmsghdr *message) {
    origin from = {s, sending_peer(s->config, message->msg_hdr.msg_name)};
    if (from.peer == NO_PEER) {
        s->counters.foreign_datagrams++;
        return;
    }
    peer_state *p = &s->peers[from.peer];
    const size_t bytes = message->msg_hdr.msg_flags & MSG_TRUNC ? 0 : message->msg_len;
    const cell_result result = cell_read(&p->reader, message->msg_hdr.msg_iov->iov_base, bytes, deliver, &from);
    p->counters.lost_cells += result.lost_cells;
    if (result.status == CELL_AFTER_RESTART) p->counters.restarts++;
    if (result.status == CELL_MALFORMED)
        p->counters.malformed_cells++;
    else if (result.status == CELL_LATE)
        p->counters.late_cells++;
    else
        p->counters.received_cells++;
}

/* Waking for every cell would cost more than reading it, so a receiver that has caught up lets cells collect. */
void *receiver_run(void *context) {
    shaper *s = context;
    const schedule *plan = &s->config->schedule;
    for (;;) {
        const int count = recvmmsg(s->socket_fd, s->incoming.messages, RECEIVE_BATCH, MSG_WAITFORONE, NULL);
        for (int i = 0; i < count; i++) receive(s, &s->incoming.messages[i]);
        if (count < RECEIVE_BATCH && plan->batch_cells > 1) nanosleep(&(struct timespec){0, plan->batch_ns / 2}, NULL);
    }
}
