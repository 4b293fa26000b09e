/* Groups a trace's rows by link, as a counting sort does. Each thread takes a slice of the rows. It first counts the
 * slice's rows for each link, and then copies them to the places that the counts have reserved. */
#include "analysis/links/build.h"

#include "base/clock.h"
#include "base/hints.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/stats.h"
#include "trace/trace.h"

#include <sys/mman.h>

enum { FIRST_SLOTS = 64, CACHED_FLOWS = 1 << 14, MAX_SLICES = 8, CHUNK_ROWS = 1 << 16, MANY_TRANSFERS = 1 << 22 };

enum { ROWS_AHEAD_BYTES = 2048, TRANSFERS_AHEAD_BYTES = 128 }; /* for prefetching */

typedef enum { DATA, CONTROL, IGNORED, KINDS } kind;

/* A compact trace has no padded rows, no rows without payload, and none inside one host. */
FT_INLINE uint64_t bytes_of(const ft_transfer *t, bool compact) {
    return !compact && t->flags & FT_TRANSFER_PADDED ? t->wire_bytes : t->payload_bytes;
}

/* Without a branch, since data and bare acknowledgements come in no order that a processor could predict. */
FT_INLINE size_t kind_of(const ft_transfer *t, bool compact) {
    const size_t control = (t->flags & FT_TRANSFER_CONTROL) != 0;
    const size_t ignored = compact ? 0 : (t->src == t->dst) | (bytes_of(t, compact) == 0);
    return ignored * IGNORED + (control & ~ignored);
}

/* One slice's share of one link. */
typedef struct {
    uint64_t key; /* 0 in an empty slot */
    union {
        size_t count[KINDS];           /* while counting */
        ft_link_transfer *next[KINDS]; /* while copying */
    };
    uint64_t samples;
    unsigned flags;
} bucket;

static uint64_t key_of(uint32_t src, uint32_t dst) { return ft_pair_key(src, dst) + 1; }

/* A slice has its own hash table in the arena, because an ft_map would leak if the arena ran out of memory. */
typedef struct {
    size_t first, end; /* rows */
    bucket *slots;
    size_t capacity, count;
    uint32_t *cache; /* by flow, the slot that the flow had last; in a compact trace, the slot of every link */
} slice;

typedef struct {
    const ft_trace *trace;
    FT_LIST(slice) slices;
    bool consume;
    ft_links links;
    uint64_t stage_key; /* of the last link in the stage that is being copied */
} builder;

static bucket *slot_for(const slice *s, uint64_t key) {
    size_t at = (ft_mix(key) >> 32) * s->capacity >> 32;
    while (s->slots[at].key != key && s->slots[at].key) at = at + 1 < s->capacity ? at + 1 : 0;
    return &s->slots[at];
}

FT_INLINE bucket *bucket_of(const slice *s, const ft_transfer *t, bool compact) {
    if (compact) return &s->slots[s->cache[t->flow]];
    uint32_t *cached = &s->cache[t->flow % CACHED_FLOWS];
    if (FT_RARELY(s->slots[*cached].key != key_of(t->src, t->dst)))
        *cached = (uint32_t)(slot_for(s, key_of(t->src, t->dst)) - s->slots);
    return &s->slots[*cached];
}

/* Gives an empty slot its key. That may move all the slots. */
static void occupy(slice *s, bucket *slot, uint64_t key, ft_arena *arena) {
    slot->key = key;
    if (2 * ++s->count <= s->capacity) return;
    const slice old = *s;
    s->slots = FT_NEW(arena, bucket, s->capacity *= 2);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].key) *slot_for(s, old.slots[i].key) = old.slots[i];
}

/* A compact trace lists its links, so each can be given its slot before any row is read. */
static void add_known_links(slice *s, const ft_trace *trace, ft_arena *arena) {
    s->count = trace->links_by_hosts.count;
    s->capacity = FIRST_SLOTS + s->count + s->count / 4;
    s->slots = FT_NEW(arena, bucket, s->capacity);
    for (size_t i = 0; i < s->count; i++) {
        const uint64_t key = key_of(trace->links[i].src, trace->links[i].dst);
        bucket *slot = slot_for(s, key);
        slot->key = key;
        slot->samples = s->first == 0 ? trace->links[i].samples : 0;
        s->cache[i] = (uint32_t)(slot - s->slots);
    }
}

static const char *address_of(const ft_trace *trace, size_t row) {
    return (const char *)trace->transfers + row * ft_row_bytes(trace);
}

/* The loops below read a local copy of the trace's fields, which can stay in registers. They are compiled once for each
 * kind of row. */
FT_INLINE ft_trace rows_of(const builder *b, bool compact) {
    return (ft_trace){.transfers = b->trace->transfers, .compact = compact, .links = b->trace->links};
}

FT_INLINE void count_rows(const ft_trace rows, slice *s, ft_arena *scratch) {
    for (size_t i = s->first; i < s->end; i++) {
        const ft_transfer t = ft_trace_row(&rows, i);
        bucket *link = bucket_of(s, &t, rows.compact);
        __builtin_prefetch(address_of(&rows, i) + ROWS_AHEAD_BYTES);
        link->count[kind_of(&t, rows.compact)]++;
        if (!rows.compact && !link->key) occupy(s, link, key_of(t.src, t.dst), scratch);
    }
}

static void count_slice(void *context, size_t index, const ft_worker *worker) {
    builder *b = context;
    slice s = b->slices.at[index];
    s.cache = FT_NEW(worker->arena, uint32_t, ft_max(CACHED_FLOWS, b->trace->links_by_hosts.count));
    if (b->trace->compact) {
        add_known_links(&s, b->trace, worker->arena);
        count_rows(rows_of(b, true), &s, worker->scratch);
    } else {
        s.slots = FT_NEW(worker->scratch, bucket, s.capacity = FIRST_SLOTS);
        count_rows(rows_of(b, false), &s, worker->scratch);
        s.slots = FT_COPY(worker->arena, s.slots, s.capacity);
    }
    b->slices.at[index] = s;
}

static ft_links list_links(const builder *b, ft_arena *arena, ft_arena *scratch) {
    size_t most = 0;
    FT_EACH (s, b->slices) most += s->count;
    FT_LIST(uint64_t) pairs = {FT_NEW(scratch, uint64_t, most), 0};
    FT_EACH (s, b->slices)
        for (const bucket *link = s->slots; link < s->slots + s->capacity; link++)
            if (link->count[DATA] || link->count[CONTROL]) pairs.at[pairs.count++] = link->key - 1;
    ft_links links = {.count = ft_drop_repeats(pairs.at, pairs.count)};
    links.at = FT_NEW(arena, ft_link, links.count);
    for (size_t i = 0; i < links.count; i++) {
        ft_link *link = &links.at[i];
        *link = (ft_link){.src = (uint32_t)(pairs.at[i] >> 32), .dst = (uint32_t)pairs.at[i]};
        FT_EACH (s, b->slices) {
            const bucket *part = slot_for(s, key_of(link->src, link->dst));
            link->data.count += part->count[DATA];
            link->control.count += part->count[CONTROL];
        }
    }
    return links;
}

/* Gives each link its arrays, and each slice its place in them. */
static void allocate(const builder *b, ft_arena *arena) {
    size_t all = 0;
    FT_EACH (link, b->links) all += link->data.count + link->control.count;
    ft_link_transfer *room = FT_ROOM(arena, ft_link_transfer, all);
    /* With huge pages all of this would be touched at once, before any of the trace's memory is given back. A compact
     * trace is either small enough to afford that, or copied in stages. */
    if (b->consume && !b->trace->compact && all > MANY_TRANSFERS) ft_advise_pages(room, room + all, MADV_NOHUGEPAGE);
    FT_EACH (link, b->links) {
        ft_link_transfer *next[] = {link->data.at = room, link->control.at = room + link->data.count};
        room += link->data.count + link->control.count;
        FT_EACH (s, b->slices) {
            bucket *part = slot_for(s, key_of(link->src, link->dst));
            for (size_t k = DATA; k <= CONTROL && part->key; k++) {
                const size_t count = part->count[k];
                part->next[k] = next[k];
                next[k] += count;
            }
        }
    }
}

FT_INLINE void copy_rows(const ft_trace rows, const slice s, int64_t origin_ns) {
    ft_link_transfer unused;
    for (size_t i = s.first; i < s.end; i++) {
        const ft_transfer t = ft_trace_row(&rows, i);
        bucket *link = bucket_of(&s, &t, rows.compact);
        const size_t k = kind_of(&t, rows.compact);
        if (!rows.compact) link->next[IGNORED] = &unused;
        __builtin_prefetch((const char *)link->next[k] + TRANSFERS_AHEAD_BYTES, 1);
        __builtin_prefetch(address_of(&rows, i) + ROWS_AHEAD_BYTES);
        *link->next[k]++ = (ft_link_transfer){ft_seconds_of(t.start_ns - origin_ns),
                                              ft_seconds_of(t.end_ns - origin_ns), (double)bytes_of(&t, rows.compact)};
        if (FT_RARELY((t.flags & ~(unsigned)FT_TRANSFER_CONTROL) | t.samples) && k == DATA) {
            link->samples += t.samples;
            link->flags |= t.flags;
        }
    }
}

static void copy_slice(void *context, size_t index, const ft_worker *worker) {
    (void)worker;
    const builder *b = context;
    const size_t end = b->slices.at[index].end;
    for (slice chunk = b->slices.at[index]; chunk.first < end; chunk.first = chunk.end) {
        chunk.end = ft_min(chunk.first + CHUNK_ROWS, end);
        if (b->trace->compact)
            copy_rows(rows_of(b, true), chunk, b->trace->totals.start_ns);
        else
            copy_rows(rows_of(b, false), chunk, b->trace->totals.start_ns);
        /* The last chunk includes the spare capacity, some of which was faulted in ahead of use. */
        const size_t last = chunk.end == b->trace->count ? b->trace->capacity : chunk.end;
        if (b->consume && !b->trace->compact)
            ft_advise_pages(address_of(b->trace, chunk.first), address_of(b->trace, last), MADV_DONTNEED);
    }
}

/* Copies the rows of the links up to `stage_key`, closes up the other rows, and gives back the memory behind them. */
static void copy_stage(void *context, size_t index, const ft_worker *worker) {
    const builder *b = context;
    slice *s = &b->slices.at[index], chunk = *s;
    ft_compact_row *rows = b->trace->compact_rows, *own = FT_ROOM(worker->scratch, ft_compact_row, CHUNK_ROWS);
    const ft_trace staged = {.compact_rows = own, .compact = true, .links = b->trace->links};
    size_t kept = s->first;
    for (size_t i = s->first; i < s->end;) {
        for (chunk.first = chunk.end = 0; i < s->end && chunk.end < CHUNK_ROWS; i++) {
            const ft_compact_link ends = staged.links[ft_link_of_row(&rows[i])];
            *(key_of(ends.src, ends.dst) <= b->stage_key ? &own[chunk.end++] : &rows[kept++]) = rows[i];
        }
        copy_rows(staged, chunk, b->trace->totals.start_ns);
    }
    ft_advise_pages(rows + kept, rows + s->end, MADV_DONTNEED);
    s->end = kept;
}

/* Rows come in order of time, so one pass would touch the arrays of all links while most rows are still held. A pass
 * for each sixth of the links keeps the peak near the size of the rows. */
static void copy_in_stages(builder *b, const ft_worker *worker) {
    enum { STAGES = 6 };
    size_t waiting = 0;
    FT_EACH (link, b->links) {
        waiting += link->data.count + link->control.count;
        if (waiting < b->trace->count / STAGES && link + 1 < b->links.at + b->links.count) continue;
        b->stage_key = key_of(link->src, link->dst);
        ft_share_out(worker, copy_stage, b, b->slices.count, waiting);
        waiting = 0;
    }
}

static bool is_worth_staging(const ft_trace *trace) {
    const uint64_t limit_bytes = trace->max_memory_bytes, bytes = trace->count * sizeof(ft_compact_row);
    return trace->count > MANY_TRANSFERS || (limit_bytes && FT_FIXED_MEMORY_BYTES + 3 * bytes > limit_bytes);
}

static void allocate_sums(ft_links links, ft_arena *arena) {
    size_t count = 0;
    FT_EACH (link, links) count += ft_sum_count(link->data.count);
    double *sums = FT_ROOM(arena, double, count);
    FT_EACH (link, links) {
        link->sums = sums;
        sums += ft_sum_count(link->data.count);
    }
}

static void finish_link(void *context, size_t index, const ft_worker *worker) {
    (void)worker;
    const builder *b = context;
    ft_link *link = &b->links.at[index];
    FT_EACH (s, b->slices) {
        const bucket *part = slot_for(s, key_of(link->src, link->dst));
        link->samples += (double)part->samples;
        link->flags |= part->flags;
    }
    ft_link_finish(link);
}

ft_links ft_build_links(const ft_trace *trace, ft_trace *consumed, const ft_worker *worker) {
    ft_arena *scratch = worker->scratch;
    const void *mark = scratch->last;
    /* Each slice has slots for all the known links, so its rows must far outnumber those. */
    const size_t count = trace->count, min_rows = ft_max(CHUNK_ROWS, 32 * trace->links_by_hosts.count),
                 slices = ft_min(ft_min(worker->threads, MAX_SLICES), (count + min_rows - 1) / min_rows);
    builder b = {trace, .consume = consumed != NULL};
    for (size_t i = 0; i < slices; i++)
        FT_PUSH(scratch, b.slices, (slice){.first = count * i / slices, .end = count * (i + 1) / slices});

    const ft_worker counter = {scratch, worker->arena, worker->threads}; /* the buckets go in the scratch arena */
    ft_share_out(&counter, count_slice, &b, slices, count);
    b.links = list_links(&b, worker->arena, scratch);
    allocate(&b, worker->arena);
    if (consumed && trace->compact && is_worth_staging(trace))
        copy_in_stages(&b, worker);
    else
        ft_share_out(worker, copy_slice, &b, slices, count);
    if (consumed && trace->compact) ft_trace_drop_rows(consumed);
    allocate_sums(b.links, worker->arena);
    ft_share_out(worker, finish_link, &b, b.links.count, count);
    ft_arena_release(scratch, mark);
    return b.links;
}
