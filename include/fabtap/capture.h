/* Records a device to one file or a ring of files. docs/capturing.md says what is kept. */
#ifndef FABTAP_CAPTURE_H
#define FABTAP_CAPTURE_H

#include <fabtap/live.h>

FT_BEGIN_DECLS

typedef struct {
    size_t size;

    /* Its ending chooses the form: .pcapng or else pcap, and then .zst for zstd. "-" is standard output. With rotation
     * the files are numbered, as in tap-000001.pcap, after any that exist. */
    const char *path;

    uint64_t rotate_bytes; /* no file grows past this, after compression */
    double rotate_s;       /* no file spans more than this */
    uint32_t ring_files;   /* keep only this many, the newest */
    uint32_t keep_payload; /* 1 writes all that the source read of each frame */
    uint32_t overwrite;    /* 1 replaces a file that exists, and lets the ring delete those of earlier runs */
    uint32_t zstd;         /* 1 compresses, whatever the name */
} ft_capture_options;

/* What reached the files, those that the ring has deleted included. It grows at its end. */
typedef struct {
    uint64_t packets, bytes, files;
    const char *last_path;
} ft_capture_totals;

typedef struct ft_capture ft_capture;

/* Creates the first file, which only its owner and group can read. `live` is a device, and must outlive the capture. */
FT_API ft_status ft_capture_new(ft_live *live, const ft_capture_options *options, ft_capture **capture, ft_error *err);
FT_API void ft_capture_free(ft_capture *capture);

/* Records until the source ends or a write fails. Either way every file ends after a whole packet. Call it once. */
FT_API ft_status ft_capture_run(ft_capture *capture, ft_error *err);

/* The capture owns the result. Not while it runs. */
FT_API const ft_capture_totals *ft_capture_totals_of(const ft_capture *capture);

/* The totals and the source's status as one JSON object. */
FT_API ft_status ft_capture_write_json(const ft_capture *capture, const ft_sink *sink, ft_error *err);

FT_END_DECLS
#endif
