/* A running shaper. Three threads move packets, and the first waits for neither of the others:
 *
 *   sender.c     queues -> cells -> socket, on the timetable
 *   intake.c     TUN device -> queues
 *   receiver.c   socket -> packets -> TUN device */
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
    device carrier;  /* of the cells */
    const char *tun; /* its name */
    uint16_t port;
    size_t queue_bytes; /* for each peer */
    int64_t spin_ns;
    int priority; /* of the sending thread under SCHED_FIFO, or 0 */
    int cpu;      /* of the sending thread, or -1 */
    const char *user;
} shaper_config;

typedef struct {
    byte_queue queue;
    cell_writer writer;
    peer_counters counters;
    cell_reader reader;
} peer_state;

/* Room for one call of sendmmsg() or recvmmsg(). */
typedef struct {
    struct mmsghdr *messages;
    struct iovec *vectors;
    socket_address *addresses;
    uint8_t *bytes;
} datagrams;

enum { RECEIVE_BATCH = 64, THREADS = 3 };

typedef struct {
    const shaper_config *config;
    device tun;
    int tun_fd, socket_fd;
    peer_state *peers; /* in the order of the configuration's */
    datagrams outgoing, incoming;
    shaper_counters counters;

    int64_t start_ns, start_unix_ns; /* of the timetable, on the steady clock and in Unix time */
    _Atomic int64_t end_ns;          /* counted from the start; no batch that is due then or later is sent */
    _Atomic int64_t due_ns;          /* likewise, of the first batch that has not been sent */
    _Atomic int send_failure;        /* the errno of the latest cell that the kernel refused */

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

/* metrics.c. Replaces the file with Prometheus text. */
ft_status metrics_write(const shaper *s, const char *path, bool overwrite, ft_error *err);

#endif
