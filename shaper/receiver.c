/* Reads the peers' cells, and hands their packets to the host. It never answers a datagram. */
#include "shaper.h"

#include "base/stats.h"

#include <netinet/udp.h>
#include <string.h>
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

static void receive_cell(origin from, const uint8_t *cell, size_t bytes) {
    peer_state *p = &from.shaper->peers[from.peer];
    const cell_result result = cell_read(&p->reader, cell, bytes, deliver, &from);
    p->counters.lost_cells += result.lost_cells;
    if (result.status == CELL_AFTER_RESTART) p->counters.restarts++;
    if (result.status == CELL_MALFORMED)
        p->counters.malformed_cells++;
    else if (result.status == CELL_LATE)
        p->counters.late_cells++;
    else
        p->counters.received_cells++;
}

/* The size of each datagram that the kernel joined into the message. The last may be shorter. */
static size_t datagram_bytes(const struct mmsghdr *message) {
    const struct cmsghdr *control = CMSG_FIRSTHDR(&message->msg_hdr);
    int bytes = 0;
    if (control && control->cmsg_level == SOL_UDP && control->cmsg_type == UDP_GRO)
        memcpy(&bytes, CMSG_DATA(control), sizeof bytes);
    return bytes > 0 ? (size_t)bytes : message->msg_len;
}

static void receive(shaper *s, const struct mmsghdr *message) {
    const origin from = {s, sending_peer(s->config, message->msg_hdr.msg_name)};
    const uint8_t *bytes = message->msg_hdr.msg_iov->iov_base;
    const size_t each = datagram_bytes(message);
    size_t at = 0;
    do { /* an empty datagram counts too */
        if (from.peer == NO_PEER)
            s->counters.foreign_datagrams++;
        else
            receive_cell(from, bytes + at, ft_min(each, message->msg_len - at));
        at += each;
    } while (at < message->msg_len);
}

/* recvmmsg() overwrites the lengths of the messages that it fills. */
static void clear_inbox(inbox *in, int count) {
    for (int i = 0; i < count; i++) {
        inbox_room *room = &in->rooms[i];
        room->vector = (struct iovec){room->bytes, sizeof room->bytes};
        in->messages[i].msg_hdr =
            (struct msghdr){&room->from, sizeof room->from, &room->vector, 1, room->control, sizeof room->control, 0};
    }
}

/* Waking for every cell would cost more than reading it, so a receiver that has caught up lets cells collect. */
void *receiver_run(void *context) {
    shaper *s = context;
    const schedule *plan = &s->config->schedule;
    for (int count = RECEIVE_BATCH;;) {
        clear_inbox(s->incoming, count);
        count = recvmmsg(s->socket_fd, s->incoming->messages, RECEIVE_BATCH, MSG_WAITFORONE, NULL);
        for (int i = 0; i < count; i++) receive(s, &s->incoming->messages[i]);
        if (count < RECEIVE_BATCH && plan->batch_cells > 1) nanosleep(&(struct timespec){0, plan->batch_ns / 2}, NULL);
    }
}
