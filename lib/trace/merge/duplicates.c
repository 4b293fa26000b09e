/* Acknowledgements, datagrams and some encrypted packets have no sequence numbers by which to find copies. So two parts
 * are compared as wholes, by their packet digests: either they hold the same packets, or each holds a different share
 * of the flows' packets. */
#include "trace/merge/tap_flow.h"

#include "trace/join.h"

struct ft_match_count {
    uint64_t matches,
        expected; /* digests that both parts have, and that both would have if they held the same packets */
};

static int by_hash(const void *left, const void *right) {
    const ft_part_digest *a = left, *b = right;
    if (a->hash != b->hash) return a->hash < b->hash ? -1 : 1;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static uint64_t count_matches(const ft_tap_flow *a, const ft_tap_flow *b) {
    uint64_t matches = 0;
    for (size_t i = 0, k = 0; i < a->digests.count && k < b->digests.count;) {
        const ft_part_digest *x = &a->digests.at[i], *y = &b->digests.at[k];
        matches += x->hash == y->hash && llabs(x->time_ns - y->time_ns) <= FT_COPY_WINDOW_NS;
        ++*(by_hash(x, y) < 0 ? &i : &k);
    }
    return matches;
}

static uint64_t count_digests_during(const ft_tap_flow *tf, const ft_totals *span) {
    uint64_t count = 0;
    FT_EACH (digest, tf->digests) count += digest->time_ns >= span->start_ns && digest->time_ns <= span->end_ns;
    return count;
}

static uint64_t key_of(const ft_tap_flow *a, const ft_tap_flow *b) {
    return a < b ? ft_pair_key(a->part_number, b->part_number) : ft_pair_key(b->part_number, a->part_number);
}

/* Whether `b`, which comes after `a` in the list, starts before `a` ends. If it does not, no later one does. */
static bool may_overlap(ft_tap_flows all, const ft_tap_flow *a, const ft_tap_flow *b) {
    return b < all.at + all.count && ft_span_of(b)->start_ns < ft_span_of(a)->end_ns;
}

void ft_compare_digests(ft_part_matches *matches, ft_tap_flows all, ft_arena *arena) {
    FT_EACH (tf, all)
        if (tf->digests.count) qsort(tf->digests.at, tf->digests.count, sizeof *tf->digests.at, by_hash);
    FT_EACH (a, all) {
        for (const ft_tap_flow *b = a + 1; a->digests.count && may_overlap(all, a, b); b++) {
            if (b->digests.count == 0) continue;
            const uint32_t pair = ft_map_intern(&matches->by_parts, key_of(a, b), (uint32_t)matches->pairs.count);
            ft_arena_require(arena, pair == FT_NONE ? NULL : matches);
            if (pair == matches->pairs.count) FT_PUSH(arena, matches->pairs, (struct ft_match_count){0});
            const uint64_t of_a = count_digests_during(a, ft_span_of(b)), of_b = count_digests_during(b, ft_span_of(a));
            matches->pairs.at[pair].matches += count_matches(a, b);
            matches->pairs.at[pair].expected += of_a < of_b ? of_a : of_b;
        }
    }
}

/* How close in time two transfers of these parts must be to count as copies; 0 if the parts hold no copies. With too
 * few digests to tell, transfers must be very close, and the parts must overlap by more than one tap's rotated files
 * can. */
static int64_t copy_window_ns(const ft_part_matches *matches, const ft_tap_flow *a, const ft_tap_flow *b) {
    enum { ENOUGH_DIGESTS = 8, DISORDER_NS = 50000000 };
    static const int64_t BETWEEN_SAMPLES_NS = 60000000000;
    const uint32_t pair = ft_map_get(&matches->by_parts, key_of(a, b));
    const struct ft_match_count found = pair == FT_NONE ? (struct ft_match_count){0} : matches->pairs.at[pair];
    if (found.matches) return FT_COPY_WINDOW_NS;
    if (found.expected >= ENOUGH_DIGESTS || ft_span_of(a)->end_ns - ft_span_of(b)->start_ns <= DISORDER_NS) return 0;
    return a->sampled || b->sampled ? BETWEEN_SAMPLES_NS : FT_TRANSFER_GAP_NS;
}

static void drop_what_was_seen(ft_tap_flow *lesser, const ft_tap_flow *greater, int64_t window_ns) {
    const ft_totals *span = ft_span_of(greater);
    const int64_t slack_ns = lesser->sampled ? window_ns : FT_TRANSFER_GAP_NS;
    FT_EACH (row, lesser->rows) {
        ft_transfer *t = *row;
        const int64_t middle_ns = t->start_ns + (t->end_ns - t->start_ns) / 2;
        if (ft_is_dropped(t) || ft_has_range(t)) continue;
        if (span->start_ns - middle_ns > slack_ns || middle_ns - span->end_ns > slack_ns) continue;
        if (ft_time_from(ft_nearest(greater->rows.at, greater->rows.count, middle_ns), middle_ns) > window_ns) continue;
        ft_count_add(&lesser->copies, t->packets, t->wire_bytes);
        t->flow = FT_NONE;
    }
}

void ft_drop_duplicates(const ft_part_matches *matches, ft_tap_flows all) {
    FT_EACH (a, all) {
        for (ft_tap_flow *b = a + 1; may_overlap(all, a, b); b++) {
            const int64_t window_ns = copy_window_ns(matches, a, b);
            if (window_ns) drop_what_was_seen(ft_outranks(a, b) ? b : a, ft_outranks(a, b) ? a : b, window_ns);
        }
    }
}
