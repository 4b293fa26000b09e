/* Tells the user what was done to the inputs' times. */
#include "input/load/loader.h"

#include "base/array.h"
#include "base/units.h"

#include <stdio.h>
#include <stdlib.h>

static ft_shown show(int64_t ns) { return ft_show_seconds(ft_seconds_of(llabs(ns))); }

static ft_status add_set_back(ft_input *input, const char *path, ft_set_back step, ft_error *err) {
    char *copy =
        FT_RESERVE(input->set_backs, input->set_back_capacity, input->set_back_count + 1) ? strdup(path) : NULL;
    if (!copy) return ft_out_of_memory(err);
    input->set_backs[input->set_back_count++] = (ft_clock_step){copy, step};
    return FT_OK;
}

static int64_t aligned_ns(const ft_source *s, int64_t shift_ns, int64_t time_ns) {
    return s->series ? ft_map_time(&s->series->fit.map, shift_ns, time_ns, &(size_t){0}) : time_ns;
}

ft_status ft_note_set_backs(ft_loader *l, const ft_source *source, ft_error *err) {
    const ft_monotonic *m = &source->file->monotonic;
    const char *name = source->file->stream.name;
    for (size_t i = 0; i < m->set_back_count; i++) {
        ft_set_back step = m->set_backs[i];
        ft_remark(&l->input->notes,
                  "the clock of %.200s was set back by about %s after %s; later times were moved on by that", name,
                  show(step.step_ns).text, show(step.time_ns - source->first_ns).text);
        step.time_ns = aligned_ns(source, source->shift_ns, step.time_ns);
        FT_TRY(add_set_back(l->input, source->path, step, err));
    }
    if (m->unmended_ns >= FT_NS_PER_S)
        ft_remark(
            &l->input->notes,
            "time goes back by %s after %s packets of %.200s, and was left so, since the flows do not show a clock "
            "that was set back; if files were joined, give them separately",
            show(m->unmended_ns).text, ft_show_count(m->unmended_after).text, name);
    if (m->records) l->input->last_shift_ns = source->shift_ns + m->ends.shift_ns;
    return FT_OK;
}

static ft_status note_offset(ft_input *input, const ft_source *s, ft_error *err) {
    const ft_source *series = s->series;
    if (!FT_RESERVE(input->clocks, input->clock_capacity, input->clock_count + 1)) return ft_out_of_memory(err);
    ft_clock_offset *c = &input->clocks[input->clock_count++];
    *c = (ft_clock_offset){strdup(s->path),  strdup(series->clock->path), s->offset_ns,
                           series->fit.rate, series->fit.rate_error,      series->shared_packets};
    if (!c->path || !c->reference) return ft_out_of_memory(err);
    if (s != series || series->fit.map.count == 0) return FT_OK;
    char drift[64] = "";
    if (fabs(c->drift) >= 0.5e-6)
        snprintf(drift, sizeof drift, ", %s %ld ppm on it", c->drift > 0 ? "loses" : "gains",
                 lround(fabs(c->drift) * 1e6));
    ft_remark(&input->notes, "the clock of %.200s is %s %s that of %.200s%s, and was aligned with it", s->path,
              show(s->offset_ns).text, s->offset_ns > 0 ? "behind" : "ahead of", c->reference, drift);
    return FT_OK;
}

ft_status ft_note_alignment(const ft_loader *l, ft_error *err) {
    for (const ft_source *s = l->sources; s < l->sources + l->source_count; s++) {
        if (s->series->clock != s->series) FT_TRY(note_offset(l->input, s, err));
        if (s->set_back.step_ns == 0) continue;
        ft_remark(&l->input->notes,
                  "the clock was set back by about %s just before %.200s; later times were moved on by that",
                  show(s->set_back.step_ns).text, s->path);
        ft_set_back step = s->set_back;
        step.time_ns = aligned_ns(s, 0, step.time_ns);
        FT_TRY(add_set_back(l->input, s->path, step, err));
    }
    return FT_OK;
}

void ft_note_stored_set_backs(const ft_loader *l) {
    const ft_parts *parts = &l->input->reduced.parts;
    for (size_t i = 0; i < parts->count && !l->from_pieces; i++) {
        const uint64_t shift_ns = ft_part_count_of(parts->at[i], FT_SHIFT_COUNT);
        if (shift_ns)
            ft_remark(&l->input->notes,
                      "%.300s was reduced from a capture whose clock was set back by about %s; later times were moved "
                      "on by that",
                      parts->at[i]->name, ft_show_seconds(ft_seconds_of((int64_t)shift_ns)).text);
    }
}
