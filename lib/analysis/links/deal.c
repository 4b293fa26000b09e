/* Sorts a trace's transfers into their links. */
#include "analysis/links/deal.h"

#include "base/pages.h"
#include "base/random.h"
#include "base/stats.h"

#include <sys/mman.h>

enum { FIRST_SLOTS = 64, RECENT_FLOWS = 1 << 14, MAX_STRETCHES = 8, SPENT_AT_ONCE = 1 << 16, MANY_TRANSFERS = 1 << 22 };

enum { TRACE_AHEAD_BYTES = 2048, TRANSFERS_AHEAD_BYTES = 128 }; /* for prefetching */

typedef enum { DATA, CONTROL, NOTHING, KINDS } kind;

static uint64_t bytes_of(const ft_transfer *t) {
    return t->flags & FT_TRANSFER_PADDED ? t->wire_bytes : t->payload_bytes;
}

/* By arithmetic: data and bare acknowledgements come in no order that a processor could predict. */
static size_t kind_of(const ft_transfer *t) {
    const size_t nothing = (t->src == t->dst) | (bytes_of(t) == 0), tick = (t->flags & FT_TRANSFER_CONTROL) != 0;
    return nothing * NOTHING + (tick & ~nothing);
}

/* A link while it is being built. */
typedef struct {
    uint64_t key; /* 0 in an empty slot */
    union {
        size_t count[KINDS];
        ft_link_transfer *next[KINDS];
    };
    uint64_t samples;
    unsigned flags;
} draft;

static uint64_t key_of(uint32_t src, uint32_t dst) { return ft_pair_key(src, dst) + 1; }

/* The part of the trace that one thread deals out. It has a hash table of its own, because an ft_map would leak when
 * the arena escapes. */
typedef struct {
    const ft_transfer *first, *end;
    draft *slots;
    size_t capacity, count;
    uint32_t *recent; /* by flow, the slot that it last had */
} stretch;

typedef struct {
    FT_LIST(stretch) stretches;
    int64_t origin_ns;
    bool spend;
    ft_links links;
} dealer;

static draft *slot_for(const stretch *s, uint64_t key) {
    size_t mask = s->capacity - 1, at = (size_t)ft_mix(key) & mask;
    while (s->slots[at].key != key && s->slots[at].key) at = (at + 1) & mask;
    return &s->slots[at];
}

static inline draft *draft_of(const stretch *s, const ft_transfer *t) {
    uint32_t *recent = &s->recent[t->flow % RECENT_FLOWS];
    if (s->slots[*recent].key != key_of(t->src, t->dst))
        *recent = (uint32_t)(slot_for(s, key_of(t->src, t->dst)) - s->slots);
    return &s->slots[*recent];
}

static void grow(stretch *s, ft_arena *arena) {
    const stretch old = *s;
    s->slots = FT_NEW(arena, draft, s->capacity *= 2);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].key) *slot_for(s, old.slots[i].key) = old.slots[i];
}

static void count_stretch(void *context, size_t index, const ft_worker *worker) {
    stretch *shared = &((dealer *)context)->stretches.at[index], s = *shared;
    s.slots = FT_NEW(worker->scratch, draft, s.capacity = FIRST_SLOTS);
    s.recent = FT_NEW(worker->arena, uint32_t, RECENT_FLOWS);
    for (const ft_transfer *t = s.first; t < s.end; t++) {
        draft *link = draft_of(&s, t);
        __builtin_prefetch((const char *)t + TRACE_AHEAD_BYTES);
        link->count[kind_of(t)]++;
        if (link->key) continue;
        link->key = key_of(t->src, t->dst);
        if (2 * ++s.count > s.capacity) grow(&s, worker->scratch);
    }
    s.slots = FT_COPY(worker->arena, s.slots, s.capacity);
    *shared = s;
}

static ft_links list_links(const dealer *d, ft_arena *arena, ft_arena *scratch) {
    size_t most = 0;
    FT_EACH (s, d->stretches) most += s->count;
    FT_LIST(uint64_t) pairs = {FT_NEW(scratch, uint64_t, most), 0};
    FT_EACH (s, d->stretches)
        for (const draft *link = s->slots; link < s->slots + s->capacity; link++)
            if (link->count[DATA] || link->count[CONTROL]) pairs.at[pairs.count++] = link->key - 1;
    ft_links links = {.count = ft_drop_repeats(pairs.at, pairs.count)};
    links.at = FT_NEW(arena, ft_link, links.count);
    for (size_t i = 0; i < links.count; i++) {
        ft_link *link = &links.at[i];
        *link = (ft_link){.src = (uint32_t)(pairs.at[i] >> 32), .dst = (uint32_t)pairs.at[i]};
        FT_EACH (s, d->stretches) {
            const draft *part = slot_for(s, key_of(link->src, link->dst));
            link->data.count += part->count[DATA];
            link->control.count += part->count[CONTROL];
        }
    }
    return links;
}

/* Gives each link its room, and each stretch its share of that. */
static void lay_out(const dealer *d, ft_arena *arena) {
    const ft_link_transfers room = ft_links_lay_out(d->links, arena);
    /* All huge pages would be touched at once, before any of the trace is given back. */
    if (d->spend && room.count > MANY_TRANSFERS) ft_advise_pages(room.at, room.at + room.count, MADV_NOHUGEPAGE);
    FT_EACH (link, d->links) {
        ft_link_transfer *next[] = {link->data.at, link->control.at};
        FT_EACH (s, d->stretches) {
            draft *part = slot_for(s, key_of(link->src, link->dst));
            for (size_t k = DATA; k <= CONTROL && part->key; k++) {
                const size_t count = part->count[k];
                part->next[k] = next[k];
                next[k] += count;
            }
        }
    }
}

static void deal_stretch(void *context, size_t index, const ft_worker *worker) {
    (void)worker;
    const dealer d = *(const dealer *)context;
    const stretch s = d.stretches.at[index];
    ft_link_transfer unused;
    for (const ft_transfer *first = s.first, *t = first; first < s.end; first = t) {
        for (const ft_transfer *end = t + ft_min(SPENT_AT_ONCE, (size_t)(s.end - t)); t < end; t++) {
            draft *link = draft_of(&s, t);
            const size_t k = kind_of(t);
            link->next[NOTHING] = &unused;
            __builtin_prefetch((const char *)link->next[k] + TRANSFERS_AHEAD_BYTES, 1);
            __builtin_prefetch((const char *)t + TRACE_AHEAD_BYTES);
            *link->next[k]++ = ft_link_transfer_of(t->start_ns, t->end_ns, bytes_of(t), d.origin_ns);
            link->samples += t->samples & -(uint32_t)(k == DATA);
            link->flags |= t->flags & -(unsigned)(k == DATA);
        }
        if (d.spend) ft_advise_pages(first, t, MADV_DONTNEED);
    }
}

static void sum_drafts(const dealer *d, ft_link *link) {
    FT_EACH (s, d->stretches) {
        const draft *part = slot_for(s, key_of(link->src, link->dst));
        link->samples += (double)part->samples;
        link->flags |= part->flags;
    }
}

static void finish_link(void *context, size_t index, const ft_worker *worker) {
    (void)worker;
    const dealer *d = context;
    sum_drafts(d, &d->links.at[index]);
    ft_link_finish(&d->links.at[index]);
}

ft_links ft_deal_transfers(const ft_trace *trace, bool spend, const ft_worker *worker) {
    ft_arena *scratch = worker->scratch;
    const void *mark = scratch->last;
    const ft_transfer *all = ft_trace_transfers(trace);
    const size_t count = ft_trace_count(trace),
                 parts = ft_min(ft_min(worker->threads, MAX_STRETCHES), (count + SPENT_AT_ONCE - 1) / SPENT_AT_ONCE);
    dealer d = {.origin_ns = ft_trace_totals(trace)->start_ns, .spend = spend};
    for (size_t i = 0; i < parts; i++)
        FT_PUSH(scratch, d.stretches,
                (stretch){.first = all + count * i / parts, .end = all + count * (i + 1) / parts});

    const ft_worker drafter = {scratch, worker->arena, worker->threads}; /* the drafts are not kept */
    ft_share_out(&drafter, count_stretch, &d, parts, count);
    d.links = list_links(&d, worker->arena, scratch);
    lay_out(&d, worker->arena);
    ft_share_out(worker, deal_stretch, &d, parts, count);
    ft_share_out(worker, finish_link, &d, d.links.count, count);
    ft_arena_release(scratch, mark);
    return d.links;
}
