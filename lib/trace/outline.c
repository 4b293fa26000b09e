#include "trace/outline.h"

#include "base/array.h"
#include "base/pages.h"
#include "base/stats.h"

#include <stdlib.h>

/* Blocks double up to a few kilobytes, so that a million quiet links cost little. */
enum { DOUBLINGS = 8 };

static size_t block_size(size_t index) { return (size_t)1 << ft_min(index, DOUBLINGS); }

ft_outline *ft_outline_new(void) {
    ft_outline *o = calloc(1, sizeof *o);
    if (!o) return NULL;
    o->used = o->link_count = o->link_capacity = 1;
    o->links = calloc(1, sizeof *o->links);
    if (o->links) return o;
    free(o);
    return NULL;
}

void ft_outline_spend(ft_outline *o) {
    for (size_t i = 0; i < o->link_count; i++)
        for (size_t kind = 0; kind < 2; kind++) free(o->links[i].kinds[kind].blocks);
    free(o->links);
    free(o->strokes);
    ft_map_clear(&o->links_by_hosts);
    *o = (ft_outline){.transfers = o->transfers};
}

void ft_outline_free(ft_outline *o) {
    if (o) ft_outline_spend(o);
    free(o);
}

uint32_t ft_outline_link_of(ft_outline *o, uint32_t src, uint32_t dst) {
    if (!FT_RESERVE(o->links, o->link_capacity, o->link_count + 1)) return 0;
    const uint32_t link = ft_map_intern(&o->links_by_hosts, ft_pair_key(src, dst), (uint32_t)o->link_count);
    if (link == o->link_count) o->links[o->link_count++] = (ft_outline_link){.src = src, .dst = dst};
    return link == FT_NONE ? 0 : link;
}

bool ft_outline_add_block(ft_outline *o, ft_strokes *list) {
    const size_t end = o->used + block_size(list->block_count);
    if (!FT_RESERVE_LARGE(o->strokes, o->capacity, end)) return false;
    if (!FT_RESERVE(list->blocks, list->block_capacity, list->block_count + 1)) return false;
    list->blocks[list->block_count++] = list->next = o->used;
    list->end = o->used = end;
    return true;
}

size_t ft_strokes_count(const ft_strokes *list) {
    const size_t growing = ft_min(list->block_count, DOUBLINGS), largest = list->block_count - growing;
    return block_size(growing) - 1 + largest * block_size(DOUBLINGS) - (list->end - list->next);
}

ft_stroke_block ft_strokes_block(const ft_outline *o, const ft_strokes *list, size_t index) {
    const size_t first = list->blocks[index];
    return (ft_stroke_block){o->strokes + first,
                             o->strokes + (index + 1 < list->block_count ? first + block_size(index) : list->next)};
}

static bool join(ft_stroke *a, const ft_stroke *b, ft_bounds bounds) {
    if (!ft_bounds_allow(bounds, a->start_ns, a->end_ns, b->start_ns, b->end_ns) || a->bytes > UINT64_MAX - b->bytes)
        return false;
    if (b->start_ns < a->start_ns) a->start_ns = b->start_ns;
    if (b->end_ns > a->end_ns) a->end_ns = b->end_ns;
    a->bytes += b->bytes;
    return true;
}

/* `list` holds strokes of `old`, and ends up with those of `o`. */
static bool join_list(ft_outline *o, const ft_outline *old, ft_strokes *list, ft_bounds bounds) {
    const ft_strokes before = *list;
    *list = (ft_strokes){0};
    bool fits = true;
    for (size_t i = 0; i < before.block_count && fits; i++) {
        for (ft_stroke_block b = ft_strokes_block(old, &before, i); b.first < b.end && fits; b.first++) {
            if (list->next && join(&o->strokes[list->next - 1], b.first, bounds))
                o->transfers--;
            else if ((fits = list->next < list->end || ft_outline_add_block(o, list)))
                o->strokes[list->next++] = *b.first;
        }
    }
    free(before.blocks);
    return fits;
}

bool ft_outline_join(ft_outline *o, ft_bounds bounds) {
    const ft_outline old = *o;
    o->strokes = NULL;
    o->capacity = 0;
    o->used = 1;
    bool fits = true;
    for (size_t i = 0; i < o->link_count && fits; i++)
        fits = join_list(o, &old, &o->links[i].kinds[0], bounds) && join_list(o, &old, &o->links[i].kinds[1], bounds);
    free(old.strokes);
    return fits;
}
