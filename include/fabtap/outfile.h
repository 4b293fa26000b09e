/* An output file that appears whole or not at all: until it is committed, whatever had its name stays as it was.
 *
 * A file that exists is replaced only with `overwrite`, or if it is empty, or if fabtap wrote it as the same kind of
 * output and nothing recorded would be lost. docs/commands.md gives the rule. Only metrics are readable by all.
 */
#ifndef FABTAP_OUTFILE_H
#define FABTAP_OUTFILE_H

#include <fabtap/trace.h>

FT_BEGIN_DECLS

typedef enum {
    FT_OUTPUT_UNKNOWN,
    FT_OUTPUT_PAGE,
    FT_OUTPUT_PERFETTO,
    FT_OUTPUT_FEATURES,
    FT_OUTPUT_METRICS,
    FT_OUTPUT_TRUTH,
    FT_OUTPUT_FTAP, /* traffic, from here on */
    FT_OUTPUT_TABLE,
    FT_OUTPUT_PCAP,
    FT_OUTPUT_CAPTURE /* pcap or pcapng, with or without zstd */
} ft_output_kind;

typedef struct {
    size_t size;
    ft_output_kind kind; /* if unknown, it is recognised from the content at commit */
    uint32_t origin;     /* of traffic: FT_ORIGIN_GENERATED or FT_ORIGIN_SIMULATED, or 0 for a recording */
    bool overwrite;      /* replace any file */
    bool unrepeatable;   /* its source cannot be read again, so any refusal comes before reading starts */
    bool grows;          /* it is committed at its start and written on, so committing does not wait for the disk */
    bool format_given;   /* the user chose the format, so the name may be that of another format of traffic, or .txt */
    uint8_t reserved[4];
} ft_outfile_options;

typedef struct ft_outfile ft_outfile;

/* A symbolic link is followed. A pipe or a character device holds nothing to lose, and is written to directly.
 * FT_ERR_EXISTS if a file is in the way, and FT_ERR_ARGUMENT if the name asks for another format. */
FT_API ft_status ft_outfile_create(const char *path, const ft_outfile_options *options, ft_outfile **file,
                                   ft_error *err);
/* The same, with the default options. */
FT_API ft_status ft_outfile_open(const char *path, ft_outfile **file, ft_error *err);
/* Fails as ft_outfile_create() would, for use before long work. It leaves nothing behind, and opens no pipe. */
FT_API ft_status ft_outfile_check(const char *path, const ft_outfile_options *options, ft_error *err);

/* The file owns the sink. */
FT_API const ft_sink *ft_outfile_sink(ft_outfile *file);
/* Flushes the file to the disk and gives it its name. A file that has that name by now is compared with the new one,
 * so this too can give FT_ERR_EXISTS. */
FT_API ft_status ft_outfile_commit(ft_outfile *file, ft_error *err);
/* Gives `status`, the result of writing to the sink. If the file caused a failure, the message now names it. `file` may
 * be NULL. */
FT_API ft_status ft_outfile_result(const ft_outfile *file, ft_status status, ft_error *err);
/* Discards what was not committed. */
FT_API void ft_outfile_free(ft_outfile *file);

/* Which of fabtap's outputs a file is, by its first bytes. A .ftap or a pcap may be anybody's recording. */
FT_API ft_output_kind ft_output_kind_of(const char *path);

FT_END_DECLS
#endif
