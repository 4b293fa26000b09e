/* Merges captures by time. A file is opened when its first record is due, so rotated files are open one at a time, and
 * it takes the lowest tap number that is free, so they share one. */
#ifndef FT_INPUT_LOAD_INTERLEAVE_H
#define FT_INPUT_LOAD_INTERLEAVE_H

#include "input/flow/batch.h"
#include "input/load/loader.h"

/* A batch ends early once its records hold this much of the pool, as large frames do. */
enum { FT_HELD_BYTES = 1 << 19 };

typedef struct ft_interleaver ft_interleaver;

/* NULL when out of memory. The records' bytes are kept on the pool, which must outlive the merger. */
ft_interleaver *ft_interleaver_new(ft_loader *l, ft_buffer_pool *pool);
void ft_interleaver_free(ft_interleaver *m);

/* Sets the batch's records to the next that the filter and the span select, which may be none. */
ft_status ft_interleaver_next(ft_interleaver *m, ft_batch *batch, bool *last, ft_error *err);

#endif
