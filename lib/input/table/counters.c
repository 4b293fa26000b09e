/* From the rows of counter tables to transfers. Each covers the polling interval that ends at its reading. */
#include "input/table/table.h"

#include "base/stats.h"
#include "input/table/kind.h"

#include <inttypes.h>
#include <stdlib.h>

typedef FT_LIST(ft_reading) readings;

/* The readings of the files that share a counter, by flow and time. They are all totals or all increments. */
typedef struct {
    ft_tables *tables;
    readings all;
    FT_LIST(readings) series;
    const char *name;
} table;

static int by_table_flow_and_time(const void *left, const void *right, void *flows) {
    const ft_reading *a = left, *b = right;
    const uint32_t x = ((const struct ft_table_flow *)flows)[a->flow].table,
                   y = ((const struct ft_table_flow *)flows)[b->flow].table;
    if (x != y) return x < y ? -1 : 1;
    if (a->flow != b->flow) return a->flow < b->flow ? -1 : 1;
    if (a->time_ns != b->time_ns) return a->time_ns < b->time_ns ? -1 : 1;
    if (a->label != b->label) return a->label < b->label ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

static bool is_same_poll(const ft_reading *r) { return r->flow == r[-1].flow && r->time_ns == r[-1].time_ns; }

static const char *host_name(const ft_tables *t, uint32_t host) { return ft_trace_host_name(t->hosts->trace, host); }

/* The lower quartile of the waits between readings, since many exports leave out the rows that would be 0. */
static int64_t polling_interval_ns(readings all, ft_arena *scratch) {
    double *waits = FT_ROOM(scratch, double, all.count);
    size_t count = 0;
    for (const ft_reading *r = all.at + 1; r < all.at + all.count; r++)
        if (r->flow == r[-1].flow && r->time_ns > r[-1].time_ns) waits[count++] = (double)(r->time_ns - r[-1].time_ns);
    ft_sort(waits, count);
    return count ? (int64_t)waits[count / 4] : 0;
}

/* Exports that overlap repeat rows. But where rows differ in nothing but their bytes, a poll has many, and they add up.
 */
static bool has_one_row_a_poll(readings all) {
    for (const ft_reading *r = all.at + 1; r < all.at + all.count; r++)
        if (is_same_poll(r) && r->label == r[-1].label && r->bytes != r[-1].bytes) return false;
    return true;
}

static ft_status add_increments(const table *t, ft_arena *scratch, ft_error *err) {
    const int64_t interval_ns = polling_interval_ns(t->all, scratch);
    const bool drop_copies = has_one_row_a_poll(t->all);

    /* No interval can end at time 0, so a table that starts there marks where its intervals begin. */
    int64_t shift_ns = 0, span_ns = 0;
    FT_EACH (r, t->all)
        if (r->time_ns < interval_ns) shift_ns = interval_ns;

    uint64_t copies = 0;
    FT_EACH (r, t->all) {
        if (r->bytes > FT_MAX_ROW_BYTES)
            return ft_fail(err, FT_ERR_FORMAT, "%.300s, line %u: an increment of %" PRIu64 " bytes is past 2^60",
                           t->tables->names[r->file], r->line, r->bytes);
        const int64_t wait_ns = r > t->all.at && r->flow == r[-1].flow ? r->time_ns - r[-1].time_ns : -1;
        if (wait_ns == 0 && drop_copies && r->label == r[-1].label) {
            copies += r->bytes > 0;
            continue;
        }
        if (wait_ns != 0) span_ns = wait_ns > 0 && wait_ns < interval_ns + interval_ns / 2 ? wait_ns : interval_ns;
        const int64_t end_ns = r->time_ns + shift_ns;
        FT_TRY(ft_tables_add(t->tables, r->flow, end_ns - span_ns, end_ns, r->bytes, FT_TRANSFER_COUNTER, err));
    }
    if (copies) ft_remark(t->tables->notes, "%s: %" PRIu64 " row(s) repeat another, and count once", t->name, copies);
    return FT_OK;
}

/* Rows of one poll that differ are summed, which keeps totals rising. */
static ft_levels levels_of(readings series, ft_arena *arena) {
    ft_levels levels = {0};
    for (const ft_reading *r = series.at, *end = r + series.count; r < end;) {
        uint64_t value = r->bytes;
        while (++r < end && is_same_poll(r)) value += r->bytes != r[-1].bytes ? r->bytes : 0;
        ft_levels_add(&levels, r[-1].time_ns, value, arena);
    }
    return levels;
}

static ft_status check_one_total_a_poll(const table *t, ft_error *err) {
    for (const ft_reading *r = t->all.at + 1; r < t->all.at + t->all.count; r++) {
        if (!is_same_poll(r) || r->bytes == r[-1].bytes) continue;
        const ft_reading *a = r[-1].line < r->line ? r - 1 : r, *b = a == r ? r - 1 : r;
        char *const *names = t->tables->names;
        return ft_fail(err, FT_ERR_FORMAT,
                       "%.150s%s%.150s: lines %u and %u give one counter two running totals at the same time; if they "
                       "are two ports, give each its own name and join them with --hosts",
                       names[a->file], a->file == b->file ? "" : " and ", a->file == b->file ? "" : names[b->file],
                       a->line, b->line);
    }
    return FT_OK;
}

static void note_events(const table *t, ft_counter_events e) {
    const struct {
        uint64_t count;
        const char *what;
    } kinds[] = {{e.resets, "reset(s) of a running total; what it counted just before is missing"},
                 {e.setbacks, "time(s) a running total was set back; that interval is missing"},
                 {e.strays, "stray reading(s) of a running total, such as a 0 or a dip, were left out"},
                 {e.wraps, "wrap(s) of a running total; another within one poll would not show"},
                 {e.estimates, "gap(s) in which a 32-bit total went round as often as its usual rate implies"}};
    for (size_t i = 0; i < FT_COUNT(kinds); i++)
        if (kinds[i].count) ft_remark(t->tables->notes, "%s: %" PRIu64 " %s", t->name, kinds[i].count, kinds[i].what);
}

static ft_status add_totals(const table *t, const ft_levels *levels, const ft_rate_histogram *rises, ft_arena *scratch,
                            ft_error *err) {
    FT_TRY(check_one_total_a_poll(t, err));
    ft_counter_events all = {0};
    for (size_t i = 0; i < t->series.count; i++) {
        const void *mark = scratch->last;
        const uint32_t flow = t->series.at[i].at->flow;
        const struct ft_table_flow *f = &t->tables->flow_list[flow];
        const ft_counter_history h = ft_history_of(levels[i], rises, scratch);
        if (h.overrun)
            return ft_fail(err, FT_ERR_FORMAT,
                           "%s: the 32-bit total from %.40s to %.40s was polled too slowly: it can wrap more than once "
                           "between polls, so its bytes are unknown; poll faster, or read the 64-bit counter",
                           t->name, host_name(t->tables, f->src), host_name(t->tables, f->dst));
        FT_EACH (increase, h.increases)
            FT_TRY(ft_tables_add(t->tables, flow, increase->start_ns, increase->end_ns, increase->bytes,
                                 FT_TRANSFER_COUNTER, err));
        all.strays += h.events.strays;
        all.wraps += h.events.wraps;
        all.estimates += h.events.estimates;
        all.resets += h.events.resets;
        all.setbacks += h.events.setbacks;
        ft_arena_release(scratch, mark);
    }
    note_events(t, all);
    return FT_OK;
}

static ft_status add_table(const table *t, ft_arena *scratch, ft_error *err) {
    if (t->tables->increments) return add_increments(t, scratch, err);
    ft_levels *levels = FT_ROOM(scratch, ft_levels, t->series.count);
    ft_rate_histogram rises = {0};
    for (size_t i = 0; i < t->series.count; i++) {
        levels[i] = levels_of(t->series.at[i], scratch);
        ft_add_plain_rises(&rises, levels[i]);
    }
    if (t->tables->cumulative) return add_totals(t, levels, &rises, scratch, err);

    const ft_counter_kind found = ft_kind_of(levels, t->series.count, &rises, scratch);
    if (found.kind == FT_EITHER)
        return ft_fail(err, FT_ERR_FORMAT,
                       "%s: the bytes %s; give --cumulative if they are running totals, or --increments if each is "
                       "what moved in one interval",
                       t->name, found.doubt);
    if (found.kind == FT_TOTALS) {
        FT_TRY(add_totals(t, levels, &rises, scratch, err));
        ft_remark(t->tables->notes, "%s: the bytes were read as running totals, as with --cumulative", t->name);
        return FT_OK;
    }
    if (found.doubt)
        ft_remark(t->tables->notes,
                  "%s: the bytes %s, and were read as increments; for running totals add --cumulative", t->name,
                  found.doubt);
    return add_increments(t, scratch, err);
}

static table table_at(ft_tables *tables, size_t first, ft_arena *arena) {
    table t = {tables, .all = {tables->readings + first, 0}};
    const uint32_t id = tables->flow_list[t.all.at->flow].table;
    uint32_t first_file = UINT32_MAX, last_file = 0;
    for (ft_reading *r = t.all.at; r < tables->readings + tables->reading_count; r++, t.all.count++) {
        if (tables->flow_list[r->flow].table != id) break;
        if (r == t.all.at || r->flow != r[-1].flow) FT_PUSH(arena, t.series, (readings){r, 0});
        t.series.at[t.series.count - 1].count++;
        if (r->file < first_file) first_file = r->file;
        if (r->file > last_file) last_file = r->file;
    }
    t.name = ft_arena_print(arena, "%.180s%s", tables->names[first_file],
                            first_file == last_file ? "" : " and the files that continue it");
    return t;
}

static ft_status add_all(void *tables, ft_arena *scratch, ft_error *err) {
    ft_tables *all = tables;
    for (size_t first = 0; first < all->reading_count;) {
        const table t = table_at(all, first, scratch);
        FT_TRY(add_table(&t, scratch, err));
        first += t.all.count;
        ft_arena_release(scratch, NULL);
    }
    return FT_OK;
}

/* The flows of a table form a tree, whose root is its own `table`. */
static uint32_t root_of(struct ft_table_flow *flows, uint32_t flow) {
    while (flows[flow].table != flow) flow = flows[flow].table = flows[flows[flow].table].table;
    return flow;
}

ft_status ft_tables_finish(ft_tables *t, ft_error *err) {
    if (t->cumulative && t->increments)
        return ft_fail(err, FT_ERR_ARGUMENT, "counters are running totals or increments, not both");
    if (t->reading_count == 0) return FT_OK;
    struct ft_table_flow *flows = t->flow_list;
    for (const ft_reading *r = t->readings + 1; r < t->readings + t->reading_count; r++) {
        if (r->file != r[-1].file) continue;
        const uint32_t root = root_of(flows, r[-1].flow);
        flows[root_of(flows, r->flow)].table = root;
    }
    for (uint32_t flow = 0; flow < t->flows.count; flow++) flows[flow].table = root_of(flows, flow);
    qsort_r(t->readings, t->reading_count, sizeof *t->readings, by_table_flow_and_time, flows);
    return ft_with_scratch(add_all, t, err);
}
