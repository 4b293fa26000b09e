#include "trace/merge/tap_flow.h"

#include "trace/join.h"

typedef struct {
    ft_transfer *transfer;
    const ft_tap_flow *tap_flow;
    size_t order;
} stitch_row;

static int by_start(const void *left, const void *right) {
    const stitch_row *a = left, *b = right;
    if (a->transfer->start_ns != b->transfer->start_ns) return a->transfer->start_ns < b->transfer->start_ns ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

/* Compares names, because each part has its own numbers for hosts. */
static bool has_same_ends(const stitch_row *a, const stitch_row *b) {
    char *const *x = a->tap_flow->part->trace->names, *const *y = b->tap_flow->part->trace->names;
    return strcmp(x[a->transfer->src], y[b->transfer->src]) == 0 &&
           strcmp(x[a->transfer->dst], y[b->transfer->dst]) == 0;
}

void ft_stitch(ft_tap_flows all, ft_arena *arena) {
    size_t count = 0;
    FT_EACH (tf, all) count += tf->rows.count;
    stitch_row *rows = FT_NEW(arena, stitch_row, count);
    bool in_order = true;
    count = 0;
    FT_EACH (tf, all) {
        FT_EACH (row, tf->rows) {
            if (ft_is_dropped(*row)) continue;
            rows[count] = (stitch_row){*row, tf, count};
            in_order &= count == 0 || rows[count - 1].transfer->start_ns <= (*row)->start_ns;
            count++;
        }
    }
    if (!in_order) qsort(rows, count, sizeof *rows, by_start);
    const stitch_row *open[2] = {0}; /* for data and for control */
    for (const stitch_row *p = rows; p < rows + count; p++) {
        const stitch_row **latest = &open[p->transfer->flags & FT_TRANSFER_CONTROL];
        if (*latest && has_same_ends(*latest, p) &&
            ft_transfer_try_join((*latest)->transfer, p->transfer, FT_FINEST_BOUNDS)) {
            p->transfer->flow = FT_NONE;
        } else {
            *latest = p;
        }
    }
}
