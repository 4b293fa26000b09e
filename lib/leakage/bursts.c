/* Features of packet sizes, and of bursts and the gaps between them.
 *
 * What counts as a burst depends on the gap that ends one. The scales follow the longest gap in the window, so they
 * suit a step of a millisecond as well as one of a minute. */
#include "leakage/observe.h"

#include "base/clock.h"
#include "base/stats.h"

/* Values with weights. The `index` of a value is that of its weight. */
typedef struct {
    FT_LIST(ft_ranked) values;
    FT_LIST(double) weights;
    double total, largest;
} weighted_sample;

static void count_in(weighted_sample *t, double value, double weight, ft_arena *scratch) {
    FT_PUSH(scratch, t->values, (ft_ranked){value, (uint32_t)t->weights.count});
    FT_PUSH(scratch, t->weights, weight);
    t->total += weight;
    t->largest = fmax(t->largest, value);
}

static double median_of(weighted_sample *t) {
    ft_rank(t->values.at, t->values.count);
    double passed = 0;
    FT_EACH (value, t->values)
        if ((passed += t->weights.at[value->index]) >= t->total / 2) return value->key;
    return NAN;
}

static double commonest_of(weighted_sample *t) {
    ft_rank(t->values.at, t->values.count);
    double best = NAN, best_weight = 0, weight = 0;
    FT_EACH (value, t->values) {
        weight = (value > t->values.at && value[-1].key == value->key ? weight : 0) + t->weights.at[value->index];
        if (weight > best_weight) best = value->key, best_weight = weight;
    }
    return best;
}

/* A message ends in a packet that is not full, whose size is the message's modulo the MTU. */
static void extract_sizes(ft_seen_links links, double *row, ft_arena *scratch) {
    double bytes = 0, packets = 0, full = 0, largest = 0;
    FT_EACH (link, links)
        FT_EACH (t, link->data) largest = fmax(largest, (*t)->largest_packet);
    weighted_sample odd = {0};
    FT_EACH (link, links)
        FT_EACH (each, link->data) {
            const ft_transfer *t = *each;
            bytes += (double)t->wire_bytes;
            packets += t->packets;
            full += t->largest_packet == largest ? t->full_packets : 0;
            if (t->packets && t->smallest_packet < largest) count_in(&odd, t->smallest_packet, 1, scratch);
        }
    row[FT_F_MEAN_PACKET] = log(bytes / packets);
    row[FT_F_LARGEST_PACKET] = log(largest);
    row[FT_F_FULL_SHARE] = full / packets;
    row[FT_F_ODD_PACKET] = log(commonest_of(&odd));
    row[FT_F_ODD_PACKET_MEDIAN] = log(median_of(&odd));
}

typedef struct {
    weighted_sample bytes, durations; /* weighted by bytes */
    weighted_sample gaps;             /* weighted by time */
    double spanned_s;
} bursts;

/* The gap before `next`, where the earlier transfers end at `end_ns` with `last`. A gap that the spacing of packets
 * explains counts as 0, because the wire does not show where one transfer of a paced stream ends. */
static double gap_s_before(const ft_transfer *next, const ft_transfer *last, int64_t end_ns) {
    const double spacing_ns = last->packets > 1 ? (double)(last->end_ns - last->start_ns) / (last->packets - 1) : 0;
    const double gap_ns = (double)(next->start_ns - end_ns);
    return gap_ns > 2 * spacing_ns ? 1e-9 * gap_ns : 0;
}

static void add_bursts(const ft_seen_link *link, double longest_within_s, bursts *b, ft_arena *scratch) {
    const ft_transfer **t = link->data.at, **end = t + link->data.count;
    int64_t end_ns = 0;
    while (t < end) {
        const int64_t start_ns = (*t)->start_ns;
        double bytes = 0, gap_s;
        do {
            bytes += (double)(*t)->wire_bytes;
            if ((*t)->end_ns > end_ns) end_ns = (*t)->end_ns;
            t++;
            gap_s = t < end ? gap_s_before(t[0], t[-1], end_ns) : 0;
        } while (t < end && gap_s <= longest_within_s);
        count_in(&b->bytes, bytes, bytes, scratch);
        count_in(&b->durations, ft_seconds_of(end_ns - start_ns), bytes, scratch);
        if (gap_s > 0) count_in(&b->gaps, gap_s, gap_s, scratch);
    }
    b->spanned_s += ft_seconds_of(end_ns - link->data.at[0]->start_ns);
}

/* The median of the links' longest gaps, weighted by bytes so that a quiet side link does not set the scale. */
static double longest_gap_s(ft_seen_links links, ft_arena *scratch) {
    weighted_sample longest = {0};
    FT_EACH (link, links) {
        const ft_transfer **t = link->data.at;
        int64_t end_ns = 0;
        double gap_s = 0;
        for (size_t i = 1; i < link->data.count; i++) {
            if (t[i - 1]->end_ns > end_ns) end_ns = t[i - 1]->end_ns;
            gap_s = fmax(gap_s, gap_s_before(t[i], t[i - 1], end_ns));
        }
        count_in(&longest, gap_s, link->bytes, scratch);
    }
    return median_of(&longest);
}

void ft_extract_bursts(ft_seen_links links, double *row, ft_arena *scratch) {
    static const double SHARE_OF_LONGEST[FT_SCALES] = {1.0 / 2, 1.0 / 5, 1.0 / 16, 1.0 / 64};
    extract_sizes(links, row, scratch);
    const double longest_s = longest_gap_s(links, scratch);
    row[FT_F_LONGEST_GAP] = log(longest_s);
    for (size_t scale = 0; scale < FT_SCALES; scale++) {
        bursts b = {0};
        FT_EACH (link, links) add_bursts(link, SHARE_OF_LONGEST[scale] * longest_s, &b, scratch);
        row[FT_F_GAP + scale] = log(median_of(&b.gaps));
        row[FT_F_IDLE + scale] = b.gaps.total / b.spanned_s;
        row[FT_F_BURST + scale] = log(median_of(&b.bytes));
        row[FT_F_LARGEST_BURST + scale] = log(b.bytes.largest);
        row[FT_F_COMMONEST_BURST + scale] = log(commonest_of(&b.bytes));
        row[FT_F_BURST_TIME + scale] = log(median_of(&b.durations));
    }
}
