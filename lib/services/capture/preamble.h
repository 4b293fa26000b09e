/* Recognises the first bytes of a TCP segment that identify its protocol, so that a header-only capture can keep
 * them. */
#ifndef FT_SERVICES_CAPTURE_PREAMBLE_H
#define FT_SERVICES_CAPTURE_PREAMBLE_H

#include "base/cursor.h"

/* Returns the number of bytes to keep, or 0. `payload` is the captured part of the segment's `length` bytes. */
size_t ft_preamble_bytes(ft_cursor payload, uint32_t length);

#endif
