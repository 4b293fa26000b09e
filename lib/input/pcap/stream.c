/* Files are read and not mapped: a window that stays in the cache is as fast, works on pipes, and cannot fault when a
 * rotating capture shrinks under it. */
#include "input/pcap/stream.h"

#include "base/codec.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WINDOW_BYTES = 1 << 17 };

static void fail(ft_stream *s, int cause) {
    s->ended = true;
    if (s->failure.code != FT_OK) return;
    ft_describe(&s->failure, cause == ENOMEM ? FT_ERR_MEMORY : FT_ERR_IO, "cannot read %.300s: %s", s->name,
                strerror(cause));
}

void ft_stream_damaged(ft_stream *s, const char *what, ...) {
    s->ended = true;
    if (s->failure.code != FT_OK) return;
    char text[200];
    va_list args;
    va_start(args, what);
    vsnprintf(text, sizeof text, what, args);
    va_end(args);
    ft_describe(&s->failure, FT_ERR_FORMAT, "%.300s %s", s->name, text);
}

void ft_stream_out_of_memory(ft_stream *s) {
    s->failure.code = FT_OK;
    fail(s, ENOMEM);
}

/* 0 at the end, and after a failure. */
static size_t read_file(ft_stream *s, uint8_t *out, size_t room) {
    int fd = s->parked ? open(s->path, O_RDONLY | O_CLOEXEC) : s->fd;
    ssize_t count = -1;
    while (fd >= 0) {
        count = s->parked ? pread(fd, out, room, (off_t)s->file_bytes) : read(fd, out, room);
        if (count >= 0 || errno != EINTR) break;
    }
    if (count < 0) fail(s, errno);
    if (s->parked && fd >= 0) close(fd);
    if (count <= 0) return 0;
    s->file_bytes += (size_t)count;
    return (size_t)count;
}

/* Between two zstd frames, the queue takes over from the codec if it can. 0 if it cannot. */
static size_t read_queued_frames(ft_stream *s, uint8_t *out, size_t room) {
    ft_codec *codec = s->codec;
    if (!s->frames.pool || !s->regular || s->parked || !codec->zstd || codec->mid_frame) return 0;
    const uint64_t before = s->file_bytes - (codec->filled - codec->used);
    uint64_t offset = before;
    const size_t count = ft_frame_queue_read(&s->frames, s->fd, &offset, out, room);
    if (offset == before) return count;
    codec->used = codec->filled = 0;
    s->file_bytes = offset;
    if (lseek(s->fd, (off_t)offset, SEEK_SET) < 0) fail(s, errno);
    return count;
}

static size_t read_compressed(ft_stream *s, uint8_t *out, size_t room) {
    ft_codec *codec = s->codec;
    while (!codec->fault) {
        size_t count = read_queued_frames(s, out, room);
        if (count == 0) count = ft_codec_run(codec, out, room);
        if (count > 0) return count;
        if (codec->fault || codec->used < codec->filled) continue;
        codec->used = 0;
        codec->filled = read_file(s, codec->input, sizeof codec->input);
        if (codec->filled > 0) continue;
        if (codec->mid_frame) ft_stream_damaged(s, "ends in the middle of its compressed data");
        return 0;
    }
    ft_stream_damaged(s, "cannot be decompressed to its end (%s)", codec->fault);
    return 0;
}

/* Moves the unread bytes to the start of a buffer. With a pool that is always a different buffer. */
static bool move_window(ft_stream *s, size_t capacity) {
    const bool in_place = !s->pool && s->buffer && s->buffer->capacity >= capacity;
    ft_buffer *buffer = in_place ? s->buffer : ft_buffer_pool_take(s->pool, capacity);
    if (!buffer) return false;
    if (s->left > 0) memmove(buffer->bytes, s->at, s->left);
    if (!in_place) ft_buffer_pool_put(s->pool, s->buffer);
    s->buffer = buffer;
    s->at = buffer->bytes;
    return true;
}

bool ft_stream_fill(ft_stream *s, size_t count) {
    if (s->left >= count || s->ended) return s->left >= count;
    const size_t wanted = count > WINDOW_BYTES ? count : WINDOW_BYTES;
    if (!move_window(s, wanted)) fail(s, ENOMEM);
    while (s->left < count && !s->ended) {
        size_t got = (s->codec ? read_compressed : read_file)(s, s->buffer->bytes + s->left, wanted - s->left);
        s->left += got;
        if (got == 0) s->ended = true;
    }
    return s->left >= count;
}

void ft_stream_widen(ft_stream *s, size_t count) {
    if (s->left >= count || s->ended) return;
    if (!s->held) {
        s->held = s->buffer;
        s->buffer = NULL;
    }
    ft_stream_fill(s, count);
}

/* If there was no memory for a wider window, the window is still in the old one. */
void ft_stream_let_go(ft_stream *s) {
    if (s->buffer)
        ft_buffer_pool_put(s->pool, s->held);
    else
        s->buffer = s->held;
    s->held = NULL;
}

size_t ft_stream_read(ft_stream *s, void *out, size_t count) {
    size_t done = 0;
    while (done < count && ft_stream_fill(s, 1)) {
        size_t part = count - done < s->left ? count - done : s->left;
        memcpy((uint8_t *)out + done, s->at, part);
        ft_stream_consume(s, part);
        done += part;
    }
    return done;
}

/* The bytes that are already in the window become the codec's first input. */
static void start_decompressing(ft_stream *s) {
    _Static_assert((size_t)WINDOW_BYTES <= (size_t)FT_CODEC_INPUT_BYTES, "the first window fits the codec's input");
    s->codec = ft_codec_new(s->at);
    if (s->codec)
        s->codec->filled = ft_stream_read(s, s->codec->input, s->left);
    else
        fail(s, ENOMEM);
}

ft_status ft_stream_open(ft_stream *s, const char *path, ft_error *err) {
    bool standard = strcmp(path, "-") == 0;
    *s = (ft_stream){.path = path, .name = standard ? "standard input" : path};
    s->fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (s->fd < 0 || fstat(s->fd, &status) != 0) {
        fail(s, errno);
    } else {
        s->regular = !standard && S_ISREG(status.st_mode);
        if (ft_stream_fill(s, FT_CODEC_MAGIC_BYTES) && ft_is_compressed(s->at)) start_decompressing(s);
    }
    return s->failure.code == FT_OK ? FT_OK : ft_fail(err, s->failure.code, "%s", s->failure.message);
}

void ft_stream_park(ft_stream *s) {
    if (!s->regular || s->parked) return;
    close(s->fd);
    s->fd = -1;
    s->parked = true;
}

void ft_stream_close(ft_stream *s) {
    if (s->path && s->fd >= 0) close(s->fd);
    ft_frame_queue_clear(&s->frames);
    ft_codec_free(s->codec);
    ft_buffer_pool_put(s->pool, s->held);
    ft_buffer_pool_put(s->pool, s->buffer);
    *s = (ft_stream){0};
}
