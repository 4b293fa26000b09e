/* Queues each packet of the job for the peer that its destination lies behind. */
#include "shaper.h"

#include <errno.h>
#include <unistd.h>

void *intake_run(void *context) {
    shaper *s = context;
    static uint8_t record[CELL_LENGTH_BYTES + MAX_PACKET_BYTES];
    uint8_t *packet = record + CELL_LENGTH_BYTES;
    for (;;) {
        const ssize_t bytes = read(s->tun_fd, packet, MAX_PACKET_BYTES);
        if (bytes < 0 && errno == EINTR) continue;
        if (bytes < 0) return NULL; /* the device was removed, which the main thread reports */

        ip_address source, destination;
        const int to = packet_addresses(packet, (size_t)bytes, &source, &destination)
                           ? peer_in_front_of(&s->config->peers, &destination)
                           : NO_PEER;
        if (to == NO_PEER)
            s->counters.unroutable_packets++;
        else if (cell_queue_packet(&s->peers[to].queue, record, (size_t)bytes))
            s->peers[to].counters.queued_packets++;
        else
            s->peers[to].counters.overflow_packets++;
    }
}
