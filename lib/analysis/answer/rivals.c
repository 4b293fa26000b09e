/* Lists the close rivals of the answer and, for --explain, every scheme and cycle that was weighed. */
#include "analysis/study.h"

#include "base/units.h"

/* A rival has at least this share of the weight. */
static const double CLOSE = 0.025;

enum { MAX_RIVALS = 4 };

static const char *name_of(const ft_study *study, const ft_job_fit *fit) {
    const char *name = fit->fits[fit->main_axis]->scheme->name;
    for (size_t axis = 0; axis < fit->axis_count; axis++)
        if (axis != fit->main_axis)
            name = ft_arena_print(study->arena, "%s with %s", name, fit->fits[axis]->scheme->name);
    return name;
}

static double gradient_bytes_of(const ft_study *study, const ft_job_fit *fit) {
    return ft_why_no_gradients(study, fit)
               ? NAN
               : ft_model_bytes(study, fit, fit->fits[fit->main_axis]->layout.gradient_pass).value;
}

static bool same_schemes(const ft_job_fit *a, const ft_job_fit *b) {
    for (size_t axis = 0; axis < a->axis_count; axis++)
        if (a->fits[axis]->scheme != b->fits[axis]->scheme) return false;
    return true;
}

static const char *why_worse(const ft_job_fit *fit, const ft_job_fit *best) {
    ft_cost worst = FT_COST_LAYOUT;
    double most = 1;
    for (ft_cost cost = 0; cost < FT_COST_COUNT; cost++) {
        double lost = 0;
        for (size_t axis = 0; axis < fit->axis_count; axis++)
            lost += fit->fits[axis]->costs[cost] - best->fits[axis]->costs[cost];
        if (lost > most) most = lost, worst = cost;
    }
    return ft_cost_reason(worst);
}

/* The best fit that gives an answer, with the weight of all fits that give it. */
typedef struct {
    const ft_job_fit *fit;
    double weight, gradient_bytes;
} answer;

typedef FT_LIST(answer) answers;

static answers gather(const ft_study *study, bool by_size) {
    enum { MAX_ANSWERS = 16 };
    answers all = {0};
    FT_PUSH(study->scratch, all, (answer){study->best, 0, gradient_bytes_of(study, study->best)});
    FT_EACH (fit, study->explanation.fits) {
        if (by_size && fit->weight < 1e-4) break;
        const double bytes = by_size ? gradient_bytes_of(study, fit) : NAN;
        answer *known = all.at;
        while (known < all.at + all.count &&
               !(same_schemes(known->fit, fit) && ft_near(known->gradient_bytes, bytes, 0.1)))
            known++;
        if (known < all.at + all.count)
            known->weight += fit->weight;
        else if (all.count < MAX_ANSWERS)
            FT_PUSH(study->scratch, all, (answer){fit, fit->weight, gradient_bytes_of(study, fit)});
    }
    return all;
}

static void list_cycles(ft_study *study) {
    const ft_cadence *cadence = &study->explanation.cadence;
    const bool has_steps = study->job.step_count > 0;
    bool listed = false;
    FT_EACH (cycle, cadence->cycles) {
        const bool accepted = has_steps && cycle->period.bytes == cadence->step_bytes;
        const char *why = cycle->rejection ? cycle->rejection : "too little of the traffic fits it";
        if (has_steps && cycle->period.bytes > cadence->step_bytes && !cycle->rejection)
            why = "it is a run of steps and a break, or a round of peers";
        FT_PUSH(study->arena, study->hypotheses,
                (ft_hypothesis){"cycle",
                                ft_arena_print(study->arena, "a step of %s", ft_show_bytes(cycle->period.bytes).text),
                                accepted,
                                {cycle->score, accepted ? "no other cycle explains more" : why},
                                NAN});
        listed |= accepted;
    }
    if (has_steps && !listed)
        FT_PUSH(study->arena, study->hypotheses,
                (ft_hypothesis){
                    "cycle",
                    ft_arena_print(study->arena, "a step of %s", ft_show_bytes(study->job.step_bytes.value).text),
                    true,
                    {cadence->score, "no other cycle explains more"},
                    NAN});
}

void ft_study_rivals(ft_study *study) {
    const void *mark = study->scratch->last;
    const answers close = gather(study, true), schemes = gather(study, false);
    ft_ranked *order = FT_ROOM(study->scratch, ft_ranked, close.count);
    for (uint32_t i = 0; i < close.count; i++) order[i] = (ft_ranked){close.at[i].weight, i};
    ft_rank(order, close.count);
    for (size_t i = 0; i < close.count; i++) {
        const answer *a = &close.at[order[i].index];
        const bool reported = a == close.at && (study->parallelism.strategy || !a->fit->strategy);
        if (!reported && a->weight >= CLOSE && study->rivals.count < MAX_RIVALS)
            FT_PUSH(
                study->arena, study->rivals,
                (ft_rival){name_of(study, a->fit), a->fit->workload, a->fit->strategy, a->weight, a->gradient_bytes});
    }
    FT_EACH (a, schemes) {
        const bool accepted = a == schemes.at;
        const char *evidence =
            accepted ? a->fit->fits[a->fit->main_axis]->layout.evidence : why_worse(a->fit, study->best);
        FT_PUSH(study->arena, study->hypotheses,
                (ft_hypothesis){"scheme", name_of(study, a->fit), accepted, {a->weight, evidence}, a->gradient_bytes});
    }
    list_cycles(study);
    ft_arena_release(study->scratch, mark);
}
