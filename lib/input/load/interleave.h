/* Interleaves the records of captures by time. A file is opened only when its first record is due, and takes the lowest
 * free tap number. So one tap's rotated files are open one at a time, and share a number. */
#ifndef FT_INPUT_LOAD_INTERLEAVE_H
#define FT_INPUT_LOAD_INTERLEAVE_H

#include "input/flow/batch.h"
#include "input/load/loader.h"

/* A batch ends early once its records hold this many bytes of the pool, which happens with large frames. */
enum { FT_HELD_BYTES = 1 << 19 };

typedef struct ft_interleaver ft_interleaver;

/* NULL when out of memory. The records' bytes are kept on `pool`. Both pools must outlive the interleaver. */
ft_interleaver *ft_interleaver_new(ft_loader *l, ft_buffer_pool *pool, ft_frame_pool *frames);
void ft_interleaver_free(ft_interleaver *m);

/* Sets the batch's records to the next that the filter and the span select, which may be none. */
ft_status ft_interleaver_next(ft_interleaver *m, ft_batch *batch, bool *last, ft_error *err);

#endif
