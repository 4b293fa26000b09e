/* A file that stands in for a device. */
#include "input/live/source.h"

#include "input/clock/monotonic.h"
#include "input/pcap/filter.h"
#include "trace/origin.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct ft_file_replay {
    ft_stream stream;
    ft_reader reader;
    ft_monotonic monotonic;
    ft_filter *filter;
    ft_record read[FT_BATCH];
    size_t at, count;
    bool begun;
    int64_t first_ns, begun_steady_ns;
} ft_file_replay;

static ft_status leave_to_loader(ft_live *live, ft_error *err) {
    if (live->options.most_packets)
        return ft_fail(err, FT_ERR_ARGUMENT, "packets can be counted off only in a single capture");
    live->needs_loading = true;
    return FT_OK;
}

ft_status ft_replay_open(ft_live *live, ft_error *err) {
    const char *path = live->options.path;
    ft_file_replay *r = live->replay = calloc(1, sizeof *r);
    if (!r) return ft_out_of_memory(err);
    struct stat status;
    if (strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return leave_to_loader(live, err);
    ft_stream *stream = &r->stream;
    FT_TRY(ft_stream_open(stream, path, err));
    if (ft_reader_open(&r->reader, stream))
        return live->options.filter ? ft_filter_new(live->options.filter, &r->filter, err) : FT_OK;
    if (stream->regular) return leave_to_loader(live, err);
    if (stream->failure.code != FT_OK) return ft_fail(err, stream->failure.code, "%s", stream->failure.message);
    return ft_fail(err, FT_ERR_FORMAT, "%.300s %s", stream->name,
                   stream->left ? "is not a pcap or a pcapng, and nothing else can be replayed from a pipe"
                                : "is empty");
}

void ft_replay_free(ft_file_replay *r) {
    if (!r) return;
    ft_filter_free(r->filter);
    ft_monotonic_clear(&r->monotonic);
    ft_reader_close(&r->reader);
    ft_stream_close(&r->stream);
    free(r);
}

static int64_t replayed_ns(const ft_live *live) {
    const ft_file_replay *r = live->replay;
    return r->first_ns + ft_ns_of(ft_seconds_of(ft_steady_ns() - r->begun_steady_ns) * live->options.speed);
}

static bool is_past_the_end(const ft_live *live, int64_t time_ns) {
    return live->options.duration_s > 0 && time_ns - live->replay->first_ns >= ft_ns_of(live->options.duration_s);
}

bool ft_replay_reach(ft_live *live, int64_t due_ns) {
    ft_file_replay *r = live->replay;
    if (!r->begun) {
        r->begun = true;
        r->first_ns = due_ns;
        r->begun_steady_ns = ft_steady_ns();
    }
    int64_t reached_ns = due_ns;
    if (live->options.speed > 0 && replayed_ns(live) < due_ns) {
        const double wait_s =
            fmin(ft_seconds_of(due_ns - replayed_ns(live)) / live->options.speed, FT_LIVE_WAIT_MS / 1e3);
        nanosleep(&(struct timespec){.tv_nsec = ft_ns_of(fmax(wait_s, 0))}, NULL);
        const int64_t now_ns = replayed_ns(live);
        if (now_ns < due_ns) reached_ns = now_ns;
    }
    live->ended = live->stop || is_past_the_end(live, reached_ns);
    if (!live->ended) live->now_ns = reached_ns;
    return !live->ended && reached_ns == due_ns;
}

ft_status ft_replay_next(ft_live *live, ft_record *batch, size_t *count, ft_error *err) {
    ft_file_replay *r = live->replay;
    if (live->needs_loading) return ft_fail(err, FT_ERR_FORMAT, "%.300s is not a single capture", live->options.path);
    if (r->at == r->count) {
        r->at = 0;
        r->count = ft_monotonic_next(&r->monotonic, &r->reader, r->read);
        while (live->status.set_backs < r->monotonic.set_back_count)
            live->status.set_back_ns += r->monotonic.set_backs[live->status.set_backs++].step_ns;
        live->status.shift_ns = r->monotonic.ends.shift_ns;
        live->status.origin = ft_origin_if_marked(r->reader.origin);
    }
    if (r->count == 0) {
        live->ended = true;
        live->damage = r->stream.failure;
        return live->damage.code == FT_ERR_MEMORY ? ft_out_of_memory(err) : FT_OK;
    }
    if (!ft_replay_reach(live, r->read[r->at].time_ns)) return FT_OK;
    /* As with a device, one batch holds only the records that arrived within one wait. */
    const int64_t first_ns = live->now_ns;
    for (; r->at < r->count; r->at++) {
        const int64_t time_ns = r->read[r->at].time_ns;
        if (llabs(time_ns - first_ns) > FT_LIVE_WAIT_MS * FT_NS_PER_MS || is_past_the_end(live, time_ns)) break;
        batch[(*count)++] = r->read[r->at];
        live->now_ns = time_ns;
    }
    return r->filter ? ft_filter_apply(r->filter, batch, count, err) : FT_OK;
}
