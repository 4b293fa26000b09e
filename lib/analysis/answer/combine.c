/* A fit of the whole job takes one fit from each axis. The axes must use one backend, and have roles that go together.
 */
#include "analysis/answer/explanation.h"

/* Of each axis's fits, the best few are tried with those of the others. */
enum { MAX_TRIED = 10, MAX_OF_A_SCHEME = 2 };

/* How often a backend without support for rails is seen on several rails, because it is run once for each NIC. */
static const double RAILS_ALL_THE_SAME = 0.1;

/* How often two axes have one role, as in a hierarchical all-reduce, or context parallelism beside tensor parallelism.
 */
static const double ROLE_TWICE = 0.02;

/* HSDP's replicas reduce exactly the gradients that its shards hold. By chance, the logarithm of the ratio of the two
 * sizes would lie anywhere in a range ANY_RATIO wide. OTHER_GRADIENTS is how often the sizes differ in a true HSDP job.
 */
static const double ANY_RATIO = 3, OTHER_GRADIENTS = 0.03;

uint32_t ft_axis_in(const ft_job_fit *fit, ft_role role) {
    for (uint32_t axis = 0; axis < fit->axis_count; axis++)
        if (fit->roles[axis] == role) return axis;
    return FT_NONE;
}

static ft_role role_of(const ft_fit *fit) {
    return fit->traffic->mixture.share[FT_PATTERN_RELAY] > 0 && fit->scheme->workload ? FT_ROLE_PIPELINE
                                                                                      : fit->scheme->role;
}

static double share_of(const ft_fit *fit, size_t axis_count) {
    return axis_count > 1 ? fit->scheme->hybrid_share : fit->scheme->share[fit->backend->id];
}

/* Nests two axes that both reduce gradients, and returns the cost. The inner axis sends more, and the outer one reduces
 * the inner one's shards. */
static double nest(ft_job_fit *job, size_t a, size_t b, const ft_nodes *nodes) {
    const bool a_is_inner =
        job->fits[a]->traffic->mixture.member_bytes.value > job->fits[b]->traffic->mixture.member_bytes.value;
    const ft_fit *inner = job->fits[a_is_inner ? a : b], *outer = job->fits[a_is_inner ? b : a];
    job->roles[a_is_inner ? a : b] = FT_ROLE_SHARD;
    const ft_estimate whole = ft_buffer_bytes(inner, inner->layout.gradient_pass, nodes),
                      shard = ft_buffer_bytes(outer, outer->layout.gradient_pass, nodes);
    const double ranks = inner->traffic->ranks;
    const bool same = shard.low * ranks <= whole.high && whole.low <= shard.high * ranks;
    const double tolerance = log(whole.high / whole.low * shard.high / shard.low);
    const bool hybrid_sharded =
        inner->scheme->strategy == FT_STRATEGY_SHARDED_DATA && outer->scheme->strategy == FT_STRATEGY_DATA;
    return ft_bits((hybrid_sharded ? 1 : ROLE_TWICE) * (same ? ANY_RATIO / tolerance : OTHER_GRADIENTS));
}

static double role_bits(ft_job_fit *job, const ft_nodes *nodes) {
    double bits = 0;
    for (size_t a = 0; a < job->axis_count; a++) {
        for (size_t b = 0; b < a; b++) {
            if (job->roles[a] != job->roles[b] || job->roles[a] == FT_ROLE_OTHER) continue;
            const bool nests = job->roles[a] == FT_ROLE_DATA && ft_axis_in(job, FT_ROLE_SHARD) == FT_NONE;
            bits += nests ? nest(job, a, b, nodes) : ft_bits(job->roles[a] == FT_ROLE_TENSOR ? ROLE_TWICE : 1e-4);
        }
    }
    return bits;
}

static void name_strategy(ft_job_fit *job) {
    static const ft_role FIRST[] = {FT_ROLE_SERVER, FT_ROLE_EXPERT, FT_ROLE_DATA, FT_ROLE_PIPELINE, FT_ROLE_TENSOR};
    for (size_t i = FT_COUNT(FIRST); i--;)
        if (ft_axis_in(job, FIRST[i]) != FT_NONE) job->main_axis = ft_axis_in(job, FIRST[i]);
    job->dp = job->tp = job->pp = 1;
    bool known = true;
    for (size_t axis = 0; axis < job->axis_count; axis++) {
        const ft_fit *fit = job->fits[axis];
        const ft_role role = job->roles[axis];
        uint32_t *degree = role == FT_ROLE_TENSOR ? &job->tp : role == FT_ROLE_PIPELINE ? &job->pp : &job->dp;
        *degree *= (uint32_t)fit->traffic->ranks - (uint32_t)fit->traffic->mixture.servers;
        known &= fit->scheme->strategy != FT_STRATEGY_UNKNOWN;
    }
    const uint32_t shard = ft_axis_in(job, FT_ROLE_SHARD);
    job->strategy = job->roles[job->main_axis] == FT_ROLE_PIPELINE ? FT_STRATEGY_PIPELINE
                                                                   : job->fits[job->main_axis]->scheme->strategy;
    if (shard != FT_NONE && job->strategy == FT_STRATEGY_DATA) job->strategy = job->fits[shard]->scheme->strategy;
    if ((job->dp > 1) + (job->tp > 1) + (job->pp > 1) > 1) job->strategy = FT_STRATEGY_HYBRID;
    if (!known) job->strategy = FT_STRATEGY_UNKNOWN;
}

/* Fills in the roles, the strategy and the cost. Returns false if the fits cannot belong to one job. */
static bool complete(ft_job_fit *job, const ft_nodes *nodes, ft_dtype dtype) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a job has an axis */
    job->workload = job->fits[0]->scheme->workload;
    const ft_backend *backend = job->fits[0]->backend;
    job->bits = ft_bits(backend->share * (nodes->several_rails && !backend->rails ? RAILS_ALL_THE_SAME : 1));
    for (size_t axis = 0; axis < job->axis_count; axis++) {
        const ft_fit *fit = job->fits[axis];
        if (fit->scheme->workload != job->workload) return false;
        job->roles[axis] = role_of(fit);
        if (axis)
            job->bits -= fmin(fit->costs[FT_COST_BACKEND], job->fits[0]->costs[FT_COST_BACKEND]); /* it counts once */
        job->bits += fit->bits + ft_bits(share_of(fit, job->axis_count));
    }
    job->bits += role_bits(job, nodes);
    name_strategy(job);
    const ft_fit *main_fit = job->fits[job->main_axis];
    double odds[FT_WIDTHS];
    if (dtype)
        job->bits += ft_bits(ft_width_odds(
            main_fit, ft_buffer_bytes(main_fit, main_fit->layout.gradient_pass, nodes).value, dtype, odds));
    return isfinite(job->bits);
}

typedef FT_LIST(const ft_fit *) shortlist;

static shortlist best_of(ft_fits fits, ft_backend_id backend, size_t axis_count, ft_arena *scratch) {
    FT_LIST(ft_ranked) ranked = {0};
    for (uint32_t i = 0; i < fits.count; i++)
        if (fits.at[i].backend->id == backend)
            FT_PUSH(scratch, ranked, (ft_ranked){-fits.at[i].bits - ft_bits(share_of(&fits.at[i], axis_count)), i});
    ft_rank(ranked.at, ranked.count);
    shortlist best = {0};
    FT_EACH (next, ranked) {
        const ft_fit *fit = &fits.at[next->index];
        size_t alike = 0;
        for (size_t i = 0; axis_count > 1 && i < best.count; i++) alike += best.at[i]->scheme == fit->scheme;
        const bool is_null = fit->layout.unexplained && !alike;
        if (axis_count == 1 || is_null || (alike < MAX_OF_A_SCHEME && best.count < MAX_TRIED))
            FT_PUSH(scratch, best, fit);
    }
    return best;
}

double ft_combine_fits(const ft_fits *by_axis, size_t axis_count, const ft_nodes *nodes, ft_dtype dtype,
                       ft_job_fits *combined, const ft_worker *worker) {
    ft_arena *scratch = worker->scratch;
    const void *mark = scratch->last;
    ft_job_fits all = {0};
    for (ft_backend_id backend = 0; backend < FT_BACKEND_COUNT; backend++) {
        shortlist lists[FT_MAX_AXES];
        size_t ways = 1;
        for (size_t axis = 0; axis < axis_count; axis++)
            ways *= (lists[axis] = best_of(by_axis[axis], backend, axis_count, scratch)).count;
        for (size_t way = 0; way < ways; way++) {
            ft_job_fit job = {.axis_count = axis_count};
            for (size_t axis = 0, rest = way; axis < axis_count; rest /= lists[axis++].count)
                job.fits[axis] = lists[axis].at[rest % lists[axis].count];
            if (complete(&job, nodes, dtype)) FT_PUSH(scratch, all, job);
        }
    }
    ft_ranked *order = FT_ROOM(scratch, ft_ranked, all.count);
    for (uint32_t i = 0; i < all.count; i++) order[i] = (ft_ranked){-all.at[i].bits, i};
    ft_rank(order, all.count);
    *combined = (ft_job_fits){FT_ROOM(worker->arena, ft_job_fit, all.count), all.count};
    double sum = 0;
    for (size_t i = 0; i < all.count; i++) {
        combined->at[i] = all.at[order[i].index];
        sum += combined->at[i].weight = exp2(order[i].key - order[0].key);
    }
    FT_EACH (fit, *combined) fit->weight /= sum;
    ft_arena_release(scratch, mark);
    return all.count ? combined->at[0].bits - log2(sum) : INFINITY;
}
