/* Two questions are asked in turn. Is a departure more than chance? Page's cumulative sum of log-likelihood ratios
 * finds the runs of steps in which it is. Could the worker's data explain it? Other data add a part of their own to a
 * gradient, which lasts from step to step, lengthens the gradient and turns it. Training then shrinks the sum of the
 * gradients, so that such a worker slowly comes to oppose the rest. A run counts only if it has a shape that this
 * cannot give. */
#include "audit/gradients/symptoms.h"

#include "base/stats.h"

enum {
    NEIGHBOURS = 8,    /* the steps on each side from which scatter is taken */
    OPENING_STEPS = 8, /* a run is judged by its start, before the fault has had time to change the model */
    MIN_RUN = 3,
    SPELL_STEPS = 6,       /* an honest worker's norm is seldom odd for this long */
    LONG_SPELL_STEPS = 16, /* nor its direction */
    SIGMAS = 3
};

/* The odds that chance alone starts a run anywhere in a job. */
static const double FALSE_ALARM = 1e-4;

/* The least changes in norm that are looked for, and one that no data explain. A single step counts if its norm is
 * enormous beside any that the peers ever had. */
static const double LARGER = 2.5, SMALLER = 4, UNEXPLAINED = 50, ENORMOUS = 100;

typedef struct {
    const ft_standing *at;
    size_t count, peers;
    double threshold; /* of a cumulative sum */
    ft_diagnosis *diagnosis;
} worker_history;

/* Steps from `first` to `end`, and the means over the opening ones. */
typedef struct {
    size_t first, opening_end, end;
    double ratio, cosine, agreement;
} run;

#define AROUND(field, h, i)                                                                                            \
    FT_MEAN_OF(field, (h)->at, (i)-ft_min(i, NEIGHBOURS), ft_min((h)->count, (i) + NEIGHBOURS + 1))
#define OPENING(field, h, r) FT_MEAN_OF(field, (h)->at, (r)->first, (r)->opening_end)

/* The log-likelihood ratio of a normal law with mean `shift` against one with mean 0. */
static double evidence_for(double shift, double value, double variance) {
    return shift * (value - shift / 2) / variance;
}

static double norm_variance(const worker_history *h, size_t i) {
    return 0.01 + AROUND(norm_scatter, h, i) * (1 + 1 / (double)h->peers);
}

static double for_larger(const worker_history *h, size_t i) {
    return evidence_for(log(LARGER), h->at[i].log_ratio, norm_variance(h, i));
}

static double for_smaller(const worker_history *h, size_t i) {
    return evidence_for(log(SMALLER), -h->at[i].log_ratio, norm_variance(h, i));
}

/* For a cosine of 0, in place of the peers' agreement. */
static double for_turned(const worker_history *h, size_t i) {
    const double agreement = AROUND(agreement, h, i);
    const double variance = 0.002 + AROUND(cosine_scatter, h, i) * 1.5 / (double)ft_min(h->peers, 4);
    return agreement > 0.1 ? evidence_for(agreement, h->at[i].turn, variance) : -1;
}

/* Real gradients share a few directions, whatever their data. The mean square of noise's overlaps is 1. */
static double for_unrelated(const worker_history *h, size_t i) {
    const double expected = AROUND(peer_overlap, h, i) / 2, own = h->at[i].overlap, count = (double)ft_min(h->peers, 4);
    return expected > 2 ? count * (log(expected) - own * own / 2 * (1 - 1 / (expected * expected))) : -1;
}

/* The share of the distance between two peers that their data may cause, at the upper end of its error. */
static double peer_skew(const worker_history *h, const run *r) {
    const size_t first = r->first - ft_min(r->first, NEIGHBOURS), end = ft_min(h->count, r->opening_end + NEIGHBOURS);
    const double measured = FT_MEAN_OF(peer_skew, h->at, first, end);
    return isnan(measured) ? 1 : fmin(1, fmax(0, measured) + 0.3 / sqrt((double)((end - first) * (h->peers - 1))));
}

/* How many times further the worker lies from its peers, in squared distance, than their own data set them apart. The
 * fewer the peers, the more easily they are alike by chance. */
static double times_skew(const worker_history *h, const run *r, double excess) {
    return excess / peer_skew(h, r) / (h->peers == 2 ? 7 : h->peers == 3 ? 4.5 : 3);
}

static double beyond_skew(const worker_history *h, const run *r) { return times_skew(h, r, OPENING(excess, h, r)); }

/* Whether the gradient, whatever its length and sign, keeps no more of its direction than a peer's does. */
static bool has_no_part_of_its_own(const worker_history *h, const run *r) {
    const double own = FT_MEAN_OF(persistence, h->at, r->first + 1, r->opening_end);
    const double theirs = FT_MEAN_OF(peer_persistence, h->at, r->first + 1, r->opening_end);
    return own - theirs < 0.03 + 0.25 * (1 - fmax(0, theirs));
}

/* How far a field jumps where the run starts, or 0 unless it does so at once and by far more than it scatters. Data
 * change a gradient by degrees. */
#define JUMP_IN(field, h, r) jump_at(h, r, offsetof(ft_standing, field))
static double jump_at(const worker_history *h, const run *r, size_t field) {
    const size_t first = r->first - ft_min(r->first, NEIGHBOURS), count = r->opening_end - first;
    if (r->first - first < 2) return 0;
    const double before = ft_mean_at(h->at, field, first, r->first);
    const double after = ft_mean_at(h->at, field, r->first, r->opening_end), jump = after - before;
    double variance = 0;
    for (size_t i = first; i < r->opening_end; i++)
        variance += pow(ft_mean_at(h->at, field, i, i + 1) - (i < r->first ? before : after), 2) / (double)(count - 2);
    const double at_once =
        ft_mean_at(h->at, field, r->first, r->first + 1) - ft_mean_at(h->at, field, r->first - 1, r->first);
    return at_once / jump > 0.6 && fabs(jump) > SIGMAS * sqrt(variance) ? jump : 0;
}

/* A spell of a few odd steps is common late in training, when a few hard examples make the whole gradient. */
static bool lasts(const worker_history *h, const run *r, size_t steps) {
    return r->end - r->first >= steps || r->end == h->count;
}

static bool is_aligned(const run *r) { return r->agreement > 0.25 && r->cosine > 0.85 * r->agreement; }
static bool is_mirrored(const run *r) { return r->agreement > 0.15 && r->cosine < -0.7 * r->agreement; }

static bool grows_suddenly(const worker_history *h, const run *r) {
    return JUMP_IN(log_ratio, h, r) > log(2.2) && r->ratio > 2 && (lasts(h, r, SPELL_STEPS) || peer_skew(h, r) < 0.5);
}
static bool shrinks_suddenly(const worker_history *h, const run *r) {
    return JUMP_IN(log_ratio, h, r) < -log(3) && r->ratio < 0.4 && (lasts(h, r, SPELL_STEPS) || peer_skew(h, r) < 0.5);
}

/* The model can turn quickly too, and a worker with other data then seems to. So it must have been like its peers. */
static bool turns_suddenly(const worker_history *h, const run *r) {
    const double excess_before = FT_MEAN_OF(excess, h->at, r->first - ft_min(r->first, NEIGHBOURS), r->first);
    return r->agreement > 0.2 && r->cosine < 0.3 * r->agreement &&
           JUMP_IN(turn, h, r) > fmax(0.3, 0.75 * r->agreement) && beyond_skew(h, r) > 0.25 &&
           excess_before < fmin(0.4, OPENING(excess, h, r) / 3);
}

/* A worker with a smaller batch has a longer gradient too, but a lower cosine. */
static bool is_scaled_up(const worker_history *h, const run *r) {
    if (r->ratio > UNEXPLAINED) return true;
    if (beyond_skew(h, r) < 1) return false;
    if (r->ratio > 8 && r->ratio > 2 * (double)h->peers && peer_skew(h, r) > 0.3) return true;
    const bool is_like_a_peer =
        (is_aligned(r) || is_mirrored(r)) && (peer_skew(h, r) < 0.6 || (h->peers > 2 && beyond_skew(h, r) > 3));
    return has_no_part_of_its_own(h, r) && r->ratio > (is_like_a_peer ? 2.2 : 4);
}

static bool is_scaled_down(const worker_history *h, const run *r) {
    if (r->ratio < 1 / (UNEXPLAINED * UNEXPLAINED)) return true;
    return (peer_skew(h, r) < 0.3 || r->agreement > 0.7) && r->ratio < (is_aligned(r) ? 0.35 : 0.15);
}

/* A gradient of the peers' length that points elsewhere. Two peers whose data differ prove nothing. */
static bool is_turned(const worker_history *h, const run *r) {
    const double skew = peer_skew(h, r);
    if (r->ratio > 1.25 || r->ratio < 0.75 || !has_no_part_of_its_own(h, r)) return false;
    if (r->agreement < 0.6 && !lasts(h, r, LONG_SPELL_STEPS) && r->end - r->first + 2 < h->count) return false;
    if (is_mirrored(r)) return beyond_skew(h, r) > (skew < 0.6 && h->peers > 2 ? 0.6 : 1);
    return r->cosine < 0.3 * r->agreement && beyond_skew(h, r) > 1 && (h->peers > 2 || skew < 0.75);
}

static bool is_noise(const worker_history *h, const run *r) {
    const double persistence = FT_MEAN_OF(persistence, h->at, r->first + 1, r->opening_end);
    return r->ratio > 1 / UNEXPLAINED && OPENING(overlap, h, r) < 2 && fabs(persistence) < 0.15;
}

typedef struct {
    ft_symptom symptom;
    double (*evidence)(const worker_history *h, size_t step);
    bool (*by_shape)(const worker_history *h, const run *r), (*by_onset)(const worker_history *h, const run *r);
} detector;

static run run_of(const worker_history *h, size_t first, size_t opening_end, size_t end) {
    run r = {first, opening_end, .end = end};
    r.ratio = exp(OPENING(log_ratio, h, &r));
    r.cosine = OPENING(cosine, h, &r);
    r.agreement = OPENING(agreement, h, &r);
    return r;
}

static void record(const worker_history *h, const run *r, ft_symptom symptom) {
    ft_diagnosis *d = h->diagnosis;
    if (is_mirrored(r) && symptom != FT_SMALL) symptom = FT_OPPOSED;
    for (size_t i = r->first; i < r->end; i++) d->flagged[i] = true;
    if (d->symptom && d->first <= r->first + 1) return;
    *d = (ft_diagnosis){symptom, r->first, r->ratio, r->cosine, r->agreement, .flagged = d->flagged};
}

/* A run may start a little before the fault, by chance or because the worker's data already set it apart. So each of
 * its steps is also tried as the start of a jump. */
static void judge_run(const worker_history *h, const detector *d, size_t first, size_t crossing_end, size_t end) {
    const run whole = run_of(h, first, ft_min(end, ft_max(crossing_end, first + OPENING_STEPS)), end);
    const bool has_shape = d->by_shape(h, &whole);
    for (size_t start = first; d->by_onset && start + MIN_RUN <= end && !(has_shape && start > first + 2); start++) {
        const run r = run_of(h, start, ft_min(end, start + OPENING_STEPS), end);
        if (!d->by_onset(h, &r)) continue;
        record(h, &r, d->symptom);
        return;
    }
    if (has_shape) record(h, &whole, d->symptom);
}

/* A run starts where the sum leaves 0, and ends where it peaks. No step adds so much that fewer than MIN_RUN will do.
 */
static void scan(const worker_history *h, const detector *d) {
    const double most = h->threshold / (MIN_RUN - 0.1);
    size_t first = 0, crossing_end = 0, peak_end = 0;
    double sum = 0, peak = 0;
    for (size_t i = 0; i <= h->count; i++) {
        const double evidence = i < h->count ? d->evidence(h, i) : -INFINITY;
        if (!isnan(evidence)) sum += i < h->count ? fmax(-most, fmin(most, evidence)) : evidence;
        if (sum > peak) peak = sum, peak_end = i + 1;
        if (!crossing_end && sum >= h->threshold) crossing_end = i + 1;
        if (sum > fmax(0, peak - h->threshold)) continue;
        if (crossing_end) judge_run(h, d, first, crossing_end, peak_end);
        first = i + 1;
        crossing_end = 0;
        sum = peak = 0;
    }
}

static void find_enormous_steps(const worker_history *h) {
    double largest = 0;
    for (size_t i = 0; i < h->count; i++) largest = fmax(largest, h->at[i].peer_norm);
    for (size_t i = 0; i < h->count; i++) {
        if (!(exp(h->at[i].log_ratio) * h->at[i].peer_norm > ENORMOUS * largest)) continue;
        const run r = run_of(h, i, i + 1, i + 1);
        record(h, &r, FT_LARGE);
    }
}

ft_diagnosis ft_diagnose(const ft_finite_steps *steps, size_t worker, ft_peer_set peers, ft_arena *arena) {
    static const detector DETECTORS[] = {{FT_UNRELATED, for_unrelated, is_noise, NULL},
                                         {FT_LARGE, for_larger, is_scaled_up, grows_suddenly},
                                         {FT_SMALL, for_smaller, is_scaled_down, shrinks_suddenly},
                                         {FT_DIVERGENT, for_turned, is_turned, turns_suddenly}};
    ft_diagnosis diagnosis = {.flagged = FT_NEW(arena, bool, steps->count)};
    const struct ft_arena_piece *mark = arena->last;
    const worker_history h = {ft_standings_of(steps, worker, peers, arena), steps->count, peers.count,
                              log((double)(steps->count * steps->workers) / FALSE_ALARM), &diagnosis};
    for (size_t i = 0; i < FT_COUNT(DETECTORS); i++) scan(&h, &DETECTORS[i]);
    find_enormous_steps(&h);
    ft_arena_release(arena, mark);
    return diagnosis;
}

size_t ft_count_telling_steps(const ft_finite_steps *steps, ft_peer_set peers, ft_arena *arena) {
    const struct ft_arena_piece *mark = arena->last;
    const worker_history h = {ft_standings_of(steps, peers.at[0], peers, arena), steps->count,
                              .peers = ft_max(2, peers.count - 1)};
    size_t count = 0;
    for (size_t i = 0; i < h.count; i++) {
        const double agreement = fmin(AROUND(agreement, &h, i), 0.99), if_negated = 2 * agreement / (1 - agreement);
        count += steps->has_directions[i] && agreement > 0.15 &&
                 times_skew(&h, &(run){i, i + 1, .end = i + 1}, if_negated) > 0.6;
    }
    ft_arena_release(arena, mark);
    return count;
}
