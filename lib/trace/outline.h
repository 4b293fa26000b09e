/* All that analysis reads of a trace: for each link, when its transfers ran and what payload they carried. An outline
 * takes under a third of the memory of the transfers, and needs no sorting or dealing out afterwards. */
#ifndef FT_TRACE_OUTLINE_H
#define FT_TRACE_OUTLINE_H

#include "base/map.h"
#include "trace/coarsen.h"

/* A transfer that has some payload. */
typedef struct {
    int64_t start_ns, end_ns;
    uint64_t bytes;
} ft_stroke;

/* Strokes, roughly by start. They lie in blocks of the outline's one array, and are named by their places in that. */
typedef struct {
    size_t next, end; /* what is free of the last block */
    size_t *blocks, block_count, block_capacity;
} ft_strokes;

typedef struct {
    ft_strokes kinds[2]; /* data, and control */
    uint32_t src, dst;
    uint64_t samples; /* of its data, as are the flags */
    unsigned flags;
} ft_outline_link;

/* No stroke and no link has the place 0, so that stands for none. */
typedef struct {
    ft_stroke *strokes;
    size_t used, capacity; /* `used` counts whole blocks */
    ft_outline_link *links;
    size_t link_count, link_capacity;
    ft_map links_by_hosts;
    uint64_t transfers; /* with those that have no payload */
} ft_outline;

/* NULL when out of memory. */
ft_outline *ft_outline_new(void);
void ft_outline_free(ft_outline *o);

/* Gives back the memory of the strokes and links. The count of transfers stays. */
void ft_outline_spend(ft_outline *o);

/* Finds the link, or adds it. 0 when memory runs out. */
uint32_t ft_outline_link_of(ft_outline *o, uint32_t src, uint32_t dst);

/* For a list that has no free place. False when memory runs out. */
bool ft_outline_add_block(ft_outline *o, ft_strokes *list);

size_t ft_strokes_count(const ft_strokes *list);

typedef struct {
    const ft_stroke *first, *end;
} ft_stroke_block;

ft_stroke_block ft_strokes_block(const ft_outline *o, const ft_strokes *list, size_t index);

/* Joins the neighbours on each link that `bounds` allow. Strokes move, and links stay. False when memory runs out. */
bool ft_outline_join(ft_outline *o, ft_bounds bounds);

#endif
