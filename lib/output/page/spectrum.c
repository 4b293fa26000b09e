/* The data of the spectrum figure. */
#include "output/page/page.h"

enum { BINS_PER_STEP = 64, MIN_BINS = 1 << 10, MAX_STEPS = 1 << 10, ROOM_FOR_FREQUENCIES = 1 << 15 };

/* Covers only the training steps, if there are any, so that start-up and shutdown do not mask their frequency. */
json_t *ft_page_spectrum(const ft_selection *selection, ft_arena *arena) {
    const ft_job *job = selection->job;
    const size_t steps = job ? ft_min(job->step_count, MAX_STEPS) : 0;
    const double from_s = steps ? ft_job_step(job, 0)->start_s : selection->from_s,
                 to_s = steps ? ft_job_step(job, steps - 1)->end_s : selection->to_s,
                 periods = steps ? fmin((to_s - from_s) / job->period_s.value, 4 * MAX_STEPS) : 0;
    size_t bins = MIN_BINS;
    while ((double)bins < BINS_PER_STEP * periods) bins *= 2;
    const ft_series bytes = ft_selection_bytes(selection, FT_WITHIN, from_s, to_s, bins, arena);
    const ft_series power = ft_spectrum_of(&bytes, arena).power;
    double peak_hz = 0;
    const bool peaks = ft_series_peaks(&power, 0, INFINITY, &peak_hz, 1, arena) > 0;

    /* Merged bins keep their maximum, because a peak can be one bin wide. */
    const size_t room = ft_selection_room(selection, ROOM_FOR_FREQUENCIES), each = (power.count + room - 1) / room,
                 count = power.count / each;
    double *highest = FT_NEW(arena, double, count);
    for (size_t i = 0; i < count * each; i++) highest[i / each] = fmax(highest[i / each], power.value[i]);
    json_t *spectrum = ft_json_with(ft_page_levels(highest, count), "origin", json_real(-power.width / 2));
    spectrum = ft_json_with(spectrum, "width", json_real(power.width * (double)each));
    spectrum = ft_json_with(spectrum, "steps", ft_json_count(steps));
    return ft_json_with(spectrum, "peak_hz", peaks ? json_real(peak_hz) : json_null());
}
