#include "trace/merge/witness.h"

#include "input/flow/fold.h"

typedef struct {
    ft_transfer *transfer;
    const ft_witness *witness;
    size_t order;
} patch;

static int by_start(const void *left, const void *right) {
    const patch *a = left, *b = right;
    if (a->transfer->start_ns != b->transfer->start_ns) return a->transfer->start_ns < b->transfer->start_ns ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

/* Parts number their hosts apart, and may have been given different names for them. */
static bool has_same_ends(const patch *a, const patch *b) {
    char *const *x = a->witness->part->trace->names, *const *y = b->witness->part->trace->names;
    return strcmp(x[a->transfer->src], y[b->transfer->src]) == 0 &&
           strcmp(x[a->transfer->dst], y[b->transfer->dst]) == 0;
}

static bool takes(const patch *open, const patch *next) {
    const ft_transfer *t = next->transfer;
    return ft_transfer_takes(open->transfer, t->flags, t->start_ns) && t->packets < INT32_MAX &&
           t->end_ns - open->transfer->start_ns < FT_TRANSFER_LONGEST_NS && has_same_ends(open, next);
}

void ft_stitch(ft_witnesses all, ft_arena *arena) {
    size_t count = 0;
    FT_EACH (w, all) count += w->rows.count;
    patch *patches = FT_NEW(arena, patch, count);
    bool in_order = true;
    count = 0;
    FT_EACH (w, all) {
        FT_EACH (row, w->rows) {
            if (ft_is_dropped(*row)) continue;
            patches[count] = (patch){*row, w, count};
            in_order &= count == 0 || patches[count - 1].transfer->start_ns <= (*row)->start_ns;
            count++;
        }
    }
    if (!in_order) qsort(patches, count, sizeof *patches, by_start);
    const patch *open[2] = {0}; /* for data and for control */
    for (const patch *p = patches; p < patches + count; p++) {
        const patch **latest = &open[p->transfer->flags & FT_TRANSFER_CONTROL];
        if (*latest && takes(*latest, p)) {
            ft_transfer_join((*latest)->transfer, p->transfer);
            p->transfer->flow = FT_NONE;
        } else {
            *latest = p;
        }
    }
}
