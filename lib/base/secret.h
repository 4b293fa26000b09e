/* A random hash seed, so that no input can be crafted to collide in a hash table. */
#ifndef FT_BASE_SECRET_H
#define FT_BASE_SECRET_H

#include "base/random.h"

#include <string.h>
#include <sys/auxv.h>

/* The same throughout a process, and different in the next. No output may depend on it. */
static inline uint64_t ft_process_secret(void) {
    uint64_t given[2];                                               /* by the kernel, to every process */
    memcpy(given, (const void *)getauxval(AT_RANDOM), sizeof given); // NOLINT(performance-no-int-to-ptr)
    return ft_mix(ft_mix(given[0]) + given[1]);
}

#endif
