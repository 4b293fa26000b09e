#include "services/watch/transfers.h"

#include "trace/prune.h"

#include <stdlib.h>

/* `becomes` holds 1 + the host's number in `to`, or 0. */
static ft_status translate(ft_trace *to, const ft_trace *from, uint32_t *becomes, uint32_t *host, ft_error *err) {
    if (becomes[*host] == 0) {
        uint32_t number;
        FT_TRY(ft_trace_host(to, ft_trace_host_name(from, *host), &number, err));
        becomes[*host] = number + 1;
    }
    *host = becomes[*host] - 1;
    return FT_OK;
}

ft_status ft_copy_transfers(ft_trace *to, const ft_trace *from, const ft_transfer *transfers, size_t count,
                            ft_error *err) {
    uint32_t *becomes = calloc((size_t)ft_trace_host_count(from) + 1, sizeof *becomes);
    ft_map answering = {0};
    ft_status status = becomes ? FT_OK : ft_out_of_memory(err);
    for (size_t i = 0; i < count && status == FT_OK; i++) {
        ft_transfer t = transfers[i];
        const bool bare = t.payload_bytes == 0 && !(t.flags & FT_TRANSFER_PADDED);
        if (bare && ft_map_intern(&answering, ft_pair_key(t.src, t.dst), (uint32_t)i) != (uint32_t)i) continue;
        t.flow = 0; /* joining mixes flows, and their numbers would not last from one analysis to the next */
        status = translate(to, from, becomes, &t.src, err);
        if (status == FT_OK) status = translate(to, from, becomes, &t.dst, err);
        if (status == FT_OK) status = ft_trace_add(to, &t, err);
    }
    free(becomes);
    ft_map_clear(&answering);
    return status;
}

ft_status ft_drop_unused_hosts(ft_trace *trace, ft_error *err) {
    uint32_t *marks = calloc(trace->host_count + 1, sizeof *marks);
    if (!marks) return ft_out_of_memory(err);
    ft_trace_mark_hosts(trace, marks);
    const ft_status status = ft_trace_keep_hosts(trace, marks, err);
    free(marks);
    return status;
}
