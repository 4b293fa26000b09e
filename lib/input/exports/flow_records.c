/* Turns the rows of flow exports and of packet lists into transfers. */
#include "input/exports/readers.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/units.h"
#include "trace/fold.h"

#include <stdlib.h>

/* The usual Ethernet, IP and TCP headers. Those of RoCEv2 take 58 to 74 bytes. */
enum { HEADER_BYTES = 66 };

static ft_status close_run(ft_exports *e, ft_host_pair *pair, bool is_control, ft_error *err) {
    const ft_flow_record run = pair->runs[is_control];
    pair->runs[is_control].bytes = 0;
    return ft_counters_add_transfer(e->counters, pair->flow, run.start_ns, run.end_ns, run.bytes,
                                    FT_TRANSFER_COUNTER | (is_control ? FT_TRANSFER_CONTROL : 0), err);
}

/* Packets join into runs as those of a capture do. The list shows neither headers nor retransmissions, so their bytes
 * are as inexact as a counter's. */
ft_status ft_add_packet(ft_exports *e, uint32_t pair, int64_t time_ns, uint64_t frame_bytes, ft_error *err) {
    const bool is_control = frame_bytes <= HEADER_BYTES + FT_TINY_BYTES;
    ft_flow_record *run = &e->pairs[pair].runs[is_control];
    if (time_ns < run->end_ns || !ft_bounds_allow(FT_FINEST_BOUNDS, run->start_ns, run->end_ns, time_ns, time_ns) ||
        run->bytes > FT_MAX_ROW_BYTES)
        FT_TRY(close_run(e, &e->pairs[pair], is_control, err));
    if (run->bytes == 0) run->start_ns = time_ns;
    run->end_ns = time_ns;
    run->bytes += frame_bytes;
    return FT_OK;
}

ft_status ft_add_flow_record(ft_exports *e, ft_flow_record record, ft_error *err) {
    if (record.bytes == 0) return FT_OK;
    if (!FT_RESERVE(e->records, e->record_capacity, e->record_count + 1)) return ft_out_of_memory(err);
    e->records[e->record_count++] = record;
    const int64_t fraction_ns = record.start_ns % FT_NS_PER_S;
    ft_host_pair *pair = &e->pairs[record.pair];
    if (!pair->record_count++) pair->first_fraction_ns = fraction_ns;
    pair->has_fractions |= fraction_ns != pair->first_fraction_ns;
    int64_t *longest_ns = &pair->longest_record_ns;
    if (record.end_ns - record.start_ns > *longest_ns) *longest_ns = record.end_ns - record.start_ns;
    return FT_OK;
}

static int by_pair_and_start(const void *left, const void *right) {
    const ft_flow_record *a = left, *b = right;
    if (a->pair != b->pair) return a->pair < b->pair ? -1 : 1;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

/* An exporter cuts a long flow into records on a timer, and that rhythm must not pass for training steps. A record can
 * hide any pause that is shorter than itself. So a pair's records are joined unless the gap between them is longer than
 * the longest of them, and than the second or millisecond to which the times were rounded. */
static ft_status join_records(ft_exports *e, ft_error *err) {
    qsort(e->records, e->record_count, sizeof *e->records, by_pair_and_start);
    ft_flow_record heaviest = {0};
    for (const ft_flow_record *r = e->records, *end = r + e->record_count; r < end;) {
        ft_flow_record joined = *r;
        const ft_host_pair *pair = &e->pairs[r->pair];
        const int64_t rounding_ns = pair->has_fractions ? FT_NS_PER_MS : FT_NS_PER_S;
        while (++r < end && r->pair == joined.pair && joined.bytes <= FT_MAX_ROW_BYTES &&
               r->start_ns - joined.end_ns <= pair->longest_record_ns + rounding_ns) {
            if (r->end_ns > joined.end_ns) joined.end_ns = r->end_ns;
            joined.bytes += r->bytes;
        }
        if (joined.bytes > heaviest.bytes) heaviest = joined;
        FT_TRY(ft_counters_add_transfer(e->counters, pair->flow, joined.start_ns, joined.end_ns, joined.bytes,
                                        FT_TRANSFER_DECLARED, err));
    }
    ft_remark(e->notes,
              "flow records of up to %s are too coarse for steps with shorter pauses; to see those, read port "
              "counters or a capture",
              ft_show_seconds(ft_seconds_of(e->pairs[heaviest.pair].longest_record_ns)).text);
    return FT_OK;
}

ft_status ft_finish_records(ft_exports *e, ft_error *err) {
    for (size_t i = 0; i < e->pairs_by_name.count; i++) {
        FT_TRY(close_run(e, &e->pairs[i], false, err));
        FT_TRY(close_run(e, &e->pairs[i], true, err));
    }
    return e->record_count ? join_records(e, err) : FT_OK;
}
