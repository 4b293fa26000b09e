/* Draws what a job's hosts send, before and after defenses. Receivers are left out, as a defense may hide them. */
#include "output/page/page.h"

#include "base/parallel.h"

#include <string.h>

enum { ROOM_FOR_BINS = 400000, MAX_BINS = 1 << 14, MIN_BINS = 1 << 8, MAX_STEPS = 100 };

typedef struct {
    double until_s; /* a long run is cut here, so that single steps can still be seen */
    size_t bins;
    const ft_job *job;
} chart_frame;

typedef struct {
    const chart_frame *frame;
    const ft_trace *trace;
    json_t *rate;
} rate_request;

static chart_frame frame_for(const ft_job *job, size_t pictures) {
    const bool is_long = job && job->step_count > MAX_STEPS;
    return (chart_frame){is_long ? ft_job_step(job, MAX_STEPS - 1)->end_s : INFINITY,
                         ft_max(MIN_BINS, ft_min(MAX_BINS, ROOM_FOR_BINS / pictures)), job};
}

static ft_status draw(void *context, ft_arena *arena, ft_error *err) {
    rate_request *s = context;
    const ft_selection selection = ft_selection_of(s->trace, s->frame->job, arena);
    const double to_s = fmin(selection.to_s, s->frame->until_s);
    s->rate = ft_page_rate(ft_selection_bytes(&selection, FT_SENT, 0, to_s, s->frame->bins, arena));
    return s->rate ? FT_OK : ft_out_of_memory(err);
}

/* NULL when out of memory. */
static json_t *rate_of(const chart_frame *frame, const ft_trace *trace) {
    rate_request s = {frame, trace, NULL};
    return ft_with_scratch(draw, &s, NULL) == FT_OK ? s.rate : NULL;
}

typedef struct {
    chart_frame frame;
    const ft_trace *trace;
    ft_defend_options how;
    const char *const *specs;
    json_t **drawn; /* a rate, or the reason why there is none */
} batch;

static ft_status replay(void *context, size_t index, ft_error *err) {
    const batch *s = context;
    if (!s->specs[index] || strcmp(s->specs[index], "none") == 0) return FT_OK;
    ft_error fault;
    ft_defense *defense = NULL;
    ft_defended *defended = NULL;
    ft_status status = ft_defense_parse(s->specs[index], &defense, &fault);
    if (status == FT_OK) status = ft_defend(s->trace, defense, &s->how, &defended, &fault);
    s->drawn[index] = status == FT_OK ? rate_of(&s->frame, ft_defended_trace(defended)) : ft_json_text(fault.message);
    ft_defended_free(defended);
    ft_defense_free(defense);
    return s->drawn[index] && status != FT_ERR_MEMORY ? FT_OK : ft_out_of_memory(err);
}

static json_t *replays_json(const chart_frame *frame, const ft_trace *before, json_t *after) {
    return json_pack("{so so sb}", "before", rate_of(frame, before), "after", after, "cut", isfinite(frame->until_s));
}

ft_status ft_page_add_replays(const ft_page *page, const ft_trace *trace, ft_defend_options how,
                              const char *const *specs, size_t count, uint32_t threads, ft_error *err) {
    json_t **drawn = FT_NEW(page->arena, json_t *, count);
    ft_analysis *analysis;
    FT_TRY(ft_analyze(trace, NULL, &analysis, err));
    how.analysis = analysis;
    batch s = {frame_for(ft_analysis_job(analysis, how.job ? how.job - 1 : 0), count + 1), trace, how, specs, drawn};
    const ft_status status = ft_run_tasks(replay, &s, count, threads, err);
    json_t *after = json_array();
    for (size_t i = 0; i < count; i++) after = ft_json_append(after, drawn[i] ? drawn[i] : json_null());
    json_t *replays = replays_json(&s.frame, trace, after);
    ft_analysis_free(analysis);
    ft_page_set(page, page->data, "replays", replays);
    return status;
}

/* A tunnel may give the hosts other names, so where the job's own show nothing, all the traffic is drawn. */
static json_t *deployed_rate(const chart_frame *frame, const ft_trace *after) {
    json_t *rate = rate_of(frame, after);
    if (json_real_value(json_object_get(rate, "unit")) != 0) return rate;
    json_decref(rate);
    return rate_of(&(chart_frame){frame->until_s, frame->bins, NULL}, after);
}

ft_status ft_page_add_deployments(const ft_page *page, const ft_trace *before, const ft_trace *const *after,
                                  size_t count, uint32_t job, ft_error *err) {
    ft_analysis *analysis;
    FT_TRY(ft_analyze(before, NULL, &analysis, err));
    const chart_frame frame = frame_for(ft_analysis_job(analysis, job ? job - 1 : 0), count + 1);
    json_t *rates = json_array();
    for (size_t i = 0; i < count; i++) rates = ft_json_append(rates, deployed_rate(&frame, after[i]));
    json_t *replays = replays_json(&frame, before, rates);
    ft_analysis_free(analysis);
    ft_page_set(page, page->data, "replays", replays);
    return FT_OK;
}
