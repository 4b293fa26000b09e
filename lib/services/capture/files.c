/* Each write is a run of whole packets, and with zstd a frame of its own. So a file is valid after every write, and a
 * failed write is undone by truncating the file. */
#include "services/capture/files.h"

#include "output/file/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum { PACKED_BYTES = ZSTD_COMPRESSBOUND(FT_CHUNK_BYTES), ZSTD_LEVEL = 1 };

typedef struct {
    const uint8_t *at;
    size_t count;
} span;

static bool rotates(const ft_files *f) { return f->options.rotate_bytes || f->options.rotate_s > 0; }
static bool is_standard_output(const ft_files *f) { return strcmp(f->options.path, "-") == 0; }

static ft_status refuse(const ft_files *f, int cause, ft_error *err) {
    if (cause == ENOMEM) return ft_out_of_memory(err);
    return ft_fail(err, FT_ERR_IO, "cannot write %.300s: %s", f->path.text, strerror(cause));
}

/* `at` is NULL when memory runs out. */
static span pack(ft_files *f, span plain) {
    if (!f->zstd) return plain;
    const size_t count = ZSTD_compressCCtx(f->zstd, f->packed, PACKED_BYTES, plain.at, plain.count, ZSTD_LEVEL);
    return ZSTD_isError(count) ? (span){0} : (span){f->packed, count};
}

/* Writes all of the bytes or none. Returns an errno value. */
static int append(ft_files *f, span bytes) {
    if (!bytes.at) return ENOMEM;
    for (size_t done = 0; done < bytes.count;) {
        const ssize_t written = write(f->fd, bytes.at + done, bytes.count - done);
        if (written >= 0) done += (size_t)written;
        if (written >= 0 || errno == EINTR) continue;
        const int cause = errno;
        const off_t whole = lseek(f->fd, -(off_t)done, SEEK_CUR);
        return f->regular && (whole < 0 || ftruncate(f->fd, whole) != 0) ? EIO : cause;
    }
    f->file_bytes += bytes.count;
    f->totals.bytes += bytes.count;
    return 0;
}

static ft_outfile_options output_options(const ft_files *f) {
    return (ft_outfile_options){.size = sizeof(ft_outfile_options),
                                .kind = FT_OUTPUT_CAPTURE,
                                .overwrite = f->options.overwrite,
                                .grows = true};
}

/* The file gets its name only after its header is written, so a failure leaves an existing file intact. */
static ft_status create(ft_files *f, ft_error *err) {
    const ft_outfile_options how = output_options(f);
    ft_outfile *file = NULL;
    if (!is_standard_output(f)) FT_TRY(ft_outfile_create(f->path.text, &how, &file, err));
    struct stat opened = {0};
    uint8_t head[FT_FRAMING_BYTES];
    f->fd = fcntl(file ? ft_outfile_descriptor(file) : STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    int cause = f->fd < 0 || fstat(f->fd, &opened) != 0 ? errno : 0;
    f->regular = S_ISREG(opened.st_mode);
    if (!cause) cause = append(f, pack(f, (span){head, ft_format_head(&f->format, head)}));
    const ft_status status = cause ? refuse(f, cause, err) : file ? ft_outfile_commit(file, err) : FT_OK;
    ft_outfile_free(file);
    return status;
}

/* The oldest file is deleted first, so that the ring never takes more space than its number of files. */
static void take_next_name(ft_files *f) {
    f->path = ft_numbered_path(&f->names, ++f->number);
    for (; f->options.ring_files && f->number - f->oldest >= f->options.ring_files; f->oldest++)
        unlink(ft_numbered_path(&f->names, f->oldest).text); /* it may have been moved away */
}

static ft_status begin_file(ft_files *f, ft_error *err) {
    const ft_file_path previous = f->path;
    if (rotates(f)) take_next_name(f);
    f->file_bytes = f->file_packets = 0;
    const ft_status status = create(f, err);
    f->totals.files += status == FT_OK;
    if (status != FT_OK) f->path = previous;
    return status;
}

static ft_status end_file(ft_files *f, ft_error *err) {
    uint8_t tail[FT_FRAMING_BYTES];
    const ft_drops drops = {f->drops.by_kernel - f->drops_written.by_kernel,
                            f->drops.by_interface - f->drops_written.by_interface, f->drops.known};
    const size_t count = ft_format_tail(&f->format, f->time_ns, drops, tail);
    int cause = count ? append(f, pack(f, (span){tail, count})) : 0;
    f->drops_written = f->drops;
    if (close(f->fd) != 0 && !cause) cause = errno;
    f->fd = -1;
    return cause ? refuse(f, cause, err) : FT_OK;
}

static ft_status check(const ft_files *f, ft_error *err) {
    enum { MIN_FILE_BYTES = 4096 };
    const ft_capture_options *o = &f->options;
    if (o->rotate_bytes && o->rotate_bytes < MIN_FILE_BYTES)
        return ft_fail(err, FT_ERR_ARGUMENT, "files cannot be rotated at less than 4KiB");
    if (o->rotate_s != 0 && !(o->rotate_s >= 0.1))
        return ft_fail(err, FT_ERR_ARGUMENT, "files cannot be rotated more often than every 100ms");
    if (o->ring_files && !rotates(f))
        return ft_fail(err, FT_ERR_ARGUMENT, "a ring of files needs a size or a time at which to rotate");
    if (rotates(f) && is_standard_output(f)) return ft_fail(err, FT_ERR_ARGUMENT, "standard output cannot be rotated");
    if (strlen(o->path) >= PATH_MAX) return ft_fail(err, FT_ERR_ARGUMENT, "the name of the output is too long");
    const ft_outfile_options how = output_options(f);
    return rotates(f) ? ft_check_output_name(o->path, &how, err) : FT_OK;
}

ft_status ft_files_open(ft_files *f, ft_error *err) {
    f->fd = -1;
    f->totals.last_path = f->path.text;
    FT_TRY(check(f, err));
    f->names = ft_names_of(f->options.path);
    f->format.pcapng = f->names.pcapng;
    snprintf(f->path.text, sizeof f->path.text, "%s", is_standard_output(f) ? "standard output" : f->options.path);
    if (f->names.zstd || f->options.zstd) {
        f->zstd = ZSTD_createCCtx();
        f->packed = malloc(PACKED_BYTES);
        if (!f->zstd || !f->packed) return ft_out_of_memory(err);
    }
    if (rotates(f)) ft_find_numbers(&f->names, &f->oldest, &f->number);
    if (!f->options.overwrite || f->oldest == 0) f->oldest = f->number + 1;
    return begin_file(f, err);
}

void ft_files_clear(ft_files *f) {
    if (f->fd >= 0) close(f->fd);
    ZSTD_freeCCtx(f->zstd);
    free(f->packed);
}

static bool fits(const ft_files *f, span bytes) {
    const uint64_t tail_bytes = f->format.pcapng ? FT_FRAMING_BYTES : 0;
    return !f->options.rotate_bytes || f->file_bytes + bytes.count + tail_bytes <= f->options.rotate_bytes;
}

static bool is_full(int cause) { return cause == ENOSPC || cause == EDQUOT || cause == EFBIG; }

static size_t length_of(const ft_files *f, const uint8_t *first, uint64_t packets) {
    size_t length = 0;
    while (packets--) length += ft_format_length(&f->format, first + length);
    return length;
}

/* A run of packets that does not fit in the file or on the disk is halved, down to a single packet. */
static ft_status put_packets(ft_files *f, span left, uint64_t packets, ft_error *err) {
    for (uint64_t run = packets; packets; run = run < packets ? run : packets) {
        if (f->fd < 0) FT_TRY(begin_file(f, err));
        const span plain = {left.at, run == packets ? left.count : length_of(f, left.at, run)}, bytes = pack(f, plain);
        const bool allowed = fits(f, bytes) || (run == 1 && f->file_packets == 0);
        const int cause = allowed ? append(f, bytes) : 0;
        if (allowed && !cause) {
            left = (span){left.at + plain.count, left.count - plain.count};
            packets -= run;
            f->file_packets += run;
            f->totals.packets += run;
        } else if (run > 1 && (!allowed || (f->regular && is_full(cause)))) {
            run /= 2;
        } else if (cause) {
            return refuse(f, cause, err);
        } else {
            FT_TRY(end_file(f, err));
            run = packets;
        }
    }
    return FT_OK;
}

ft_status ft_files_put(ft_files *f, const ft_chunk *chunk, ft_error *err) {
    f->time_ns = chunk->time_ns;
    f->drops = chunk->drops;
    FT_TRY(put_packets(f, (span){chunk->bytes, chunk->used}, chunk->packets, err));
    return chunk->ends_file && f->fd >= 0 ? end_file(f, err) : FT_OK;
}
