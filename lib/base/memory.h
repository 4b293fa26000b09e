/* The limit on the memory of a run. */
#ifndef FT_BASE_MEMORY_H
#define FT_BASE_MEMORY_H

#include "base/error.h"

/* What a run takes whatever its input: the program, its libraries and its buffers. */
enum { FT_FIXED_MEMORY_BYTES = 48 << 20 };

/* Fails with FT_ERR_MEMORY if the fixed memory and `needed_bytes` together pass ft_memory_limit(`given_bytes`). The
 * message begins with `work`, as in "scoring this job", and says which limit would do. `advice` names another way out,
 * as in "keep fewer steps with --from and --to", or is NULL. */
ft_status ft_check_memory(uint64_t given_bytes, double needed_bytes, const char *work, const char *advice,
                          ft_error *err);

#endif
