/* Sentences that keep within the width of a terminal. */
#ifndef FT_OUTPUT_PARAGRAPH_H
#define FT_OUTPUT_PARAGRAPH_H

#include "base/writer.h"

enum { FT_COLUMNS = 100 };

/* The label, and then the text in lines that start at column `indent`. The text may come from an input. A word that is
 * longer than a line, such as a SPEC, stays whole so that it can be copied. */
FT_PRINTF(4) void ft_put_paragraph(ft_writer *w, const char *label, size_t indent, const char *format, ...);

#endif
