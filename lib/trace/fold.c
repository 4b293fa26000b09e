#include "trace/fold.h"

#include <string.h>

ft_folder ft_folder_of(ft_trace *trace) { return (ft_folder){trace, ft_trace_bounds(trace), .max_rows = SIZE_MAX}; }

/* If coarsening cannot free enough rows, the limit is raised. Otherwise it would be tried again for every transfer. */
static bool coarsen(ft_folder *f) {
    f->closed_rows += f->trace->count;
    if (ft_trace_coarsen(f->trace, f->max_rows, NULL) != FT_OK) return false;
    f->bounds = ft_trace_bounds(f->trace);
    if (f->trace->count > f->max_rows / 4 * 3) f->max_rows = f->trace->count / 2 * 3 + 2;
    return true;
}

bool ft_folder_make_room(ft_folder *f) {
    return (f->trace->count < f->max_rows || coarsen(f)) && ft_trace_reserve(f->trace, f->trace->count + 1);
}

void ft_folder_remove(ft_folder *f, size_t count) {
    ft_trace *trace = f->trace;
    char *rows = (char *)trace->transfers;
    trace->count -= count;
    memmove(rows, rows + count * ft_row_bytes(trace), trace->count * ft_row_bytes(trace));
    f->closed_rows += count;
}
