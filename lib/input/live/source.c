#include "input/live/source.h"

#include "base/units.h"

#include <stdio.h>
#include <stdlib.h>

static ft_status check(const ft_live_options *o, ft_error *err) {
    enum { MIN_SNAP_BYTES = 14, SMALLEST_BUFFER_BYTES = 1 << 20 };
    if (!o->device == !o->path) return ft_fail(err, FT_ERR_ARGUMENT, "give either an interface or a file");
    if (!(o->duration_s >= 0) || !(o->speed >= 0))
        return ft_fail(err, FT_ERR_ARGUMENT, "a duration or a speed cannot be negative");
    if (o->snap_bytes && (o->snap_bytes < MIN_SNAP_BYTES || o->snap_bytes > FT_WHOLE_FRAMES))
        return ft_fail(err, FT_ERR_ARGUMENT, "a snap length of %u is not between 14 and 262144", o->snap_bytes);
    if (o->buffer_bytes && (o->buffer_bytes < SMALLEST_BUFFER_BYTES || o->buffer_bytes > INT32_MAX))
        return ft_fail(err, FT_ERR_ARGUMENT, "the kernel's buffer must be at least 1MiB and less than 2GiB");
    if ((unsigned)o->timestamps > FT_TIMESTAMPS_HARDWARE)
        return ft_fail(err, FT_ERR_ARGUMENT, "there is no kind of timestamp %u", o->timestamps);
    return FT_OK;
}

ft_status ft_live_open(const ft_live_options *given, ft_live **live, ft_error *err) {
    *live = NULL;
    ft_live_options options;
    FT_TRY(ft_load_options(given, &options, sizeof options, err));
    FT_TRY(check(&options, err));
    ft_udp_ports ports;
    FT_TRY(ft_parse_udp_ports(options.udp_ports, &ports, err));
    ft_live *opened = calloc(1, sizeof *opened);
    if (!opened) return ft_out_of_memory(err);
    opened->options = options;
    opened->ports = ports;
    const ft_status status = options.device ? ft_device_open(opened, err) : ft_replay_open(opened, err);
    if (status == FT_OK)
        *live = opened;
    else
        ft_live_free(opened);
    return status;
}

void ft_live_free(ft_live *live) {
    if (!live) return;
    ft_device_free(live->device);
    ft_replay_free(live->replay);
    free(live);
}

ft_status ft_live_next(ft_live *live, ft_record *batch, size_t *count, ft_error *err) {
    *count = 0;
    if (live->ended) return FT_OK;
    const uint64_t wanted = live->options.most_packets ? live->options.most_packets - live->status.packets : UINT64_MAX;
    if (live->device)
        *count = ft_device_next(live, batch, wanted < FT_BATCH ? wanted : FT_BATCH);
    else
        FT_TRY(ft_replay_next(live, batch, count, err));
    if (*count >= wanted) {
        *count = wanted;
        live->ended = true;
    }
    live->status.packets += *count;
    for (size_t i = 0; i < *count; i++) live->status.wire_bytes += batch[i].wire_bytes;
    return FT_OK;
}

void ft_live_stop(ft_live *live) { live->stop = true; }

const ft_live_status *ft_live_status_of(ft_live *live) {
    if (live->device) ft_device_count_drops(live);
    return &live->status;
}

const char *ft_live_damage(const ft_live *live) { return live->damage.code == FT_OK ? NULL : live->damage.message; }

const char *ft_live_note(ft_live *live) {
    const ft_live_status *s = &live->status;
    if (s->set_backs == 0) return NULL;
    snprintf(live->note, sizeof live->note, "the clock was set back by %s%s; %s%s",
             ft_show_seconds(ft_seconds_of(s->set_back_ns)).text, s->set_backs > 1 ? " in all" : "",
             s->shift_ns ? "later times were moved on by " : "the last times are as it gave them",
             s->shift_ns ? ft_show_seconds(ft_seconds_of(s->shift_ns)).text : "");
    return live->note;
}
