/* One CSV table of an analysis. An unknown value is an empty field. */
#include "analysis/study.h"
#include "output/analysis.h"

#include <errno.h>

enum { BINS_PER_STEP = 64, MIN_BINS = 1 << 10, MAX_BINS = 1 << 18 };

typedef struct {
    ft_writer *w;
    size_t job, step;
} row;

static void put_whole(ft_writer *w, double value) { ft_put(w, isfinite(value) ? ",%.0f" : ",", value); }

static void put_steps(row *r, const ft_study *study) {
    FT_EACH (step, study->steps)
        ft_put(r->w, "%zu,%td,%.9f,%.9f,%.9f,%.0f\n", r->job, step - study->steps.at, step->start_s, step->end_s,
               step->end_s - step->start_s, step->bytes);
}

static void put_collective(void *context, const ft_collective *c) {
    const row *r = context;
    ft_put(r->w, "%zu,%zu,%zu,%s,%.9f,%.9f", r->job, r->step, c->group, ft_operation_name(c->operation), c->start_s,
           c->end_s);
    const double values[] = {c->bytes.value, c->bytes.low, c->bytes.high, c->bus_bytes_each_s};
    for (size_t i = 0; i < FT_COUNT(values); i++) put_whole(r->w, values[i]);
    ft_put(r->w, "\n");
}

static void put_collectives(row *r, const ft_study *study) {
    for (r->step = 0; r->step < ft_max(1, study->job.step_count) && !r->w->failure; r->step++)
        ft_job_collectives(&study->job, r->step, put_collective, r);
}

static void put_phases(row *r, const ft_study *study) {
    FT_EACH (phase, study->phases) {
        ft_put(r->w, "%zu,%s,%.9f,%.9f,%.0f,", r->job, ft_phase_name(phase->phase), phase->start_s, phase->end_s,
               phase->bytes);
        if (phase->destination) ft_put_csv(r->w, phase->destination);
        ft_put(r->w, "\n");
    }
}

typedef struct {
    const row *row;
    const ft_study *study;
    bool spectrum;
} curve;

static ft_status put_curve(void *context, ft_arena *arena, ft_error *err) {
    (void)err;
    const curve *c = context;
    const row *r = c->row;
    const ft_study *study = c->study;
    const bool spectrum = c->spectrum;
    const ft_intervals busy = ft_busy_intervals(study->found.links, -INFINITY, INFINITY, 0, arena);
    const double from_s = busy.at[0].low, to_s = busy.at[busy.count - 1].high;
    size_t bins = MIN_BINS;
    while (bins < MAX_BINS && (double)bins < BINS_PER_STEP * (to_s - from_s) / study->job.period_s.value) bins *= 2;
    ft_series series = ft_series_of(study->found.links, FT_ALL_TIME, (ft_range){from_s, to_s}, bins, arena);
    if (spectrum) series = ft_spectrum_of(&series, arena).power;
    for (size_t i = spectrum; i < series.count; i++) {
        double at = series.origin + (double)i * series.width;
        if (spectrum)
            ft_put(r->w, "%zu,%.9g,%.9g,%.6g\n", r->job, at, 1 / at, series.value[i]);
        else
            ft_put(r->w, "%zu,%.9f,%.9f,%.0f\n", r->job, at, at + series.width, series.value[i]);
    }
    return FT_OK;
}

void ft_put_analysis_table(ft_writer *w, const ft_analysis_report *report) {
    static const char *const HEADERS[] = {
        [FT_TABLE_STEPS] = "step,start_s,end_s,duration_s,bytes",
        [FT_TABLE_COLLECTIVES] = "step,group,kind,start_s,end_s,bytes,bytes_low,bytes_high,bus_bytes_per_s",
        [FT_TABLE_PHASES] = "phase,start_s,end_s,bytes,destination",
        [FT_TABLE_SERIES] = "start_s,end_s,bytes",
        [FT_TABLE_SPECTRUM] = "frequency_hz,period_s,power"};
    ft_analysis_form form = report->options.form;
    ft_put(w, "job,%s\n", HEADERS[form]);
    for (size_t i = report->first; i < report->end; i++) {
        const ft_study *study = report->analysis->jobs.at[i];
        row r = {w, i + 1, 0};
        switch (form) {
        case FT_TABLE_STEPS: put_steps(&r, study); break;
        case FT_TABLE_COLLECTIVES: put_collectives(&r, study); break;
        case FT_TABLE_PHASES: put_phases(&r, study); break;
        default:
            if (ft_with_scratch(put_curve, &(curve){&r, study, form == FT_TABLE_SPECTRUM}, NULL) != FT_OK)
                w->failure = ENOMEM;
        }
    }
}
