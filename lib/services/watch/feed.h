/* The capture thread of a watch. It turns packets into trace chunks, and never waits for analysis unless it replays a
 * file. */
#ifndef FT_SERVICES_WATCH_FEED_H
#define FT_SERVICES_WATCH_FEED_H

#include "base/remarks.h"
#include "input/facts/gatherer.h"
#include "input/flow/meter.h"
#include "input/live/source.h"
#include "services/watch/backlog.h"
#include "services/watch/chunk.h"

/* Set the first four fields and zero the rest. */
typedef struct {
    ft_live *live;
    ft_mailbox *box;
    int64_t interval_ns;
    size_t max_transfers; /* in a chunk */

    ft_input *loaded; /* NULL unless a .ftap, a table or a directory is replayed */
    ft_hosts hosts;
    ft_meter *meter;
    ft_gatherer *gatherer;
    ft_packet_hook gatherer_hook;
    ft_backlog backlog;
    ft_trace_chunk chunk;
    int64_t now_ns, post_ns, drain_ns, tidy_ns, gathered_ns, packet_ns;
    uint64_t skipped_bytes, gathered_packets;
} ft_feed;

/* Clear it whether or not this succeeds. */
ft_status ft_feed_open(ft_feed *feed, const char *hosts_path, uint32_t mtu, ft_remarks *notes, ft_error *err);
void ft_feed_clear(ft_feed *feed);

ft_status ft_feed_run(ft_feed *feed, ft_error *err);

#endif
