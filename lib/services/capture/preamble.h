/* The first bytes of a TCP segment, where they are a protocol's own and say which protocol it is. */
#ifndef FT_SERVICES_CAPTURE_PREAMBLE_H
#define FT_SERVICES_CAPTURE_PREAMBLE_H

#include "base/cursor.h"

/* 0 unless they match one. `payload` is what was captured of the segment's `length` bytes. */
size_t ft_preamble_bytes(ft_cursor payload, uint32_t length);

#endif
