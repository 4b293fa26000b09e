/* Output files: writing a draft, deciding whether it may replace an existing file, and checking its name. */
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
/* Whether a command could reproduce the whole file: it is a report, or generated traffic marked with this origin. */
bool ft_can_be_made_again(FILE *file, ft_output_kind kind, uint32_t origin);
/* The origin that a traffic file is marked with, or 0 if any part may be a recording. */
uint32_t ft_origin_of_output(FILE *file, ft_output_kind kind);

/* replace.c. Whether the regular file at `path` may be replaced. With no `draft` yet, it fails only if no draft could
 * replace the file. */
ft_status ft_check_replacement(const char *path, FILE *draft, ft_outfile_options how, ft_error *err);
/* The error for an existing recording that would be overwritten. */
ft_status ft_refuse_recording(const char *path, ft_error *err);

#endif
