/* Builds the links from an outline, whose transfers are already grouped by link. */
#include "analysis/links/deal.h"

#include "trace/trace.h"

#include <stdlib.h>

typedef struct {
    const ft_outline *outline;
    int64_t origin_ns;
    ft_links links;
} copier;

static int by_hosts(const void *left, const void *right) {
    const ft_link *a = left, *b = right;
    const uint64_t x = ft_pair_key(a->src, a->dst), y = ft_pair_key(b->src, b->dst);
    return (x > y) - (x < y);
}

static void copy_strokes(const copier *c, const ft_strokes *list, ft_link_transfer *out) {
    const int64_t origin_ns = c->origin_ns;
    for (size_t i = 0; i < list->block_count; i++) {
        const ft_stroke_block b = ft_strokes_block(c->outline, list, i);
        const ft_stroke *ahead = ft_strokes_block(c->outline, list, i + (i + 1 < list->block_count)).first;
        for (const ft_stroke *s = b.first; s < b.end; s++) {
            __builtin_prefetch((const char *)ahead + (s - b.first) * (ptrdiff_t)sizeof *s);
            *out++ = ft_link_transfer_of(s->start_ns, s->end_ns, s->bytes, origin_ns);
        }
    }
}

static void copy_link(void *context, size_t index, const ft_worker *worker) {
    (void)worker;
    const copier *c = context;
    const ft_outline_link *from = &c->outline->links[index + 1];
    ft_link *link = &c->links.at[index];
    copy_strokes(c, &from->kinds[0], link->data.at);
    copy_strokes(c, &from->kinds[1], link->control.at);
    ft_link_finish(link);
}

ft_links ft_copy_outline(const ft_trace *trace, bool spend, const ft_worker *worker) {
    ft_outline *outline = trace->outline;
    const size_t count = outline->link_count ? outline->link_count - 1 : 0;
    copier c = {outline, trace->totals.start_ns, {FT_ROOM(worker->arena, ft_link, count), count}};
    for (size_t i = 0; i < count; i++) {
        const ft_outline_link *from = &outline->links[i + 1];
        c.links.at[i] = (ft_link){.src = from->src,
                                  .dst = from->dst,
                                  .data.count = ft_strokes_count(&from->kinds[0]),
                                  .control.count = ft_strokes_count(&from->kinds[1]),
                                  .samples = (double)from->samples,
                                  .flags = from->flags};
    }
    ft_links_lay_out(c.links, worker->arena);
    ft_share_out(worker, copy_link, &c, count, outline->used);
    if (spend) ft_outline_spend(outline);
    qsort(c.links.at, count, sizeof *c.links.at, by_hosts);
    return c.links;
}
