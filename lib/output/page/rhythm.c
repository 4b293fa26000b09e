/* The spectrum, and a typical step. */
#include "output/page/page.h"

enum { BINS_A_STEP = 64, MIN_BINS = 1 << 10, MAX_STEPS = 1 << 10, ROOM_FOR_FREQUENCIES = 1 << 15 };
enum { PROFILE_BINS = 360, COMPARED_STEPS = 100, MAX_ROWS = 64, ROOM_FOR_ROWS = 256 };

/* Over the steps alone where there are some, so that start-up and shutdown do not drown them. */
json_t *ft_page_spectrum(const ft_scene *scene, ft_arena *arena) {
    const ft_job *job = scene->job;
    const size_t steps = job ? ft_min(job->step_count, MAX_STEPS) : 0;
    const double from_s = steps ? ft_job_step(job, 0)->start_s : scene->from_s,
                 to_s = steps ? ft_job_step(job, steps - 1)->end_s : scene->to_s,
                 periods = steps ? fmin((to_s - from_s) / job->period_s.value, 4 * MAX_STEPS) : 0;
    size_t bins = MIN_BINS;
    while ((double)bins < BINS_A_STEP * periods) bins *= 2;
    const ft_series bytes = ft_scene_bytes(scene, FT_WITHIN, from_s, to_s, bins, arena);
    const ft_series power = ft_spectrum_of(&bytes, arena).power;
    double peak_hz = 0;
    const bool peaks = ft_series_peaks(&power, 0, INFINITY, &peak_hz, 1, arena) > 0;

    /* Joined bins keep their highest, as a peak can be one bin wide. */
    const size_t room = ft_scene_room(scene, ROOM_FOR_FREQUENCIES), each = (power.count + room - 1) / room,
                 count = power.count / each;
    double *highest = FT_NEW(arena, double, count);
    for (size_t i = 0; i < count * each; i++) highest[i / each] = fmax(highest[i / each], power.value[i]);
    json_t *spectrum = ft_json_with(ft_page_levels(highest, count), "origin", json_real(-power.width / 2));
    spectrum = ft_json_with(spectrum, "width", json_real(power.width * (double)each));
    spectrum = ft_json_with(spectrum, "steps", ft_json_count(steps));
    return ft_json_with(spectrum, "peak_hz", peaks ? json_real(peak_hz) : json_null());
}

/* A step ends with its last byte and the next starts there, so a transfer at that instant is the earlier step's. */
static bool is_in_step(const ft_scene *scene, const ft_transfer *t, size_t index) {
    return scene->is_member[t->src] && scene->is_member[t->dst] &&
           (index == 0 || ft_scene_pulse(scene, t).end_s > ft_job_step(scene->job, index - 1)->end_s);
}

static ft_series step_profile(const ft_scene *scene, size_t index, ft_arena *arena) {
    const ft_step *step = ft_job_step(scene->job, index);
    const ft_bins bins = ft_bins_new(step->start_s, step->end_s, PROFILE_BINS, arena);
    const ft_scene_transfers near = ft_scene_between(scene, step->start_s, step->end_s);
    FT_EACH (t, near)
        if (is_in_step(scene, t, index)) ft_bins_add(&bins, ft_scene_pulse(scene, t));
    return ft_bins_finish(&bins);
}

/* The middle 80% of steps from all over the run, each stretched to the length of the typical one. */
static void find_spread(const ft_scene *scene, ft_series *low, ft_series *high, ft_arena *arena) {
    const size_t steps = scene->job->step_count, count = ft_min(steps, COMPARED_STEPS);
    double *columns = FT_NEW(arena, double, (count * PROFILE_BINS));
    for (size_t i = 0; i < count; i++) {
        const ft_series bytes = step_profile(scene, i * steps / count, arena);
        for (size_t bin = 0; bin < PROFILE_BINS; bin++) columns[bin * count + i] = bytes.value[bin];
    }
    low->value = FT_NEW(arena, double, PROFILE_BINS);
    high->value = FT_NEW(arena, double, PROFILE_BINS);
    for (size_t bin = 0; bin < PROFILE_BINS; bin++) {
        low->value[bin] = ft_quantile(columns + bin * count, count, 0.1);
        high->value[bin] = ft_quantile(columns + bin * count, count, 0.9);
    }
}

/* What each sender puts on the wire. Of many, every `each`th is shown. */
static ft_bins *find_senders(const ft_scene *scene, const ft_seating *seating, size_t each, ft_arena *arena) {
    const size_t index = scene->job->typical_step;
    const ft_step *step = ft_job_step(scene->job, index);
    ft_bins *rows = FT_NEW(arena, ft_bins, MAX_ROWS);
    for (size_t row = 0; row * each < seating->members; row++)
        rows[row] = ft_bins_new(step->start_s, step->end_s, PROFILE_BINS, arena);
    const ft_scene_transfers near = ft_scene_between(scene, step->start_s, step->end_s);
    FT_EACH (t, near) {
        const uint32_t seat = seating->seat[t->src];
        if (seat < seating->members && seat % each == 0 && is_in_step(scene, t, index) &&
            !(t->flags & FT_TRANSFER_CONTROL))
            ft_bins_add(&rows[seat / each], ft_scene_pulse(scene, t));
    }
    return rows;
}

json_t *ft_page_typical_step(const ft_scene *scene, const ft_seating *seating, ft_arena *arena) {
    if (!scene->job->step_count) return json_null();
    const ft_series bytes = step_profile(scene, scene->job->typical_step, arena);
    ft_series low = bytes, high = bytes;
    find_spread(scene, &low, &high, arena);
    const size_t most = ft_min(MAX_ROWS, ft_scene_room(scene, ROOM_FOR_ROWS)),
                 each = ft_max(1, (seating->members + most - 1) / most);
    const ft_bins *rows = find_senders(scene, seating, each, arena);

    json_t *senders = json_array();
    for (size_t row = 0; row * each < seating->members; row++) {
        const char *host = ft_trace_host_name(scene->trace, seating->hosts.at[row * each]);
        senders =
            ft_json_append(senders, ft_json_with(ft_page_rate(ft_bins_finish(&rows[row])), "host", ft_json_text(host)));
    }
    return json_pack("{so so so so so}", "rate", ft_page_rate(bytes), "low", ft_page_rate(low), "high",
                     ft_page_rate(high), "senders", senders, "each", ft_json_count(each));
}
