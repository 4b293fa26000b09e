/* A running shaper. It has four threads, and the first waits for none of the others:
 *
 *   sender.c     queues -> cells -> socket, on the timetable
 *   intake.c     TUN device -> queues
 *   receiver.c   socket -> packets -> TUN device
 *   meter.c      the cost of the cells -> governor -> the sender's rate */
#ifndef SHAPER_SHAPER_H
#define SHAPER_SHAPER_H

#include "cell.h"
#include "counters.h"
#include "device.h"
#include "schedule.h"

#include <pthread.h>

typedef struct {
    peer_table peers;
    schedule schedule;
    device carrier; /* of the cells */
    bool wireguard;
    pid_t wireguard_go; /* the process behind the carrier, or 0 */
    const char *tun;    /* its name */
    uint16_t port;
    size_t queue_bytes; /* for each peer */
    int64_t spin_ns;
    int priority; /* the highest under SCHED_FIFO, or 0 */
    int cpu;      /* of the sending thread, or -1 */
    const char *user;
} shaper_config;

typedef struct {
    socket_address address;
    bool gets_knock; /* this host opens the tunnel to the peer */
    byte_queue queue;
    cell_writer writer;
    peer_counters counters;
    cell_reader reader;
} peer_state;

/* A batch, as the messages of one call of sendmmsg(). */
typedef struct {
    struct mmsghdr *messages;
    struct iovec *vectors;
    peer_state **peers; /* of each message */
    size_t count;
    size_t message_cells; /* the most in one message */
    uint8_t *cells;       /* room for a full batch to each peer in turn */
} outbox;

enum { RECEIVE_BATCH = 64, THREADS = 4 };

/* The tunnels are opened this long before the timetable starts. A handshake's first message crosses any real network
 * in that time. */
enum { KNOCK_NS = 250000000 };

/* Room for one message, into which the kernel may join several cells of one peer. */
typedef struct {
    struct iovec vector;
    socket_address from;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    uint8_t bytes[UINT16_MAX];
} inbox_room;

/* Room for one call of recvmmsg(). */
typedef struct {
    struct mmsghdr messages[RECEIVE_BATCH];
    inbox_room rooms[RECEIVE_BATCH];
} inbox;

typedef struct {
    const shaper_config *config;
    device tun;
    int tun_fd, socket_fd;
    peer_state *peers; /* in the order of the configuration's */
    outbox outgoing;
    inbox *incoming;
    shaper_counters counters;

    int64_t start_ns, start_unix_ns; /* of the timetable, on the steady clock and in Unix time */
    _Atomic int64_t end_ns;          /* counted from the start; no batch that is due then or later is sent */
    _Atomic int64_t due_ns;          /* likewise, of the first batch that has not been sent */
    _Atomic int send_failure;        /* the errno of the latest cell that the kernel refused */
    _Atomic double rate_share;       /* of the timetable's cells that the governor allows */
    _Atomic int64_t spun_ns;         /* the sender's busy-waiting so far */
    clockid_t sender_clock;          /* of its processor time */

    pthread_t threads[THREADS];
    size_t thread_count;
} shaper;

/* shaper.c. Opens the devices and gives up root. Call shaper_close() either way. */
ft_status shaper_open(shaper *s, const shaper_config *config, ft_error *err);
ft_status shaper_start(shaper *s, ft_error *err);
void shaper_close(shaper *s);

/* The threads. Each takes a shaper, and runs until it is cancelled or has nothing more to do. */
void *sender_run(void *context);
void *intake_run(void *context);
void *receiver_run(void *context);
void *meter_run(void *context);

/* sender.c. The time is on the steady clock. */
void sleep_until(int64_t time_ns);

/* metrics.c. Replaces the file with Prometheus text. */
ft_status metrics_write(const shaper *s, const char *path, bool overwrite, ft_error *err);

#endif
