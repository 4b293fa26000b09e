/* The ranges of a flow's sequence numbers that were skipped, in case their packets come later. */
#ifndef FT_INPUT_FLOW_HOLES_H
#define FT_INPUT_FLOW_HOLES_H

#include "input/flow/tally.h"

enum { FT_MAX_HOLES = 1024 };

typedef struct {
    uint64_t first, end;
    ft_count credit; /* the packets and bytes that it is estimated to hold */
} ft_hole;

typedef struct {
    uint32_t oldest, end, capacity; /* at[oldest] to at[end - 1] are in use, in ascending order */
    ft_hole at[];
} ft_holes;

/* Appends a hole past all others. Beyond the limit the oldest is given up as missed. False when memory runs out. */
bool ft_holes_add(ft_holes **holes, ft_hole hole, ft_count *missed);

/* Takes [first, end) out of the holes. `filled` gets how many positions were in them, and their share of the credit. */
bool ft_holes_fill(ft_holes **holes, uint64_t first, uint64_t end, ft_count *missed, ft_count *filled);

bool ft_holes_touch(const ft_holes *holes, uint64_t first, uint64_t end);

/* Counts all holes as missed, and frees them. */
void ft_holes_close(ft_holes **holes, ft_count *missed);

#endif
