/* The state of a reduction, and its three ways to run. */
#ifndef FT_SERVICES_REDUCE_REDUCTION_H
#define FT_SERVICES_REDUCE_REDUCTION_H

#include "input/load/loader.h"

#include <fabtap/outfile.h>
#include <fabtap/reduce.h>

/* The caller's options, widened to this version's structs. */
typedef struct {
    ft_reduce_options reduce;
    ft_input_options input;
} ft_reduce_settings;

ft_status ft_reduce_settings_of(const ft_reduce_options *options, ft_reduce_settings *settings, ft_error *err);

typedef struct {
    char *path;
    uint64_t bytes;
    bool named; /* by the user, and not found in a directory */
} ft_reduced_file;

struct ft_reduction {
    ft_reduce_settings settings;
    char **paths; /* as they were given */
    size_t path_count;
    ft_reduced_file *files; /* by name */
    size_t file_count;
    ft_reduced_file *pending; /* copies of those without a piece */
    size_t pending_count;
    uint64_t key_id;
    ft_input *feed; /* the meter and the hosts of a live source */

    ft_outfile_options how; /* for `output_path` */
    ft_outfile *file;
    const ft_sink *target;
    ft_sink sink; /* counts on the way to `target` */

    ft_remarks damage, notes;
    uint64_t input_bytes; /* 0 if unknown */
    uint64_t output_bytes, parts, transfers, packets;
    bool has_packets;
    uint32_t origin;
};

/* Counts a part that is being written. */
void ft_reduction_count(ft_reduction *r, const ft_part *part);

/* Reads files as parts, and writes them to the sink. */
ft_status ft_reduce_files(ft_reduction *r, ft_loader how, const char *const *paths, size_t count,
                          const ft_input_options *options, ft_error *err);

/* copy.c. Copying writes .ftap files to the sink without holding them. It can serve if all the files are such, and the
 * options change nothing in them. */
bool ft_can_copy(const char *const *paths, size_t count, const ft_input_options *options);
ft_status ft_copy_traces(ft_reduction *r, const char *const *paths, size_t count, const ft_input_options *options,
                         ft_error *err);

/* guard.c. Refuses an output that would cost a file, as far as that can be told before the inputs are read. */
ft_status ft_guard_output(ft_reduction *r, ft_error *err);

/* pieces.c */
ft_status ft_plan_pieces(ft_reduction *r, ft_error *err);
ft_status ft_reduce_in_pieces(ft_reduction *r, ft_error *err);

/* live.c */
ft_status ft_prepare_live(ft_reduction *r, ft_error *err);
ft_status ft_reduce_live(ft_reduction *r, ft_error *err);

#endif
