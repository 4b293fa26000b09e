/* Reading a live source, batch by batch. */
#ifndef FT_INPUT_LIVE_SOURCE_H
#define FT_INPUT_LIVE_SOURCE_H

#include "base/clock.h"
#include "base/error.h"
#include "input/decode/ports.h"
#include "input/pcap/record.h"

#include <fabtap/live.h>

#include <stdatomic.h>

/* A source with nothing to give returns after about this long. */
enum { FT_LIVE_WAIT_MS = 50 };

struct ft_live {
    ft_live_options options;
    ft_udp_ports ports;
    ft_live_status status;
    int64_t now_ns; /* by the packets' clock; no later record is much earlier. It is 0 until a file's first record. */
    bool ended;
    ft_error damage;
    char note[160];

    /* The path is not a single capture, and gives no records. It may be a .ftap, a table or a directory, which the
     * caller can load and then pace with ft_replay_reach(). */
    bool needs_loading;

    /* Of a device. */
    uint16_t link_type;
    uint32_t snap_bytes; /* the most that a record holds */
    bool stays_steady;   /* set it to compensate for a set-back of any size, not only for those up to 10 s */

    atomic_bool stop;
    struct ft_device *device; /* one of the two is set */
    struct ft_file_replay *replay;
};

/* Gives up to FT_BATCH records, whose bytes last until the next call. There may be none, and time still passes.
 * Go on until `live->ended`; the call that sets it may give records too. */
ft_status ft_live_next(ft_live *live, ft_record *batch, size_t *count, ft_error *err);

/* device.c. A record's bytes are a copy, which the caller may change. */
ft_status ft_device_open(ft_live *live, ft_error *err);
size_t ft_device_next(ft_live *live, ft_record *batch, size_t most);
void ft_device_count_drops(ft_live *live);
void ft_device_free(struct ft_device *device);

/* replay.c */
ft_status ft_replay_open(ft_live *live, ft_error *err);
ft_status ft_replay_next(ft_live *live, ft_record *batch, size_t *count, ft_error *err);
void ft_replay_free(struct ft_file_replay *replay);

/* Moves `now_ns` towards `due_ns` at the speed asked for, and tells whether it got there. It may end the source. */
bool ft_replay_reach(ft_live *live, int64_t due_ns);

#endif
