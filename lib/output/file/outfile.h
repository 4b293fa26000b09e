/* The parts of an output file: its draft, the rule for what it may replace, and the rule for its name. */
#ifndef FT_OUTPUT_FILE_OUTFILE_H
#define FT_OUTPUT_FILE_OUTFILE_H

#include "base/error.h"

#include <fabtap/outfile.h>

#include <stdio.h>

/* outfile.c. For a file that grows, and is cut back after a failed write. The file owns the descriptor. */
int ft_outfile_descriptor(const ft_outfile *file);

/* names.c */
ft_status ft_check_output_name(const char *path, const ft_outfile_options *how, ft_error *err);

/* recognise.c. Each of these reads its file from the start. */
ft_output_kind ft_recognise_output(FILE *file);
/* Whether all of the file is what a command can make again: a report, or traffic that bears this origin. */
bool ft_can_be_made_again(FILE *file, ft_output_kind kind, uint32_t origin);
/* The origin that a file of traffic bears, or 0 if any of it may be recorded. */
uint32_t ft_origin_of_output(FILE *file, ft_output_kind kind);

/* replace.c. Whether the regular file at `path` may be replaced. Without a `draft`, it passes whatever some draft could
 * replace. */
ft_status ft_check_replacement(const char *path, FILE *draft, ft_outfile_options how, ft_error *err);
/* The message for a recording that is in the way. */
ft_status ft_refuse_recording(const char *path, ft_error *err);

#endif
