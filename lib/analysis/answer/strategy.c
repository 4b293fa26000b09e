/* Picks the workload, the strategy and its degrees. Each is the answer with the most weight among the fits. */
#include "analysis/study.h"

/* Where the leading answer has less of the weight than this, the fits do not agree, and none is reported. */
static const double AGREEMENT = 0.5;

const char *ft_variant_of(const ft_job_fit *fit) {
    const ft_fit *main_fit = fit->fits[fit->main_axis];
    const uint32_t shard = ft_axis_in(fit, FT_ROLE_SHARD);
    if (shard != FT_NONE && fit->fits[shard]->scheme->strategy == FT_STRATEGY_SHARDED_DATA) return "HSDP";
    return main_fit->scheme->hidden_part && fit->roles[fit->main_axis] == FT_ROLE_DATA ? main_fit->scheme->name
                                                                                       : main_fit->layout.variant;
}

static bool same_workload(const ft_job_fit *a, const ft_job_fit *b) { return a->workload == b->workload; }

static bool same_strategy(const ft_job_fit *a, const ft_job_fit *b) {
    return same_workload(a, b) && a->strategy == b->strategy && a->dp == b->dp && a->tp == b->tp && a->pp == b->pp;
}

/* Finds the answer with the most weight, among all fits or those with the workload of `within`. Returns its best fit,
 * and sets its weight. */
static const ft_job_fit *leader_of(ft_job_fits fits, const ft_job_fit *within,
                                   bool (*agree)(const ft_job_fit *, const ft_job_fit *), double *weight) {
    enum { MAX_TRIED = 32 };
    const ft_job_fit *leader = within ? within : fits.at;
    *weight = 0;
    for (size_t i = 0; i < ft_min(fits.count, MAX_TRIED); i++) {
        if (within && !same_workload(&fits.at[i], within)) continue;
        double sum = 0;
        FT_EACH (other, fits) sum += agree(&fits.at[i], other) ? other->weight : 0;
        if (sum > *weight) *weight = sum, leader = &fits.at[i];
    }
    return leader;
}

static ft_topology topology_of(const ft_job_fit *fit) {
    const ft_mixture *m = &fit->fits[0]->traffic->mixture;
    if (fit->axis_count > 1) return FT_TOPOLOGY_HIERARCHICAL;
    return m->share[FT_PATTERN_ALL_TO_ALL] > 0 ? FT_TOPOLOGY_ALL_TO_ALL : ft_mixture_topology(m);
}

/* From one port, the hosts seen are only a lower bound on a degree. The degree is left unknown unless --world-size
 * settles it. */
static void widen_for_one_port(ft_study *study) {
    const ft_job_fit *fit = study->best;
    const ft_analysis_options *options = study->setting.options;
    ft_parallelism *p = &study->parallelism;
    uint32_t *open = NULL, opened = 0;
    for (size_t axis = 0; axis < fit->axis_count; axis++) {
        const ft_role role = fit->roles[axis];
        if (!fit->fits[axis]->traffic->mixture.partial && !(study->explanation.grid.one_port && role != FT_ROLE_TENSOR))
            continue;
        open = role == FT_ROLE_TENSOR ? &p->tp : role == FT_ROLE_PIPELINE ? &p->pp : &p->dp;
        opened += *open != 0;
        *open = 0;
    }
    if (!open) return;
    p->reason = "one host's port shows its neighbours, not how many ranks there are";
    const uint32_t nodes = options->world_size / (uint32_t)study->explanation.nodes.likely_gpus;
    const uint32_t others = (p->dp ? p->dp : 1) * (p->tp ? p->tp : 1) * (p->pp ? p->pp : 1);
    if (opened == 1 && nodes >= 2 * others && nodes % others == 0) *open = nodes / others, p->reason = NULL;
}

static void describe(ft_parallelism *p, const ft_job_fit *fit) {
    const uint32_t shard = ft_axis_in(fit, FT_ROLE_SHARD), pipeline = ft_axis_in(fit, FT_ROLE_PIPELINE);
    const ft_layout *layout = &fit->fits[shard != FT_NONE ? shard : fit->main_axis]->layout;
    p->strategy = fit->strategy;
    p->variant = ft_variant_of(fit);
    p->zero_stage = layout->zero_stage;
    p->micro_batches = layout->micro_batches;
    p->buckets = layout->buckets;
    p->layers = layout->layers;
    p->support.evidence = layout->evidence;
    if (shard != FT_NONE) p->shard_size = (uint32_t)fit->fits[shard]->traffic->ranks;
    if (pipeline == FT_NONE) return;
    p->schedule = fit->fits[pipeline]->layout.schedule;
    p->micro_batches = fit->fits[pipeline]->layout.micro_batches;
}

void ft_study_strategy(ft_study *study) {
    const ft_explanation *e = &study->explanation;
    double of_workload, of_strategy;
    const ft_job_fit *leader = leader_of(e->fits, NULL, same_workload, &of_workload);
    const ft_job_fit *fit = study->best = leader_of(e->fits, leader, same_strategy, &of_strategy);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a job has a fit */
    const char *evidence = fit->fits[fit->main_axis]->layout.evidence;
    const bool trains = fit->workload == FT_WORKLOAD_TRAINING;
    const double steps_bits = study->steps_margin_bits = trains ? ft_steps_margin(study) : INFINITY;
    ft_parallelism *p = &study->parallelism;
    *p = (ft_parallelism){.topology = topology_of(fit), .rails = (uint32_t)e->rails.count};
    study->job.workload = fit->workload;
    if (!fit->workload) {
        study->job.workload_support.evidence = p->reason = p->support.evidence = evidence;
        return;
    }
    study->job.workload_support = ft_claim_with(
        study, FT_CLAIM_JOB, ft_margin_of_both(ft_margin_of(of_workload), steps_bits + 1),
        trains ? "the same exchange repeats at a steady pace; other software could look like that too" : evidence);
    p->dp = fit->dp, p->tp = fit->tp, p->pp = fit->pp;
    describe(p, fit);
    widen_for_one_port(study);
    if (!fit->strategy || of_strategy < AGREEMENT * of_workload) {
        *p = (ft_parallelism){.topology = p->topology, .rails = p->rails};
        p->reason = p->support.evidence = fit->strategy ? "several schemes fit about as well" : evidence;
        return;
    }
    p->support = ft_claim_with(study, FT_CLAIM_STRATEGY, ft_margin_of_both(ft_margin_of(of_strategy), steps_bits + 1),
                               p->support.evidence);
}
