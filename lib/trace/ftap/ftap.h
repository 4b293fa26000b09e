/* Reading and writing a .ftap as a stream. */
#ifndef FT_TRACE_FTAP_FTAP_H
#define FT_TRACE_FTAP_FTAP_H

#include "trace/part.h"

#include <fabtap/ftap.h>

#include <stdio.h>

enum { FT_FTAP_MAGIC_BYTES = 8 };

/* Whether a file that starts with these bytes is a .ftap. It takes FT_FTAP_MAGIC_BYTES to tell. */
bool ft_ftap_sniff(const void *bytes, size_t count);

typedef struct {
    /* Gives the file from its first byte, and fewer than `count` bytes only at its end. */
    size_t (*read)(void *context, void *bytes, size_t count);
    void *context;
} ft_ftap_source;

/* Appends the file's parts as they were written, which may be unfinished. A damaged file gives FT_OK and the blocks
 * before the damage, and `damage` gets a phrase such as "ends early, at byte 1200". Otherwise `damage->code` is FT_OK.
 * Messages do not name the file. If `parts` is NULL, only the checksums are checked. */
ft_status ft_ftap_read(ft_ftap_source source, ft_parts *parts, ft_error *damage, ft_error *err);

/* Takes a part's transfers a block at a time, in place of the part's trace. */
typedef struct {
    ft_status (*take)(void *context, ft_part *part, const ft_transfer *transfers, size_t count, ft_error *err);
    void *context;
    size_t max_blocks; /* of transfers; later ones are skipped, with only their checksums checked */

    /* The blocks before this one are skipped too. It must be 0 or follow a seek point. In their place, each of their
     * flows gives an empty transfer at `skipped_ns`. */
    size_t first_block;
    int64_t skipped_ns;
} ft_ftap_consumer;

/* ft_ftap_read() with the transfers going to `consumer`, unless that is NULL. */
ft_status ft_ftap_stream(ft_ftap_source source, ft_parts *parts, const ft_ftap_consumer *consumer, ft_error *damage,
                         ft_error *err);

/* Where a file's transfers lie in time. A zeroed struct is empty; free `blocks`. */
typedef struct {
    struct ft_ftap_block {
        int64_t earliest_ns, latest_ns; /* of its transfers' starts */
        uint64_t rows;
        uint64_t seek_flows; /* the flows of the seek point before it; 0 if there is none */
    } * blocks;
    size_t count, capacity;
    int64_t earliest_ns; /* of the transfers and the totals */
} ft_ftap_index;

/* Reads only the starts of the transfers, which is several times faster than reading them whole. False unless the file
 * has one part. The index of a damaged file ends at the damage. */
bool ft_ftap_make_index(ft_ftap_source source, ft_ftap_index *index);

/* ft_ftap_read() for a file, from its start. False unless all of it is sound. */
typedef enum { FT_FTAP_EVERYTHING, FT_FTAP_TOTALS_ONLY } ft_ftap_depth;
bool ft_ftap_read_file(FILE *file, ft_ftap_depth depth, ft_parts *parts);

typedef struct ft_ftap_writer ft_ftap_writer;

/* Starts a file. Free the writer whether or not this succeeds.
 *
 * For a file of whole parts, `hosts` is NULL. Otherwise the file is one part that is given a transfer at a time:
 * `hosts` has the names, and may gain more meanwhile. */
ft_status ft_ftap_begin(const ft_trace *hosts, const ft_sink *sink, ft_ftap_writer **writer, ft_error *err);
/* Flows must be numbered from 0 in order of first appearance. */
ft_status ft_ftap_put(ft_ftap_writer *writer, const ft_transfer *transfer, ft_error *err);
/* Writes a finished part. All of it has reached the sink when this returns. */
ft_status ft_ftap_put_part(ft_ftap_writer *writer, const ft_part *part, ft_error *err);
/* The same for a part whose transfers are given with ft_ftap_put() between these two calls. */
ft_status ft_ftap_begin_part(ft_ftap_writer *writer, const ft_part *part, ft_error *err);
ft_status ft_ftap_end_part(ft_ftap_writer *writer, const ft_part *part, ft_error *err);
/* `totals`, unless NULL, replace those that `hosts` had at the beginning. */
ft_status ft_ftap_end(ft_ftap_writer *writer, const ft_totals *totals, ft_error *err);
void ft_ftap_writer_free(ft_ftap_writer *writer);

/* Writes a whole file of finished parts. */
ft_status ft_ftap_write_parts(const ft_parts *parts, const ft_sink *sink, ft_error *err);

#endif
