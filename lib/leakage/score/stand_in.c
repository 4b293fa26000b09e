/* The job that attackers examine. For a large job it is a sample, which must not flatter a defense. */
#include "leakage/score/board.h"

#include "base/pages.h"
#include "base/stats.h"

#include <sys/mman.h>

enum { MAX_UNSAMPLED_HOSTS = 32 };
static const double SAME_PERIOD = 0.05;

static bool needs_all_hosts(const char *spec) {
    ft_defense *defense;
    if (ft_defense_parse(spec, &defense, NULL) != FT_OK) return true;
    const bool needs = ft_sample_obstacle(defense);
    ft_defense_free(defense);
    return needs;
}

static bool wants_sample(const ft_score *score) {
    const ft_score_options *o = &score->options;
    if (o->site_count > 0 || o->sampling == FT_SAMPLING_NEVER) return false;
    for (size_t i = 0; i < o->defense_count; i++)
        if (needs_all_hosts(o->defenses[i])) return false;
    return o->sampling == FT_SAMPLING_ALWAYS || score->subject.job->host_count > MAX_UNSAMPLED_HOSTS;
}

/* A sample in which the analysis does not find the job's steps would hide them from the attackers too. */
static bool shows_the_steps(const ft_job *sampled, const ft_job *whole) {
    return sampled && 2 * sampled->step_count > whole->step_count &&
           ft_near(sampled->period_s.value, whole->period_s.value, SAME_PERIOD);
}

/* From here on only the samples are replayed, unless a recommendation must fit the trace's other jobs too. */
static void release_trace(const ft_score *score) {
    const ft_score_options *o = &score->options;
    const ft_trace *trace = score->subject.trace;
    if (o->release_trace && (o->job || !ft_has_budget(o) || ft_analysis_job_count(score->subject.analysis) == 1))
        ft_advise_pages(ft_trace_transfers(trace), ft_trace_transfers(trace) + ft_trace_count(trace), MADV_DONTNEED);
}

/* Costs come from all hosts if no ample sample exists, or if a sample would underprice delays and all are cheap. */
static ft_status choose_priced_hosts(ft_score *score, ft_error *err) {
    const ft_subject *whole = &score->subject;
    const bool prefers_whole = score->options.sampling == FT_SAMPLING_AUTO && score->sample->rounds_each_s > 0 &&
                               ft_is_cheap_to_replay(whole->trace);
    if (!prefers_whole) FT_TRY(ft_sample_job(whole->trace, whole->job, FT_SAMPLE_AMPLE, &score->ample_sample, err));
    score->sampled_hosts = score->sample->host_count;
    score->prices_whole = !score->ample_sample;
    if (score->prices_whole) return FT_OK;
    score->sampled_hosts = ft_max(score->sampled_hosts, score->ample_sample->host_count);
    release_trace(score);
    const bool may_clash = score->strategy == FT_STRATEGY_HYBRID; /* only the ample sample keeps hosts for that */
    if (may_clash || score->ample_sample->host_count != score->sample->host_count) return FT_OK;
    ft_sample_free(score->ample_sample);
    score->ample_sample = NULL;
    return FT_OK;
}

ft_status ft_choose_stand_in(ft_score *score, ft_error *err) {
    const ft_subject *whole = &score->subject;
    score->stand_in = *whole;
    if (wants_sample(score)) FT_TRY(ft_sample_job(whole->trace, whole->job, FT_SAMPLE_SMALLEST, &score->sample, err));
    if (!score->sample) return FT_OK;
    FT_TRY(ft_analyze(score->sample->trace, NULL, &score->sample_analysis, err));
    if (!shows_the_steps(ft_analysis_job(score->sample_analysis, 0), whole->job)) {
        ft_drop_sample(score);
        return FT_OK;
    }
    FT_TRY(ft_subject_of(score->sample->trace, score->sample_analysis, 0, &score->stand_in, &score->arena, err));
    score->stand_in.whole_job = whole->job;
    score->stand_in.copies = fmax(1, whole->step_bytes / score->stand_in.step_bytes);
    return choose_priced_hosts(score, err);
}

void ft_drop_sample(ft_score *score) {
    ft_analysis_free(score->sample_analysis);
    ft_sample_free(score->sample);
    ft_sample_free(score->ample_sample);
    score->sample_analysis = NULL;
    score->sample = score->ample_sample = NULL;
}

/* The parameter that sets a defense's noise, and the power of it with which the variance grows. */
static const struct {
    const ft_defense_kind *kind;
    const char *parameter;
    double power;
} NOISES[] = {
    {&ft_defense_dummies, "rate", 1}, {&ft_defense_jitter, "max", 2}, {&ft_defense_netshaper, "sensitivity", 2}};

static ft_argument *argument_of(ft_defense_use *use, const char *name) {
    return use->arguments + (ft_argument_named(use, name) - use->arguments);
}

/* Each link draws its own noise, so an observer who averages n like links divides the variance by n. */
bool ft_average_noise(const ft_subject *s, ft_defense *defense) {
    bool changed = false;
    for (ft_defense_use *use = defense->uses; ft_is_sample(s) && use < defense->uses + defense->count; use++)
        for (size_t i = 0; i < FT_COUNT(NOISES); i++) {
            if (use->kind != NOISES[i].kind) continue;
            argument_of(use, NOISES[i].parameter)->number /= pow(s->copies, 1 / NOISES[i].power);
            changed = true;
        }
    return changed;
}

/* A sample of some rails shows only their share of the gradients. */
void ft_share_padding(const ft_subject *s, ft_defense *defense) {
    const double share = s->job->model->gradient_bytes.value / s->whole_job->model->gradient_bytes.value;
    for (ft_defense_use *use = defense->uses; share > 0 && use < defense->uses + defense->count; use++)
        if (use->kind == &ft_defense_pad_gradients) argument_of(use, "to")->number *= share;
}
