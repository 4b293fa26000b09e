#include "analysis/schemes/scorer.h"

#define SCHEME(name) &ft_scheme_##name,
static const ft_scheme *const SCHEMES[] = {
#include "analysis/schemes/schemes.def"
};
#undef SCHEME

/* A fit this much worse than its scheme's best is not kept. */
static const double KEPT_BITS = 8;

/* A ratio of volumes that a layout leaves free lies in a range FREE_RANGE wide, as a share of all bytes. A ratio that
 * the layout does not even bound lies in one of RANGES such ranges. */
static const double FREE_RANGE = 0.2, RANGES = 5;

/* The share of the pause between steps that a round trip within a collective may take. */
static const double ROUND_TRIP = 0.02;

/* The probability that the view is one host's port, and that traffic without sampling or loss still hides its
 * sequence of sizes. */
static const double ONE_PORT = 0.25, HIDDEN_SEQUENCE = 0.02;

/* The probability that a measurement is wrong, such as a layer taken for a micro-batch. */
static const double MISLED = 0.01;

enum { MAX_EFFORT = 1 << 21, FEW_SIZES = 3 };

struct ft_scoreboard {
    const ft_nodes *nodes;
    ft_arena *arena;
    ft_fits fits;
    double best_bits; /* of the current scheme and backend */
    size_t effort;    /* likewise: the calls and pauses in all its layouts so far */
    ft_profile part;  /* one repeat of the current traffic */
    ft_row_class row;
    size_t exchanges;
};

const char *ft_cost_reason(ft_cost cost) {
    static const char *const REASONS[FT_COST_COUNT] = {
        [FT_COST_LAYOUT] = "it fits, but is rarer, or has more free parameters",
        [FT_COST_BACKEND] = "the library that does this would send other control messages",
        [FT_COST_PATTERNS] = "it seldom uses these links in this way",
        [FT_COST_VOLUMES] = "the bytes are not divided among the links as it would divide them",
        [FT_COST_SEQUENCE] = "it does not predict where the pauses lie",
        [FT_COST_TIMING] = "the waiting is not spread over the step as its computing would spread it",
        [FT_COST_SIZES] = "the bursts are more alike, or less, than its would be",
        [FT_COST_VARIATION] = "its steps would be more alike, or less",
        [FT_COST_ARRIVALS] = "its steps would follow one another more steadily, or less",
        [FT_COST_BROADCAST] = "the start-up broadcast has another size"};
    return REASONS[cost];
}

static double trait_bits(bool seen, double expected) { return ft_bits(seen ? expected : 1 - expected); }

static double presence_bits(ft_presence sign, double expected) {
    return sign == FT_UNSEEN ? 0 : trait_bits(sign == FT_PRESENT, expected);
}

static double pattern_bits(const ft_fit *fit) {
    const ft_mixture *m = &fit->traffic->mixture;
    const bool foreign = fit->scheme == &ft_scheme_other_exchange;
    const bool any_ratio = foreign && m->share[FT_PATTERN_PAIR] > 0; /* an answer need not match its request */
    double bits =
        ft_bits(any_ratio ? fmax(m->plausibility, 0.5) : m->plausibility) + (m->partial ? ft_bits(ONE_PORT) : 0);
    for (ft_pattern p = 0; p < FT_PATTERN_COUNT; p++) {
        double usage = foreign ? ft_facts_of_pattern(p)->elsewhere : fit->backend->usage[p];
        if (fit->layout.unexplained && !foreign && p >= FT_PATTERN_ALL_TO_ALL) usage = 0.1;
        bits += ft_bits(usage) * (p == FT_PATTERN_OTHER ? sqrt(fmax(0, m->share[p])) : m->share[p] > 0);
    }
    const bool one_ring = m->share[FT_PATTERN_RING] == 1 && !m->partial && !fit->layout.unexplained;
    return bits + (one_ring ? trait_bits(m->uneven, fit->layout.uneven_links ? 0.6 : MISLED) : 0);
}

typedef struct {
    double share;
    unsigned patterns;
} demand;

static size_t list_demands(const ft_fit *fit, demand *demands) {
    size_t count = 0;
    for (ft_operation op = 0; op < (ft_operation)FT_OP_COUNT; op++) {
        if (fit->layout.volume[op] <= 0) continue;
        demands[count++] = (demand){fit->layout.volume[op], fit->backend->carries[op]};
        if (op == FT_OP_ALL_GATHER &&
            fit->layout.volume[FT_OP_ALL_REDUCE] + fit->layout.volume[FT_OP_REDUCE_SCATTER] == 0)
            demands[count - 1].patterns |= 1U << FT_PATTERN_RING; /* a lone ring has no direction to compare with */
        const size_t others = (size_t)fit->traffic->ranks - 1;
        if (op != FT_OP_BROADCAST || !fit->backend->broadcasts_by_binomial_tree || others < 2 || others & (others - 1))
            continue;
        demands[count] = (demand){fit->layout.volume[op] / (double)others, 1U << FT_PATTERN_RING};
        demands[count - 1].share -= demands[count].share;
        count++;
    }
    return count;
}

/* The operations fit the patterns if no set of operations needs more bytes than the patterns that can carry it have
 * (Hall's condition). A set that needs exactly that much has predicted a ratio, and sets `*pinned`. */
static double volume_bits(const ft_fit *fit, bool *pinned) {
    const double *share = fit->traffic->mixture.share;
    demand demands[FT_OP_COUNT + 1];
    const size_t count = list_demands(fit, demands);
    const double precision = 0.0003 + fit->traffic->error / 2 + (fit->backend->flags ? 0.01 : 0),
                 tolerance = precision + 0.015;
    double excess = 0, present = 0;
    for (unsigned set = 1; set < 1U << count; set++) {
        double needed = 0, offered = 0;
        unsigned patterns = 0;
        for (size_t i = 0; i < count; i++)
            if (set >> i & 1) needed += demands[i].share, patterns |= demands[i].patterns;
        for (ft_pattern p = 0; p < FT_PATTERN_COUNT; p++) offered += patterns >> p & 1 ? share[p] : 0;
        excess = fmax(excess, needed - offered);
        const double near = share[FT_PATTERN_TREE] > 0 ? precision / 4 : tolerance; /* a tree can match any ratio */
        *pinned |= offered > 0 && offered < 0.999 && fabs(needed - offered) < near;
    }
    for (ft_pattern p = 0; p < FT_PATTERN_OTHER; p++) present += share[p] > 0;
    const double unbounded = fmax(0, present - 1 - (*pinned ? (double)count - 1 : 0));
    const double free_bits = fmax(1, log2(FREE_RANGE / (M_PI * precision)));
    return (unbounded + fit->layout.free_ratios) * free_bits + unbounded * log2(RANGES) +
           log2(1 + pow(excess / precision, 2)) + fmin(4 * pow(excess / tolerance, 2), 8);
}

static double noise_of(const ft_profile *profile, const ft_backend *backend) {
    return fmax(profile->noise_s, backend->round_trips ? ROUND_TRIP * profile->bursts.at[0].wait_s : 0);
}

/* Whether a clear pause separates two bursts that are too large for chunks. */
static bool has_several_calls(const ft_profile *profile, const ft_backend *backend) {
    const ft_burst *all = profile->bursts.at;
    for (size_t i = 1; i < profile->bursts.count; i++)
        if (all[i].wait_s > noise_of(profile, backend) && fmin(all[i - 1].bytes, all[i].bytes) > FT_LARGEST_CHUNK)
            return true;
    return false;
}

static double sequence_bits(const ft_proposal *p, const ft_fit *fit, bool pinned) {
    const ft_traffic *t = fit->traffic;
    const ft_layout *layout = &fit->layout;
    const bool repeated = layout->micro_batches == t->repeats && t->repeats > 1;
    const bool unforeseen = t->repeats > 1 ? !repeated : t->sequences && layout->micro_batches < t->sequences;
    const double bits = unforeseen ? ft_bits(layout->unexplained ? 0.1 : 2 * MISLED) : 0;
    if (layout->calls.count) {
        ft_profile profile = repeated ? p->board->part : t->profile;
        profile.noise_s = noise_of(&profile, fit->backend);
        const double own = ft_sequence_bits(&profile, layout->calls, layout->begins_at,
                                            fit->backend->flags && p->board->nodes->flags == 0, p->scratch);
        /* A pause that is found again in each repeat of one sequence is evidence only once. */
        return bits + (own < 0 && !repeated ? own / (double)t->repeats : own);
    }
    if (layout->one_call && has_several_calls(&t->profile, fit->backend)) return bits + ft_bits(MISLED);
    if (!layout->has_sequence || pinned || t->blurred) return bits;
    return bits + ft_bits(HIDDEN_SEQUENCE + pow(1 - t->profile.sharpness, 3) +
                          0.3 * ft_soft_threshold(t->profile.idle, 0.12, 0));
}

static double quiet_bits(const ft_priors *priors, double quiet) {
    static const double CENTRES[FT_QUIET_CLASSES] = {0.07, 0.17, 0.28, 0.45, 0.67, 0.88, 0.99};
    size_t i = 1;
    while (i + 1 < FT_QUIET_CLASSES && quiet > CENTRES[i]) i++;
    const double along = fmin(1, fmax(0, (quiet - CENTRES[i - 1]) / (CENTRES[i] - CENTRES[i - 1])));
    return (1 - along) * ft_bits(priors->quiet[i - 1]) + along * ft_bits(priors->quiet[i]);
}

static double timing_bits(const ft_proposal *p, const ft_fit *fit) {
    const ft_traffic *t = fit->traffic;
    const ft_layout *layout = &fit->layout;
    const bool two_rings = t->mixture.share[FT_PATTERN_REVERSE_RING] > 0;
    /* With two rings the profile shows only the reductions, which wait for the forward pass under any scheme. */
    const ft_priors *priors = two_rings ? &FT_FLAT_PRIORS : layout->priors;
    /* A link that hardly waits hides most of the computing. */
    const double shows = t->blurred || t->mixture.sample ? 1 : ft_soft_threshold(t->profile.idle, 0, 0.12);
    double bits = ft_bits(shows * (1 - priors->saturates) * exp2(-quiet_bits(priors, t->profile.quiet)) +
                          (1 - shows) * priors->saturates / FT_QUIET_CLASSES);
    if (isnan(t->profile.quiet)) bits = 0;
    if (t->mixture.sample)
        bits += ft_bits(fit->scheme->exchanges[p->board->exchanges]) +
                trait_bits(t->exchanges.quiet < 0.3, fit->scheme->spread_exchanges);
    if (two_rings && t->mixture.back) {
        const double interleaved = layout->unexplained ? 0.5 : layout->gathers_in_backward ? 0.8 : 2 * MISLED;
        bits += trait_bits(t->interleaved > 0.05, interleaved);
        /* Reductions pause for the whole forward pass. Gathers that serve both passes seldom pause as long. */
        bits += trait_bits(t->reverse_silence < 1, layout->gathers_in_backward ? 0.93 : 0.5);
        if (t->reverse_silence >= 1)
            bits += trait_bits(t->reverse_silence > 2, layout->gathers_in_backward ? 0.05 : 0.5);
        bits += trait_bits(t->handover < 0.25, layout->gathers_in_backward ? 1 - MISLED : 0.5);
    }
    if (t->ranks == 2 && t->mixture.share[FT_PATTERN_PAIR] > 0 && !t->blurred) {
        const ft_lead ahead = t->mixture.ahead;
        const double seen = ft_soft_threshold(ahead.late - ahead.early, 0.05, 0.25);
        double expected = fit->scheme == &ft_scheme_other_exchange ? 0.3 : MISLED / 2;
        if (layout->ends_one_way) expected = fit->backend->flags ? 0.3 : 0.95;
        bits += ft_bits(seen * expected + (1 - seen) * (1 - expected));
    }
    return bits;
}

static double size_bits(const ft_proposal *p, const ft_fit *fit) {
    const ft_traffic *t = fit->traffic;
    if (t->blurred || t->mixture.share[FT_PATTERN_REVERSE_RING] > 0 || t->mixture.in_sets) return 0;
    const ft_row_class row = p->board->row; /* pauses that do not recur may hide a row */
    const double hidden = row == FT_ROW_NONE ? pow(1 - t->profile.sharpness, 2) : 0;
    const double expected = fit->layout.priors->row[row];
    size_t read = 0; /* if the calls follow from a few sizes, they already predict whether the bursts are equal */
    FT_EACH (call, fit->layout.calls) read += call->read;
    const bool predicted = fit->layout.calls.count && read <= FEW_SIZES;
    return ft_bits(hidden + (1 - hidden) * (predicted ? fmax(expected, 0.5) : expected));
}

/* The start-up broadcast holds the parameters. That is the gradients' bytes and a few buffers; twice as much if
 * gradients are compressed to 16 bits; or any larger size if some parameters are frozen. Densities are over the
 * logarithm of the size. */
static double broadcast_bits(const ft_proposal *p, const ft_fit *fit) {
    static const double BUFFERS = 1.06, ANY_SIZE = 1.0 / 6, USUAL = 0.2;
    const double seen = fit->traffic->broadcast_bytes;
    const ft_layout *layout = &fit->layout;
    if (seen == 0) return 0;
    if (layout->gradient_pass.value == 0 || fit->scheme->hidden_part)
        return ft_bits(layout->priors->broadcasts / USUAL);
    const ft_estimate buffer = ft_buffer_bytes(fit, layout->gradient_pass, p->board->nodes);
    double density = seen > buffer.low ? 0.03 : 0.005;
    for (int doubled = 0; doubled < 2; doubled++) {
        const double width = layout->narrow_parameters ? (doubled ? 1 : 0.5) : (doubled ? 2 : 1);
        const double ratio = seen / width, share = doubled ? 0.06 : 0.75;
        if (ratio > buffer.low && ratio < buffer.high * BUFFERS)
            density += 0.3 * share / log(buffer.high * BUFFERS / buffer.low);
        if (layout->gradient_pass.low == layout->gradient_pass.high && ratio > buffer.value / FT_LL128 &&
            ratio < buffer.value * BUFFERS)
            density += 0.7 * share / (ft_near(ratio, buffer.value, 0.015) ? 0.05 : 0.3);
    }
    return ft_bits(layout->priors->broadcasts / USUAL * density / ANY_SIZE);
}

double ft_pattern_share(const ft_proposal *p, ft_pattern pattern) {
    const double *share = p->traffic->mixture.share;
    if (p->dense_share == 0) return share[pattern];
    return pattern == FT_PATTERN_ALL_TO_ALL ? 0 : share[pattern] / (1 - share[FT_PATTERN_ALL_TO_ALL]);
}

void ft_propose_beside_exchange(const ft_proposal *p, const ft_scheme *dense, double share) {
    const ft_mixture *m = &p->traffic->mixture;
    if (!m->sample || m->sample == m->lead) return;
    ft_proposal beside = *p;
    beside.dense_share = share;
    dense->propose(&beside);
}

/* The all-to-all's share of the bytes is one more free parameter. */
static void put_beside_exchange(const ft_proposal *p, ft_layout *layout) {
    const double rest = 1 - p->traffic->mixture.share[FT_PATTERN_ALL_TO_ALL];
    for (size_t op = 0; op < FT_OP_COUNT; op++) layout->volume[op] *= rest;
    layout->volume[FT_OP_ALL_TO_ALL] = 1 - rest;
    layout->gradient_pass = ft_scaled(layout->gradient_pass, rest, rest, rest);
    layout->parameter_pass = ft_scaled(layout->parameter_pass, rest, rest, rest);
    layout->share *= p->dense_share / RANGES;
    layout->free_ratios++;
    layout->evidence = "every host exchanges with every other, and gradients go round a ring beside that";
}

bool ft_may_search_on(const ft_proposal *p) { return p->board->effort < MAX_EFFORT; }

void ft_submit(const ft_proposal *p, const ft_layout *layout) {
    struct ft_scoreboard *board = p->board;
    const ft_traffic *t = p->traffic;
    ft_fit fit = {p->scheme, p->backend, t, *layout, {0}, 0};
    bool pinned = false;
    board->effort += layout->calls.count + t->profile.bursts.count / 4;
    if (p->dense_share > 0) put_beside_exchange(p, &fit.layout);
    fit.costs[FT_COST_VOLUMES] = volume_bits(&fit, &pinned);
    if (p->dense_share > 0) pinned = t->mixture.share[FT_PATTERN_REVERSE_RING] > 0;
    fit.costs[FT_COST_SEQUENCE] = sequence_bits(p, &fit, pinned);
    if (isinf(fit.costs[FT_COST_SEQUENCE])) return;
    fit.costs[FT_COST_LAYOUT] = ft_bits(fit.layout.share);
    fit.costs[FT_COST_BACKEND] =
        presence_bits(t->handshakes, p->backend->handshakes) + presence_bits(t->fast, p->backend->fast);
    fit.costs[FT_COST_PATTERNS] = pattern_bits(&fit);
    fit.costs[FT_COST_TIMING] = timing_bits(p, &fit);
    fit.costs[FT_COST_SIZES] = size_bits(p, &fit);
    fit.costs[FT_COST_VARIATION] = presence_bits(t->varies, p->scheme->varies);
    fit.costs[FT_COST_ARRIVALS] = ft_bits(p->scheme->arrivals[t->arrivals]);
    fit.costs[FT_COST_BROADCAST] = broadcast_bits(p, &fit);
    for (size_t i = 0; i < FT_COST_COUNT; i++) fit.bits += fit.costs[i];
    if (!(fit.bits <= board->best_bits + KEPT_BITS)) return;
    board->best_bits = fmin(board->best_bits, fit.bits);
    if (layout->calls.count) fit.layout.calls.at = FT_COPY(board->arena, layout->calls.at, layout->calls.count);
    FT_PUSH(board->arena, board->fits, fit);
}

static ft_row_class class_of(const ft_traffic *t) {
    const ft_row row = t->profile.row;
    if (t->arrivals == FT_ARRIVALS_NONE) return t->layered ? FT_ROW_WHOLE : FT_ROW_NONE;
    if (t->profile.common_unit_bytes > FT_LARGEST_CHUNK && t->profile.bytes < 12 * t->profile.common_unit_bytes &&
        t->profile.bursts.count < 8)
        return FT_ROW_SHORT;
    if (row.units < (row.unit_bytes > FT_LARGEST_CHUNK && row.share > 0.97 ? 2 : 4) || row.share < 0.55 ||
        row.complete < 0.4)
        return FT_ROW_NONE;
    return row.share < 0.97 ? FT_ROW_PART : row.units < 8 ? FT_ROW_SHORT : FT_ROW_WHOLE;
}

static size_t class_of_exchanges(const ft_profile *exchanges, ft_arena *scratch) {
    if (!exchanges->bursts.count) return 0;
    const double shortest_s = exchanges->bursts.at[0].wait_s * 0.005;
    const ft_bursts bursts = ft_profile_coarsen(exchanges, shortest_s, scratch);
    double squares = 0;
    FT_EACH (burst, bursts) squares += pow(burst->bytes / exchanges->bytes, 2);
    return 1 / squares < 2.5 ? 0 : 1 / squares < 6.5 ? 1 : 2; /* the number of equal bursts that would be as even */
}

ft_fits ft_fit_group(ft_traffics traffics, const ft_nodes *nodes, const ft_worker *worker) {
    struct ft_scoreboard board = {.nodes = nodes, .arena = worker->arena};
    FT_EACH (traffic, traffics) {
        const void *mark = worker->scratch->last;
        board.part = ft_profile_part(&traffic->profile, traffic->repeats, worker->scratch);
        board.row = class_of(traffic);
        board.exchanges = class_of_exchanges(&traffic->exchanges, worker->scratch);
        for (ft_backend_id id = 0; id < FT_BACKEND_COUNT; id++) {
            if (traffic->handshakes == FT_PRESENT && ft_backend_at(id)->handshakes < MISLED) continue;
            for (size_t i = 0; i < FT_COUNT(SCHEMES); i++) {
                ft_proposal proposal = {
                    traffic,         ft_backend_at(id), nodes->one_ring_for_each_gpu ? 1 : nodes->likely_gpus,
                    worker->scratch, SCHEMES[i],        .board = &board};
                board.best_bits = INFINITY, board.effort = 0;
                if (SCHEMES[i]->arrivals[traffic->arrivals] > 0) SCHEMES[i]->propose(&proposal);
            }
        }
        ft_arena_release(worker->scratch, mark);
    }
    return board.fits;
}
