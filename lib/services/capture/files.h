/* The files of a capture: opening, rotating and filling them so that each is whole whenever a write ends or fails. */
#ifndef FT_SERVICES_CAPTURE_FILES_H
#define FT_SERVICES_CAPTURE_FILES_H

#include "base/error.h"
#include "services/capture/format.h"
#include "services/capture/names.h"

#include <fabtap/capture.h>

enum { FT_CHUNK_BYTES = 1 << 20 };

/* Whole packets, as ft_format_packet() writes them. */
typedef struct {
    size_t used;
    uint64_t packets;
    bool ends_file;
    int64_t time_ns; /* when it was handed over, and the drops until then */
    ft_drops drops;
    uint8_t bytes[FT_CHUNK_BYTES];
} ft_chunk;

typedef struct {
    ft_capture_options options;
    ft_file_format format;
    ft_names names;
    ft_capture_totals totals;

    int fd; /* -1 between two files */
    ft_file_path path;
    bool regular;
    uint64_t file_bytes, file_packets;
    uint64_t number, oldest; /* of this file, and of the oldest that the ring may delete */
    int64_t time_ns;
    ft_drops drops, drops_written; /* in all, and in earlier files */

    struct ZSTD_CCtx_s *zstd;
    uint8_t *packed;
} ft_files;

/* Set `options` and `format`, and zero the rest. Clear it whether or not this succeeds. */
ft_status ft_files_open(ft_files *f, ft_error *err);
void ft_files_clear(ft_files *f);

ft_status ft_files_put(ft_files *f, const ft_chunk *chunk, ft_error *err);

#endif
