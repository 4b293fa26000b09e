/* The data of the figure of a typical step. */
#include "output/page/page.h"

enum { PROFILE_BINS = 360, COMPARED_STEPS = 100, MAX_ROWS = 64, ROOM_FOR_ROWS = 256 };

/* A step ends with its last byte and the next starts there, so a transfer at that instant is the earlier step's. */
static bool is_in_step(const ft_selection *selection, const ft_transfer *t, size_t index) {
    return selection->is_member[t->src] && selection->is_member[t->dst] &&
           (index == 0 || ft_selection_transfer(selection, t).end_s > ft_job_step(selection->job, index - 1)->end_s);
}

static ft_series step_profile(const ft_selection *selection, size_t index, ft_arena *arena) {
    const ft_step *step = ft_job_step(selection->job, index);
    const ft_bins bins = ft_bins_new(step->start_s, step->end_s, PROFILE_BINS, arena);
    const ft_selection_transfers near = ft_selection_between(selection, step->start_s, step->end_s);
    FT_EACH (t, near)
        if (is_in_step(selection, t, index)) ft_bins_add(&bins, ft_selection_transfer(selection, t));
    return ft_bins_finish(&bins);
}

/* The 10th and 90th percentile of each bin, over steps from all through the run, scaled to one length. */
static void find_spread(const ft_selection *selection, ft_series *low, ft_series *high, ft_arena *arena) {
    const size_t steps = selection->job->step_count, count = ft_min(steps, COMPARED_STEPS);
    double *columns = FT_NEW(arena, double, (count * PROFILE_BINS));
    for (size_t i = 0; i < count; i++) {
        const ft_series bytes = step_profile(selection, i * steps / count, arena);
        for (size_t bin = 0; bin < PROFILE_BINS; bin++) columns[bin * count + i] = bytes.value[bin];
    }
    low->value = FT_NEW(arena, double, PROFILE_BINS);
    high->value = FT_NEW(arena, double, PROFILE_BINS);
    for (size_t bin = 0; bin < PROFILE_BINS; bin++) {
        low->value[bin] = ft_quantile(columns + bin * count, count, 0.1);
        high->value[bin] = ft_quantile(columns + bin * count, count, 0.9);
    }
}

/* The bytes that each host sends during the typical step. Only every `each`th host is included. */
static ft_bins *find_senders(const ft_selection *selection, const ft_host_order *order, size_t each, ft_arena *arena) {
    const size_t index = selection->job->typical_step;
    const ft_step *step = ft_job_step(selection->job, index);
    ft_bins *rows = FT_NEW(arena, ft_bins, MAX_ROWS);
    for (size_t row = 0; row * each < order->members; row++)
        rows[row] = ft_bins_new(step->start_s, step->end_s, PROFILE_BINS, arena);
    const ft_selection_transfers near = ft_selection_between(selection, step->start_s, step->end_s);
    FT_EACH (t, near) {
        const uint32_t position = order->position[t->src];
        if (position < order->members && position % each == 0 && is_in_step(selection, t, index) &&
            !(t->flags & FT_TRANSFER_CONTROL))
            ft_bins_add(&rows[position / each], ft_selection_transfer(selection, t));
    }
    return rows;
}

json_t *ft_page_typical_step(const ft_selection *selection, const ft_host_order *order, ft_arena *arena) {
    if (!selection->job->step_count || !ft_trace_count(selection->trace)) return json_null();
    const ft_series bytes = step_profile(selection, selection->job->typical_step, arena);
    ft_series low = bytes, high = bytes;
    find_spread(selection, &low, &high, arena);
    const size_t most = ft_min(MAX_ROWS, ft_selection_room(selection, ROOM_FOR_ROWS)),
                 each = ft_max(1, (order->members + most - 1) / most);
    const ft_bins *rows = find_senders(selection, order, each, arena);

    json_t *senders = json_array();
    for (size_t row = 0; row * each < order->members; row++) {
        const char *host = ft_trace_host_name(selection->trace, order->hosts.at[row * each]);
        senders =
            ft_json_append(senders, ft_json_with(ft_page_rate(ft_bins_finish(&rows[row])), "host", ft_json_text(host)));
    }
    return json_pack("{so so so so so}", "rate", ft_page_rate(bytes), "low", ft_page_rate(low), "high",
                     ft_page_rate(high), "senders", senders, "each", ft_json_count(each));
}
