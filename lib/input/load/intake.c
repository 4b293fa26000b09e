#include "input/load/loader.h"

#include "base/array.h"
#include "base/hints.h"
#include "base/stats.h"
#include "trace/sort.h"

#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>

/* Inputs seldom begin further apart than this, and their clocks seldom differ by more. */
static const int64_t MARGIN_NS = 2 * FT_NS_PER_S;

static ft_trace *detailed_rows(const ft_intake *in) { return in->compact.trace ? in->compact.trace : in->target; }

static ft_part *part_being_filled(const ft_loader *l) {
    const ft_parts *parts = &l->input->reduced.parts;
    ft_part *last = parts->count ? parts->at[parts->count - 1] : NULL;
    return last && last->trace == l->intake.target ? last : NULL;
}

/* Sets how many rows the target may have, beside the other traces and its own hosts and flows. */
static void share_memory(ft_loader *l) {
    ft_intake *in = &l->intake;
    const ft_parts *parts = &l->input->reduced.parts;
    const ft_part *own = part_being_filled(l);
    for (; in->counted_parts < parts->count - (own != NULL); in->counted_parts++)
        in->other_bytes += ft_cost_of_part(parts->at[in->counted_parts]);
    const double taken_bytes =
        in->other_bytes + (own ? ft_cost_of_rows(l->input->trace) : 0) +
        ft_cost_of_ends(in->target->host_count, own ? own->flow_count : l->input->meter->flow_ids);
    in->max_rows = ft_rows_within(l, taken_bytes);
    /* Growing by doubling could copy the rows, and ask for twice the address space. A failure is reported when the room
     * is needed. */
    ft_trace *rows = detailed_rows(in);
    if (rows->count > FT_MANY_TRANSFERS / 4)
        ft_trace_reserve(rows, (size_t)fmin((double)in->expected, (double)in->max_rows));
    if (rows->count > in->max_rows / 4 && rows->capacity <= in->max_rows / 2) ft_trace_reserve(rows, in->max_rows);
}

typedef struct {
    ft_bounds bounds;
    size_t rows, series;
} coarsening;

static ft_bounds count_series(void *context, const ft_transfer *first) {
    (void)first;
    coarsening *c = context;
    c->series++;
    return c->bounds;
}

static void sort_rows(ft_trace *trace) {
    ft_sorter sorter = {.at = trace->transfers};
    while (sorter.count < trace->count) ft_sorter_take(&sorter, ft_min(FT_SORTER_RUN, trace->count - sorter.count));
    ft_sorter_finish(&sorter);
}

static ft_status coarsen(ft_trace *trace, coarsening *c, ft_error *err) {
    if (trace->count == 0) return FT_OK;
    if (!trace->compact) sort_rows(trace);
    FT_TRY(ft_trace_join(trace, count_series, c, err));
    const char *rows = (const char *)trace->transfers;
    ft_advise_pages(rows + trace->count * ft_row_bytes(trace), rows + trace->capacity * ft_row_bytes(trace),
                    MADV_DONTNEED);
    c->rows += trace->count;
    return FT_OK;
}

static ft_status double_the_grain(ft_loader *l, coarsening *c, ft_error *err) {
    ft_intake *in = &l->intake;
    const ft_parts *parts = &l->input->reduced.parts;
    in->grain_ns = 2 * ft_grain_bounds(in->grain_ns).longest_ns;
    *c = (coarsening){.bounds = ft_grain_bounds(in->grain_ns)};
    ft_joiner_clear(&in->inside);
    ft_joiner_clear(&in->compact.joiner);
    if (in->compact.trace) return coarsen(in->compact.trace, c, err);
    FT_TRY(coarsen(l->input->trace, c, err));
    for (size_t i = 0; i < parts->count; i++) FT_TRY(coarsen(parts->at[i]->trace, c, err));
    in->other_bytes = 0;
    in->counted_parts = 0;
    share_memory(l);
    return FT_OK;
}

/* Frees a quarter of the rows, or as many as joining can. */
static ft_status make_room(ft_loader *l, ft_error *err) {
    enum { FEW_IN_A_SERIES = 2 };
    const ft_intake *in = &l->intake;
    const ft_trace *trace = detailed_rows(in);
    if (l->keeps_detail) return ft_refuse_flows(l, err);
    coarsening c;
    do {
        FT_TRY(double_the_grain(l, &c, err));
        if (in->max_rows > trace->count + c.rows / 3) return FT_OK;
    } while (c.rows > FEW_IN_A_SERIES * c.series && in->grain_ns < 86400 * FT_NS_PER_S);
    return ft_refuse_flows(l, err);
}

static ft_status find_link(ft_loader *l, const ft_transfer *t, ft_error *err) {
    ft_compact_intake *c = &l->intake.compact;
    if (!FT_RESERVE_ZEROED(c->flows, c->flow_capacity, (size_t)t->flow + 1)) return ft_out_of_memory(err);
    char *const *names = l->intake.target->names;
    uint32_t src, dst;
    FT_TRY(ft_trace_host(c->trace, ft_hosts_name_of(&l->input->hosts, names[t->src]), &src, err));
    FT_TRY(ft_trace_host(c->trace, ft_hosts_name_of(&l->input->hosts, names[t->dst]), &dst, err));
    const uint32_t link = ft_trace_link(c->trace, src, dst);
    c->flows[t->flow] = (struct ft_flow_link){t->src, t->dst, link + 1};
    return link == FT_NONE ? ft_out_of_memory(err) : FT_OK;
}

static ft_status take_compact(ft_loader *l, const ft_transfer *t, ft_bounds bounds, ft_error *err) {
    ft_compact_intake *c = &l->intake.compact;
    const struct ft_flow_link *known = t->flow < c->flow_capacity ? &c->flows[t->flow] : NULL;
    if (FT_RARELY(!known || !known->link || known->src != t->src || known->dst != t->dst)) FT_TRY(find_link(l, t, err));
    const ft_transfer row = {.start_ns = t->start_ns,
                             .end_ns = t->end_ns,
                             .payload_bytes = t->flags & FT_TRANSFER_PADDED ? t->wire_bytes : t->payload_bytes,
                             .flow = c->flows[t->flow].link - 1,
                             .flags = t->flags};
    if (c->trace->links[row.flow].src == c->trace->links[row.flow].dst) return FT_OK;
    if (row.payload_bytes == 0) {
        c->trace->omitted++;
        return FT_OK;
    }
    ft_count_samples(c->trace, row.flow, t->flags, t->samples);
    return ft_joiner_add(&c->joiner, c->trace, &row, bounds) ? FT_OK : ft_out_of_memory(err);
}

static ft_status take(ft_loader *l, const ft_transfer *t, ft_bounds *bounds, ft_error *err) {
    ft_intake *in = &l->intake;
    if (in->has_window && (t->start_ns < in->window.from_ns || t->start_ns >= in->window.to_ns)) {
        in->shed++;
        ft_joiner *side = t->start_ns < in->window.from_ns ? &in->before : &in->after;
        return ft_joiner_add(side, &in->outside, t, FT_NO_BOUNDS) ? FT_OK : ft_out_of_memory(err);
    }
    if (in->taken++ == 0 || t->start_ns < in->earliest_ns) in->earliest_ns = t->start_ns;
    if (FT_RARELY(detailed_rows(in)->count >= in->max_rows)) {
        FT_TRY(make_room(l, err));
        *bounds = ft_grain_bounds(in->grain_ns);
    }
    if (in->compact.trace) FT_TRY(take_compact(l, t, *bounds, err));
    return ft_joiner_add(&in->inside, in->target, t, in->compact.trace ? FT_NO_BOUNDS : *bounds)
               ? FT_OK
               : ft_out_of_memory(err);
}

/* The span counts from the first record of all inputs, which is taken to be the earliest so far. A pipe cannot be read
 * again if that proves wrong, so it waits until the memory is short. */
static ft_status guess_window(ft_loader *l, ft_error *err) {
    ft_intake *in = &l->intake;
    if (in->has_window || !ft_has_span(l) || in->taken == 0) return FT_OK;
    const bool is_short = in->taken > ft_rows_within(l, 0) / 2;
    if (!is_short && !(in->taken > FT_MANY_TRANSFERS && ft_can_read_again(l))) return FT_OK;
    FT_TRY(ft_parse_span(l, ft_parts_first_ns(&l->input->reduced.parts, in->earliest_ns), err));
    ft_intake_set_window(in, l->from_ns, l->to_ns, MARGIN_NS);
    in->is_guessed = true;
    return FT_OK;
}

ft_status ft_intake_take(ft_loader *l, ft_trace *target, const ft_transfer *transfers, size_t count, ft_error *err) {
    enum { TRANSFERS_EACH_REVIEW = 1 << 10 };
    ft_intake *in = &l->intake;
    if (target != in->target) {
        FT_TRY(ft_intake_close(l, err));
        in->target = target;
        share_memory(l);
    }
    ft_bounds bounds = in->grain_ns ? ft_grain_bounds(in->grain_ns) : (ft_bounds){0};
    for (size_t i = 0; i < count; i++) {
        if ((in->taken + in->shed) % TRANSFERS_EACH_REVIEW == 0) {
            share_memory(l);
            FT_TRY(guess_window(l, err));
        }
        FT_TRY(take(l, &transfers[i], &bounds, err));
    }
    return FT_OK;
}

ft_status ft_intake_close(ft_loader *l, ft_error *err) {
    ft_intake *in = &l->intake;
    for (size_t i = 0; i < in->outside.count; i++) FT_TRY(ft_trace_add(in->target, &in->outside.transfers[i], err));
    in->shed -= in->outside.count;
    in->outside.count = 0;
    in->target = NULL;
    ft_joiner_clear(&in->inside);
    ft_joiner_clear(&in->before);
    ft_joiner_clear(&in->after);
    return FT_OK;
}

static void note_grain(ft_trace *trace, int64_t grain_ns) {
    if (trace->count && grain_ns > trace->totals.grain_ns) trace->totals.grain_ns = grain_ns;
}

ft_status ft_intake_finish(ft_loader *l, ft_error *err) {
    FT_TRY(ft_intake_close(l, err));
    const ft_parts *parts = &l->input->reduced.parts;
    note_grain(l->input->trace, l->intake.grain_ns);
    for (size_t i = 0; i < parts->count; i++) note_grain(parts->at[i]->trace, l->intake.grain_ns);
    return FT_OK;
}

void ft_intake_set_window(ft_intake *in, int64_t from_ns, int64_t to_ns, int64_t margin_ns) {
    in->has_window = true;
    in->window = (ft_time_window){ft_time_plus(from_ns, -margin_ns), ft_time_plus(to_ns, margin_ns)};
}

ft_status ft_intake_check_window(ft_loader *l, ft_error *err) {
    ft_intake *in = &l->intake;
    const ft_time_window used = in->window;
    const int64_t from_ns = ft_time_plus(l->from_ns, -in->correction_ns);
    const bool holds =
        !in->shed || (used.from_ns <= from_ns && used.to_ns >= ft_time_plus(l->to_ns, in->correction_ns));
    const bool may_be_finer = in->is_guessed && in->grain_ns && ft_can_read_again(l);
    if (holds && !may_be_finer) {
        l->input->unselected += in->shed;
        return FT_OK;
    }
    if (!ft_can_read_again(l))
        return ft_fail(err, FT_ERR_MEMORY,
                       "the input is too large to hold, and its times are too far out of order to find the span in a "
                       "pipe; read it from a file, or give more --max-memory");
    in->missed_span = true;
    ft_intake_set_window(in, l->from_ns, l->to_ns, in->correction_ns + MARGIN_NS);
    return FT_OK;
}

void ft_intake_hand_over(ft_loader *l) {
    ft_trace *rows = l->intake.compact.trace, *trace = l->input->trace;
    if (!rows) return;
    for (size_t i = 0; i < trace->count; i++) l->input->reduced.wire_bytes += trace->transfers[i].wire_bytes;
    for (ft_compact_link *link = rows->links; link && link < rows->links + rows->links_by_hosts.count; link++)
        *link = (ft_compact_link){ft_trace_find_host(trace, rows->names[link->src]),
                                  ft_trace_find_host(trace, rows->names[link->dst]), link->samples};
    free(trace->transfers);
    ft_compact_row *fitted = reallocarray(rows->compact_rows, rows->count + 1, sizeof *fitted);
    trace->compact = true;
    trace->compact_rows = fitted ? fitted : rows->compact_rows;
    trace->count = trace->capacity = rows->count;
    trace->omitted = rows->omitted;
    trace->links = rows->links;
    trace->links_by_hosts = rows->links_by_hosts;
    rows->compact_rows = NULL;
    rows->links = NULL;
    rows->links_by_hosts = (ft_map){0};
}

void ft_intake_clear(ft_intake *in) {
    ft_joiner *joiners[] = {&in->inside, &in->before, &in->after, &in->compact.joiner};
    for (size_t i = 0; i < FT_COUNT(joiners); i++) ft_joiner_clear(joiners[i]);
    ft_trace_free(in->compact.trace);
    free(in->compact.flows);
    free(in->outside.transfers);
}
