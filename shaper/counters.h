/* What the threads count. Each counter has one writer. */
#ifndef SHAPER_COUNTERS_H
#define SHAPER_COUNTERS_H

#include <stdatomic.h>
#include <stdint.h>

/* COUNTER(name, help) */
#define PEER_COUNTERS                                                                                                  \
    COUNTER(sent_cells, "Cells sent, with or without data.")                                                           \
    COUNTER(failed_cells, "Cells that the kernel refused to send.")                                                    \
    COUNTER(sent_data_bytes, "Bytes of packets that were put in cells.")                                               \
    COUNTER(queued_packets, "Packets that were queued for the peer.")                                                  \
    COUNTER(overflow_packets, "Packets that were dropped because the queue was full.")                                 \
    COUNTER(received_cells, "Cells received and read.")                                                                \
    COUNTER(lost_cells, "Cells that were missing from the peer's sequence.")                                           \
    COUNTER(late_cells, "Cells that were dropped because they came out of order.")                                     \
    COUNTER(malformed_cells, "Datagrams from the peer that were no cells of this version.")                            \
    COUNTER(restarts, "Times that the peer's shaper started again.")                                                   \
    COUNTER(delivered_packets, "Packets from the peer that were written to the TUN device.")                           \
    COUNTER(rejected_packets, "Packets from the peer that were damaged, from outside its prefixes, or undeliverable.")

#define SHAPER_COUNTERS                                                                                                \
    COUNTER(skipped_cells, "Cells of each peer's timetable that were left out because the host could not keep up.")    \
    COUNTER(unroutable_packets, "Packets that were dropped because their destination is behind no peer.")              \
    COUNTER(foreign_datagrams, "Datagrams that were dropped because no peer sent them.")

typedef _Atomic uint64_t counter;

/* Bucket i holds the batches that were at most 2^i microseconds late, and the last holds the rest. */
enum { LATENESS_BUCKETS = 19 };

#define COUNTER(name, help) counter name;
typedef struct {
    PEER_COUNTERS
} peer_counters;

typedef struct {
    SHAPER_COUNTERS
    counter batches_by_lateness[LATENESS_BUCKETS], lateness_ns;
} shaper_counters;
#undef COUNTER

#endif
