/* Deals a trace's transfers out to their links. */
#include "cadence/fabric.h"

#include "base/random.h"
#include "base/sort.h"
#include "base/stats.h"

#include <sys/mman.h>
#include <unistd.h>

enum { FIRST_SLOTS = 64, RECENT_FLOWS = 1 << 14, MOST_STRETCHES = 8, SPENT_AT_ONCE = 1 << 16, MANY_PULSES = 1 << 22 };

enum { TRACE_AHEAD_BYTES = 2048, PULSES_AHEAD_BYTES = 128 }; /* for prefetching */

typedef enum { DATA, TICK, NOTHING, KINDS } kind;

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
        ft_pulse *next[KINDS];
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
    uint64_t origin_ns;
    bool spend;
    ft_link *links;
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

static bool is_less(uint64_t a, uint64_t b) { return a < b; }
FT_DEFINE_SORT(sort_keys, uint64_t, is_less)

/* Sorts them, and returns how many are left. */
static size_t drop_repeats(uint64_t *keys, size_t count) {
    size_t kept = 0;
    sort_keys(keys, count);
    for (size_t i = 0; i < count; i++)
        if (!kept || keys[i] != keys[kept - 1]) keys[kept++] = keys[i];
    return kept;
}

static void list_links(ft_fabric *fabric, const dealer *d, ft_arena *arena, ft_arena *scratch) {
    size_t most = 0;
    FT_EACH (s, d->stretches) most += s->count;
    FT_LIST(uint64_t) pairs = {FT_NEW(scratch, uint64_t, most), 0};
    FT_EACH (s, d->stretches)
        for (const draft *link = s->slots; link < s->slots + s->capacity; link++)
            if (link->count[DATA] || link->count[TICK]) pairs.at[pairs.count++] = link->key - 1;
    fabric->links.count = drop_repeats(pairs.at, pairs.count);
    fabric->links.at = FT_NEW(arena, ft_link, fabric->links.count);
    for (size_t i = 0; i < fabric->links.count; i++) {
        ft_link *link = &fabric->links.at[i];
        *link = (ft_link){.src = (uint32_t)(pairs.at[i] >> 32), .dst = (uint32_t)pairs.at[i]};
        FT_EACH (s, d->stretches) {
            const draft *part = slot_for(s, key_of(link->src, link->dst));
            link->data.count += part->count[DATA];
            link->ticks.count += part->count[TICK];
        }
    }
}

static void advise(const void *first, const void *end, int advice) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)first % page;
    const size_t bytes = (size_t)((const char *)end - (const char *)first);
    if (bytes > skipped) (void)madvise((char *)first + skipped, (bytes - skipped) / page * page, advice);
}

/* Gives each link its room, and each stretch its share of that. */
static void lay_out(const ft_fabric *fabric, const dealer *d, ft_arena *arena) {
    size_t data = 0, ticks = 0;
    FT_EACH (link, fabric->links) data += link->data.count, ticks += link->ticks.count;
    ft_pulse *room = FT_ROOM(arena, ft_pulse, data + ticks);
    double *sums = FT_ROOM(arena, double, data + fabric->links.count);
    /* All huge pages would be touched at once, before any of the trace is given back. */
    if (d->spend && data + ticks > MANY_PULSES) advise(room, room + data + ticks, MADV_NOHUGEPAGE);
    FT_EACH (link, fabric->links) {
        ft_pulse *next[] = {link->data.at = room, link->ticks.at = room + link->data.count};
        link->before = sums;
        room += link->data.count + link->ticks.count;
        sums += link->data.count + 1;
        FT_EACH (s, d->stretches) {
            draft *part = slot_for(s, key_of(link->src, link->dst));
            for (size_t k = DATA; k <= TICK && part->key; k++) {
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
    ft_pulse unused;
    for (const ft_transfer *first = s.first, *t = first; first < s.end; first = t) {
        for (const ft_transfer *end = t + ft_min(SPENT_AT_ONCE, (size_t)(s.end - t)); t < end; t++) {
            draft *link = draft_of(&s, t);
            const size_t k = kind_of(t);
            link->next[NOTHING] = &unused;
            __builtin_prefetch((const char *)link->next[k] + PULSES_AHEAD_BYTES, 1);
            __builtin_prefetch((const char *)t + TRACE_AHEAD_BYTES);
            *link->next[k]++ = (ft_pulse){(double)((uint64_t)t->start_ns - d.origin_ns) / 1e9,
                                          (double)((uint64_t)t->end_ns - d.origin_ns) / 1e9, (double)bytes_of(t)};
            link->samples += t->samples & -(uint32_t)(k == DATA);
            link->flags |= t->flags & -(unsigned)(k == DATA);
        }
        if (d.spend) advise(first, t, MADV_DONTNEED);
    }
}

/* A counter says how much moved in an interval, not when. Taking the bytes to have moved at the link's peak rate turns
 * a half-full interval into a pulse and a pause, so that counters go through the same analysis as packets. */
static void sharpen_counters(ft_link *link) {
    double peak = 0, total_s = 0;
    FT_EACH (p, link->data) {
        if (p->end_s > p->start_s) peak = fmax(peak, p->bytes / (p->end_s - p->start_s));
        total_s += p->end_s - p->start_s;
    }
    if (peak == 0) return;
    link->resolution_s = total_s / (double)link->data.count;
    FT_EACH (p, link->data) p->end_s = fmin(p->end_s, p->start_s + p->bytes / peak);
}

static void finish_link(void *context, size_t index, const ft_worker *worker) {
    (void)worker;
    const dealer *d = context;
    ft_link *link = &d->links[index];
    FT_EACH (s, d->stretches) {
        const draft *part = slot_for(s, key_of(link->src, link->dst));
        link->samples += (double)part->samples;
        link->flags |= part->flags;
    }
    double bytes = link->before[0] = 0;
    for (size_t i = 0; i < link->data.count; i++) link->before[i + 1] = bytes += link->data.at[i].bytes;
    link->bytes = bytes;
    if (link->flags & FT_TRANSFER_COUNTER) sharpen_counters(link);
}

static uint32_t place_of(const ft_fabric *fabric, uint32_t host) {
    if (host < fabric->host_count && fabric->hosts[host] == host) return host; /* as it always is in a whole fabric */
    return ft_find_number(fabric->hosts, fabric->host_count, host);
}

ft_view ft_fabric_out(const ft_fabric *fabric, uint32_t host) {
    const uint32_t place = place_of(fabric, host);
    return place == FT_NONE ? (ft_view){0} : fabric->out[place];
}

static int by_receiver(const void *key, const void *element) {
    uint32_t wanted = *(const uint32_t *)key, dst = (*(const ft_link *const *)element)->dst;
    return (wanted > dst) - (wanted < dst);
}

static void index_links(ft_fabric *fabric, ft_arena *arena) {
    fabric->out = FT_NEW(arena, ft_view, fabric->host_count);
    fabric->in = FT_NEW(arena, ft_view, fabric->host_count);
    FT_EACH (link, fabric->links) {
        link->src_place = place_of(fabric, link->src);
        link->dst_place = place_of(fabric, link->dst);
        FT_PUSH(arena, fabric->out[link->src_place], link);
        FT_PUSH(arena, fabric->in[link->dst_place], link);
    }
    FT_EACH (link, fabric->links) {
        const ft_view back = fabric->out[link->dst_place];
        const ft_link **found =
            back.count ? bsearch(&link->src, back.at, back.count, sizeof(ft_link *), by_receiver) : NULL;
        link->reverse = found ? *found : NULL;
    }
}

ft_fabric ft_fabric_of(const ft_trace *trace, bool spend, const ft_worker *worker) {
    ft_arena *scratch = worker->scratch;
    const void *mark = scratch->last;
    ft_fabric fabric = {.host_count = ft_trace_host_count(trace)};
    fabric.hosts = FT_NEW(worker->arena, uint32_t, fabric.host_count);
    for (uint32_t host = 0; host < fabric.host_count; host++) fabric.hosts[host] = host;

    const ft_transfer *all = ft_trace_transfers(trace);
    const size_t count = ft_trace_count(trace),
                 parts = ft_min(ft_min(worker->threads, MOST_STRETCHES), (count + SPENT_AT_ONCE - 1) / SPENT_AT_ONCE);
    dealer d = {.origin_ns = (uint64_t)ft_trace_totals(trace)->start_ns, .spend = spend};
    for (size_t i = 0; i < parts; i++)
        FT_PUSH(scratch, d.stretches,
                (stretch){.first = all + count * i / parts, .end = all + count * (i + 1) / parts});

    const ft_worker drafter = {scratch, worker->arena, worker->threads}; /* the drafts are not kept */
    ft_share_out(&drafter, count_stretch, &d, parts, count);
    list_links(&fabric, &d, worker->arena, scratch);
    lay_out(&fabric, &d, worker->arena);
    ft_share_out(worker, deal_stretch, &d, parts, count);
    d.links = fabric.links.at;
    ft_share_out(worker, finish_link, &d, fabric.links.count, count);
    ft_arena_release(scratch, mark);
    index_links(&fabric, worker->arena);
    return fabric;
}

static void list_ends(ft_fabric *part, ft_arena *arena) {
    uint64_t *ends = FT_NEW(arena, uint64_t, 2 * part->links.count), *next = ends;
    FT_EACH (link, part->links) *next++ = link->src, *next++ = link->dst;
    part->host_count = (uint32_t)drop_repeats(ends, 2 * part->links.count);
    part->hosts = FT_NEW(arena, uint32_t, part->host_count);
    for (size_t i = 0; i < part->host_count; i++) part->hosts[i] = (uint32_t)ends[i];
}

const ft_fabric *ft_fabric_part(const ft_fabric *fabric, const uint32_t *hosts, size_t host_count, double from_s,
                                double to_s, ft_arena *arena) {
    ft_fabric *part = FT_NEW(arena, ft_fabric, 1);
    for (size_t i = 0; i < host_count; i++) {
        const ft_view out = ft_fabric_out(fabric, hosts[i]);
        FT_EACH (whole, out) {
            ft_link link = **whole;
            link.data = ft_pulses_between(link.data, from_s, to_s);
            link.ticks = ft_pulses_between(link.ticks, from_s, to_s);
            link.before += link.data.at - (*whole)->data.at;
            link.bytes = link.before[link.data.count] - link.before[0];
            if (link.samples > 0) link.samples *= link.bytes / (*whole)->bytes;
            if (link.data.count || link.ticks.count) FT_PUSH(arena, part->links, link);
        }
    }
    list_ends(part, arena);
    index_links(part, arena);
    return part;
}
