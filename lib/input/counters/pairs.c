/* Turns the readings of counters between two hosts into transfers. Each transfer covers the polling interval that ends
 * at its reading. */
#include "input/counters/shared.h"

#include "base/array.h"

#include <inttypes.h>
#include <stdlib.h>

typedef FT_LIST(ft_pair_reading) readings;

/* The readings of the files that share a counter, by flow and time. They are all totals or all increments. */
typedef struct {
    ft_counters *counters;
    readings all;
    FT_LIST(readings) series;
    const char *name;
} table;

ft_status ft_counters_add_pair(ft_counters *c, ft_pair_reading reading, ft_error *err) {
    if (!FT_RESERVE(c->pair_readings, c->pair_reading_capacity, c->pair_reading_count + 1))
        return ft_out_of_memory(err);
    reading.file = (uint32_t)c->file_count - 1;
    c->pair_readings[c->pair_reading_count++] = reading;
    return FT_OK;
}

static int by_table_flow_and_time(const void *left, const void *right, void *table_of_flow) {
    const ft_pair_reading *a = left, *b = right;
    const uint32_t *table_of = table_of_flow, x = table_of[a->flow.id], y = table_of[b->flow.id];
    if (x != y) return x < y ? -1 : 1;
    if (a->flow.id != b->flow.id) return a->flow.id < b->flow.id ? -1 : 1;
    if (a->time_ns != b->time_ns) return a->time_ns < b->time_ns ? -1 : 1;
    if (a->label != b->label) return a->label < b->label ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

/* Both compare a reading with the one before it. */
static bool is_same_flow(const ft_pair_reading *r) { return r->flow.id == r[-1].flow.id; }
static bool is_same_poll(const ft_pair_reading *r) { return is_same_flow(r) && r->time_ns == r[-1].time_ns; }

static int64_t polling_interval_ns(readings all, ft_arena *scratch) {
    double *waits = FT_ROOM(scratch, double, all.count);
    size_t count = 0;
    for (const ft_pair_reading *r = all.at + 1; r < all.at + all.count; r++)
        if (is_same_flow(r) && r->time_ns > r[-1].time_ns) waits[count++] = (double)(r->time_ns - r[-1].time_ns);
    return ft_polling_interval_ns(waits, count);
}

/* Exports that overlap repeat rows. But if any two rows differ only in their bytes, a poll has several rows, which add
 * up. */
static bool has_one_row_a_poll(readings all) {
    for (const ft_pair_reading *r = all.at + 1; r < all.at + all.count; r++)
        if (is_same_poll(r) && r->label == r[-1].label && r->bytes != r[-1].bytes) return false;
    return true;
}

static ft_status add_increments(const table *t, ft_arena *scratch, ft_error *err) {
    ft_counters *c = t->counters;
    const int64_t interval_ns = polling_interval_ns(t->all, scratch);
    const bool drop_copies = has_one_row_a_poll(t->all);

    /* No interval can end at time 0, so the times of a table that starts there are the starts of its intervals. */
    int64_t shift_ns = 0, span_ns = 0;
    FT_EACH (r, t->all)
        if (r->time_ns < interval_ns) shift_ns = interval_ns;

    uint64_t copies = 0;
    FT_EACH (r, t->all) {
        if (r->bytes > FT_MAX_ROW_BYTES)
            return ft_fail(err, FT_ERR_FORMAT, "%.300s, line %u: an increment of %" PRIu64 " bytes is past 2^60",
                           c->files[r->file], r->line, r->bytes);
        const int64_t wait_ns = r > t->all.at && is_same_flow(r) ? r->time_ns - r[-1].time_ns : -1;
        if (wait_ns == 0 && drop_copies && r->label == r[-1].label) {
            copies += r->bytes > 0;
            continue;
        }
        if (wait_ns != 0) span_ns = ft_is_one_poll(wait_ns, interval_ns) ? wait_ns : interval_ns;
        const int64_t end_ns = r->time_ns + shift_ns;
        FT_TRY(ft_counters_add_transfer(c, r->flow, end_ns - span_ns, end_ns, r->bytes, FT_TRANSFER_COUNTER, err));
    }
    if (copies) ft_remark(c->notes, "%s: %" PRIu64 " row(s) repeat another, and count once", t->name, copies);
    return FT_OK;
}

/* Rows of one poll that differ are summed, which keeps totals rising. */
static ft_plateaus plateaus_of(readings series, ft_arena *arena) {
    ft_plateaus plateaus = {0};
    for (const ft_pair_reading *r = series.at, *end = r + series.count; r < end;) {
        uint64_t value = r->bytes;
        while (++r < end && is_same_poll(r)) value += r->bytes != r[-1].bytes ? r->bytes : 0;
        ft_plateaus_add(&plateaus, r[-1].time_ns, value, arena);
    }
    return plateaus;
}

static ft_status check_one_total_a_poll(const table *t, ft_error *err) {
    for (const ft_pair_reading *r = t->all.at + 1; r < t->all.at + t->all.count; r++) {
        if (!is_same_poll(r) || r->bytes == r[-1].bytes) continue;
        const ft_pair_reading *a = r[-1].line < r->line ? r - 1 : r, *b = a == r ? r - 1 : r;
        char *const *names = t->counters->files;
        return ft_fail(err, FT_ERR_FORMAT,
                       "%.150s%s%.150s: lines %u and %u give one counter two running totals at the same time; if they "
                       "are two ports, give each its own name and join them with --hosts",
                       names[a->file], a->file == b->file ? "" : " and ", a->file == b->file ? "" : names[b->file],
                       a->line, b->line);
    }
    return FT_OK;
}

static ft_status add_totals(const table *t, const ft_plateaus *plateaus, const ft_rate_histogram *rises,
                            ft_arena *scratch, ft_error *err) {
    FT_TRY(check_one_total_a_poll(t, err));
    const ft_trace *trace = t->counters->hosts->trace;
    ft_counter_events events = {0};
    for (size_t i = 0; i < t->series.count; i++) {
        const void *mark = scratch->last;
        const ft_table_flow flow = t->series.at[i].at->flow;
        const ft_counter_history h = ft_history_of(plateaus[i], rises, scratch);
        if (h.overrun)
            return ft_refuse_overrun(t->name,
                                     ft_arena_print(scratch, "from %.40s to %.40s", ft_trace_host_name(trace, flow.src),
                                                    ft_trace_host_name(trace, flow.dst)),
                                     err);
        FT_EACH (increase, h.increases)
            FT_TRY(ft_counters_add_transfer(t->counters, flow, increase->start_ns, increase->end_ns, increase->bytes,
                                            FT_TRANSFER_COUNTER, err));
        ft_add_events(&events, h.events);
        ft_arena_release(scratch, mark);
    }
    ft_note_totals(t->counters, t->name, events, false);
    return FT_OK;
}

static ft_status add_table(const table *t, ft_arena *scratch, ft_error *err) {
    if (t->counters->increments) return add_increments(t, scratch, err);
    ft_plateaus *plateaus = FT_ROOM(scratch, ft_plateaus, t->series.count);
    ft_rate_histogram rises = {0};
    for (size_t i = 0; i < t->series.count; i++) {
        plateaus[i] = plateaus_of(t->series.at[i], scratch);
        ft_add_ordinary_rises(&rises, plateaus[i]);
    }
    ft_reading_unit unit;
    FT_TRY(ft_decide_unit(t->counters, t->name, plateaus, t->series.count, &rises, &unit, scratch, err));
    return unit == FT_READS_TOTALS ? add_totals(t, plateaus, &rises, scratch, err) : add_increments(t, scratch, err);
}

static table table_at(ft_counters *c, const uint32_t *table_of, size_t first, ft_arena *arena) {
    table t = {c, .all = {c->pair_readings + first, 0}};
    uint32_t first_file = UINT32_MAX, last_file = 0;
    for (ft_pair_reading *r = t.all.at; r < c->pair_readings + c->pair_reading_count; r++, t.all.count++) {
        if (table_of[r->flow.id] != table_of[t.all.at->flow.id]) break;
        if (r == t.all.at || !is_same_flow(r)) FT_PUSH(arena, t.series, (readings){r, 0});
        t.series.at[t.series.count - 1].count++;
        if (r->file < first_file) first_file = r->file;
        if (r->file > last_file) last_file = r->file;
    }
    t.name = ft_arena_print(arena, "%.180s%s", c->files[first_file],
                            first_file == last_file ? "" : " and the files that continue it");
    return t;
}

static uint32_t root_of(uint32_t *parents, uint32_t flow) {
    while (parents[flow] != flow) flow = parents[flow] = parents[parents[flow]];
    return flow;
}

/* For each flow, one flow that stands for its table. Files that share a counter are one table. */
static uint32_t *find_tables(readings all, ft_arena *arena) {
    uint32_t count = 0;
    FT_EACH (r, all)
        if (r->flow.id >= count) count = r->flow.id + 1;
    uint32_t *table_of = FT_ROOM(arena, uint32_t, count);
    for (uint32_t flow = 0; flow < count; flow++) table_of[flow] = flow;
    for (const ft_pair_reading *r = all.at + 1; r < all.at + all.count; r++) {
        if (r->file != r[-1].file) continue;
        const uint32_t root = root_of(table_of, r[-1].flow.id);
        table_of[root_of(table_of, r->flow.id)] = root;
    }
    for (uint32_t flow = 0; flow < count; flow++) table_of[flow] = root_of(table_of, flow);
    return table_of;
}

static ft_status add_all(void *counters, ft_arena *scratch, ft_error *err) {
    ft_counters *c = counters;
    uint32_t *table_of = find_tables((readings){c->pair_readings, c->pair_reading_count}, scratch);
    qsort_r(c->pair_readings, c->pair_reading_count, sizeof *c->pair_readings, by_table_flow_and_time, table_of);
    const void *mark = scratch->last;
    for (size_t first = 0; first < c->pair_reading_count;) {
        const table t = table_at(c, table_of, first, scratch);
        FT_TRY(add_table(&t, scratch, err));
        first += t.all.count;
        ft_arena_release(scratch, mark);
    }
    return FT_OK;
}

ft_status ft_counters_finish_pairs(ft_counters *c, ft_error *err) {
    if (c->cumulative && c->increments)
        return ft_fail(err, FT_ERR_ARGUMENT, "counters are running totals or increments, not both");
    return c->pair_reading_count ? ft_with_scratch(add_all, c, err) : FT_OK;
}
