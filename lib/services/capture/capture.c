/* The caller's thread reads the device and fills chunks, and a second thread compresses and writes them. If the disk
 * stalls, the chunks and then the kernel's ring buffer the packets. After that, packets are dropped and counted. */
#include <fabtap/capture.h>

#include "base/writer.h"
#include "input/live/source.h"
#include "input/live/status.h"
#include "services/capture/files.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNKS = 32 };

/* No packet waits longer than this to be written, so a process that is killed loses little. */
static const int64_t FLUSH_NS = FT_NS_PER_S / 2;

struct ft_capture {
    ft_live *live;
    ft_files files;
    char *path;
    bool has_run;
    int64_t flush_steady_ns;
    int64_t file_end_ns; /* INT64_MAX until the file has a packet, and without rotation by time */

    ft_chunk *chunks;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t filled, written; /* chunks, counted from the start */
    bool finished;
    ft_error failure;
};

ft_status ft_capture_new(ft_live *live, const ft_capture_options *given, ft_capture **capture, ft_error *err) {
    *capture = NULL;
    ft_capture_options options;
    FT_TRY(ft_load_options(given, &options, sizeof options, err));
    if (!options.path) return ft_fail(err, FT_ERR_ARGUMENT, "a capture needs a file to write");
    if (!live->device) return ft_fail(err, FT_ERR_ARGUMENT, "a capture reads a device, not a file");
    ft_capture *c = calloc(1, sizeof *c);
    if (!c) return ft_out_of_memory(err);
    *c =
        (ft_capture){.live = live,
                     .files = {.options = options,
                               .format = {false, live->link_type, live->snap_bytes, live->options.device, &live->ports},
                               .fd = -1},
                     .path = strdup(options.path),
                     .file_end_ns = INT64_MAX,
                     .chunks = calloc(CHUNKS, sizeof(ft_chunk)),
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .changed = PTHREAD_COND_INITIALIZER};
    c->files.options.path = c->path;
    const ft_status status = c->path && c->chunks ? ft_files_open(&c->files, err) : ft_out_of_memory(err);
    if (status == FT_OK)
        *capture = c;
    else
        ft_capture_free(c);
    return status;
}

void ft_capture_free(ft_capture *c) {
    if (!c) return;
    ft_files_clear(&c->files);
    free(c->chunks);
    free(c->path);
    free(c);
}

static void *write_chunks(void *capture) {
    ft_capture *c = capture;
    ft_error failure = {0};
    pthread_mutex_lock(&c->lock);
    for (;;) {
        while (c->written == c->filled && !c->finished) pthread_cond_wait(&c->changed, &c->lock);
        if (c->written == c->filled) break;
        pthread_mutex_unlock(&c->lock);
        if (failure.code == FT_OK && ft_files_put(&c->files, &c->chunks[c->written % CHUNKS], &failure) != FT_OK)
            ft_live_stop(c->live);
        pthread_mutex_lock(&c->lock);
        c->written++;
        pthread_cond_signal(&c->changed);
    }
    c->failure = failure;
    pthread_mutex_unlock(&c->lock);
    return NULL;
}

static ft_chunk *open_chunk(const ft_capture *c) { return &c->chunks[c->filled % CHUNKS]; }

static void hand_over(ft_capture *c, bool ends_file) {
    ft_chunk *chunk = open_chunk(c);
    const ft_live_status *status = ends_file ? ft_live_status_of(c->live) : &c->live->status;
    chunk->ends_file = ends_file;
    chunk->time_ns = c->live->now_ns;
    chunk->drops = (ft_drops){status->dropped, status->interface_dropped, status->drops_known};
    if (ends_file) c->file_end_ns = INT64_MAX;
    pthread_mutex_lock(&c->lock);
    c->filled++;
    pthread_cond_signal(&c->changed);
    while (c->filled - c->written == CHUNKS) pthread_cond_wait(&c->changed, &c->lock);
    pthread_mutex_unlock(&c->lock);
    open_chunk(c)->used = open_chunk(c)->packets = 0;
}

static void add_record(ft_capture *c, const ft_record *record) {
    const ft_capture_options *o = &c->files.options;
    const bool due = record->time_ns >= c->file_end_ns;
    if (due || open_chunk(c)->used + record->captured_bytes + FT_FRAMING_BYTES > FT_CHUNK_BYTES) hand_over(c, due);
    if (o->rotate_s > 0 && c->file_end_ns == INT64_MAX) c->file_end_ns = record->time_ns + ft_ns_of(o->rotate_s);
    ft_chunk *chunk = open_chunk(c);
    chunk->used += ft_format_packet(&c->files.format, record, o->keep_payload, chunk->bytes + chunk->used);
    chunk->packets++;
}

static ft_status read_packets(ft_capture *c, ft_error *err) {
    while (!c->live->ended) {
        ft_record batch[FT_BATCH];
        size_t count;
        FT_TRY(ft_live_next(c->live, batch, &count, err));
        for (size_t i = 0; i < count; i++) add_record(c, &batch[i]);
        if (c->live->now_ns >= c->file_end_ns) hand_over(c, true);
        const int64_t steady_ns = ft_steady_ns();
        if (steady_ns < c->flush_steady_ns) continue;
        c->flush_steady_ns = steady_ns + FLUSH_NS;
        if (open_chunk(c)->packets) hand_over(c, false);
    }
    return FT_OK;
}

ft_status ft_capture_run(ft_capture *c, ft_error *err) {
    if (c->has_run) return ft_fail(err, FT_ERR_ARGUMENT, "a capture runs only once");
    c->has_run = true;
    pthread_t writer;
    const int cause = pthread_create(&writer, NULL, write_chunks, c);
    if (cause) return ft_fail(err, FT_ERR_MEMORY, "cannot start a thread: %s", strerror(cause));
    const ft_status status = read_packets(c, err);
    hand_over(c, true);
    pthread_mutex_lock(&c->lock);
    c->finished = true;
    pthread_cond_signal(&c->changed);
    pthread_mutex_unlock(&c->lock);
    pthread_join(writer, NULL);
    return c->failure.code == FT_OK ? status : ft_fail(err, c->failure.code, "%s", c->failure.message);
}

const ft_capture_totals *ft_capture_totals_of(const ft_capture *c) { return &c->files.totals; }

ft_status ft_capture_write_json(const ft_capture *c, const ft_sink *sink, ft_error *err) {
    const ft_capture_totals *t = &c->files.totals;
    ft_writer w = {.sink = sink};
    ft_put_json(&w, json_pack("{si so s{sI sI sI so}}", "schema", 1, "source",
                              ft_source_json(&c->live->options, ft_live_status_of(c->live)), "written", "packets",
                              (json_int_t)t->packets, "bytes", (json_int_t)t->bytes, "files", (json_int_t)t->files,
                              "last_path", ft_json_text(t->last_path)));
    return ft_writer_finish(&w, err);
}
