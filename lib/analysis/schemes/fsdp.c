/* Sharded parameters: FSDP and ZeRO-3. Each unit is gathered for the forward pass, mostly gathered again for the
 * backward pass, and then reduced. A model is a stem, equal layers and a head; either end may be missing. */
#include "analysis/schemes/scheme.h"

/* The pause is the optimizer's, or the loss's. */
static const ft_priors PRIORS = {
    .quiet = {0.28, 0.24, 0.2, 0.16, 0.08, 0.03, 0.01},
    .row = {0.45, 0.51, 0.01, 0.03},
    .broadcasts = 0.15,
    .saturates = 0.2,
};

enum { MAX_ACCUMULATED = 16, MAX_SIZES = 6, MAX_RUNS = 4, MAX_ENDS = 7 };

static ft_layout layout_of(const ft_proposal *p, const ft_gradient_reduction *r, double gathers, const char *evidence) {
    const double repeats = (double)p->traffic->repeats;
    /* A compiler can do a reduce-scatter where the backend has none, but then it gathers only once. So a job that
     * gathers twice on such a backend nearly always uses an all-reduce. */
    const double whole = gathers > 1 && p->backend->scatters_by_all_reduce > 0.5 ? 0.99 : 0;
    ft_layout layout = {"FSDP",
                        evidence,
                        ft_reduction_share(r, p->backend, whole) * (repeats > 1 ? 0.3 : 1),
                        repeats > 1 ? &FT_FLAT_PRIORS : &PRIORS,
                        .gathers_in_backward = gathers > 1 || repeats > 1,
                        .zero_stage = gathers > 1 ? 3 : 2,
                        .micro_batches = repeats > 1 ? (uint32_t)repeats : 0};
    ft_lay_out_shards(&layout, r, gathers * repeats, repeats);
    return layout;
}

/* Gathers go one way round the ring and reductions the other, so the bytes of each are known. How many units stay
 * gathered is a free parameter. */
static void propose_two_rings(const ft_proposal *p, const ft_gradient_reduction *r, double reverse) {
    static const char EVIDENCE[] = "gathers go round the ring one way, and reductions the other";
    const double gathers = reverse / (1 - reverse) * r->gathers;
    ft_layout layout = layout_of(p, r, 1, EVIDENCE);
    layout.share *= 0.2;
    layout.variant = "FSDP without resharding, or ZeRO"; /* when the one gather comes does not show */
    layout.zero_stage = 0;
    ft_submit(p, &layout);
    if (gathers < 1.03) return;
    layout = layout_of(p, r, gathers, EVIDENCE);
    /* Each micro-batch gathers the model once or twice, and repeats the gathers of the one before. */
    const double repeats = (double)p->traffic->reverse_repeats;
    const bool counted = gathers > 2.05 && gathers > 0.97 * repeats && gathers < 2.05 * repeats;
    const double share = layout.share, accumulated = counted ? repeats : ceil(gathers / 2.05);
    layout.share *= 0.15 * (accumulated > 1 ? 0.2 / pow(accumulated, 1.3) : 0.6);
    if (accumulated > 1 && accumulated < 1e6) layout.micro_batches = (uint32_t)accumulated;
    if (ft_near(gathers, 2 * accumulated, 0.002)) ft_submit(p, &layout); /* no unit is kept */
    layout.free_ratios = 1;
    layout.share =
        share * (accumulated > 1 ? 0.2 / pow(accumulated, 1.3) : 0.6) * (gathers < 1.3 * accumulated ? 0.3 : 1);
    ft_submit(p, &layout);
    if (accumulated == 1) return;

    const double gathered = layout.volume[FT_OP_ALL_GATHER] / (double)p->traffic->repeats;
    layout.share = share * 0.01 * fmin(1, pow(gathers / 16, 2)) * (counted ? 0.1 : 1);
    layout.evidence = "far more is gathered than is reduced, so most of the model is frozen";
    layout.micro_batches = 0;
    layout.parameter_pass = (ft_estimate){gathered / 1.8, gathered / 2, gathered, NULL};
    ft_submit(p, &layout);
}

static void propose_unresolved(const ft_proposal *p, const ft_gradient_reduction *r) {
    ft_layout layout = layout_of(p, r, 1.85, "traffic runs through the forward pass, though no layers stand out");
    layout.gradient_pass.low *= (1.85 + r->gathers) / (2 + r->gathers);
    layout.gradient_pass.high *= (1.85 + r->gathers) / (1 + r->gathers);
    layout.zero_stage = 0;
    ft_submit(p, &layout);
}

/* Which units are gathered again for the backward pass. */
typedef struct {
    bool layers, stem, last; /* `last` is the head, or else the last layer */
    bool stem_first;         /* the stem is a root unit that holds the head too */
    double share;
} resharding;

static const resharding RESHARDINGS[] = {{true, false, false, false, 0.25}, {true, false, true, false, 0.2},
                                         {true, true, false, false, 0.12},  {true, true, true, false, 0.15},
                                         {true, true, true, true, 0.08},    {false, false, false, false, 0.2}};

/* A sharded model: the bytes of one gather of each unit, and how a step uses the units. */
typedef struct {
    double start, stem, layer, head;
    double layer_width, end_width; /* 2 where they are gathered in 8 bits and not in 16 */
    uint32_t layers, accumulated;
    const ft_gradient_reduction *reduction;
    const resharding *again;
} model;

static double forward_bytes(const model *m) { return m->stem + m->layers * m->layer + m->head; }

static double reduced_bytes(const model *m) {
    return ((m->stem + m->head) * m->end_width + m->layers * m->layer * m->layer_width) * m->reduction->gathers;
}

static double gathered_bytes(const model *m) {
    const double last = m->head > 0 ? m->head : m->layer;
    const double kept = (m->again->stem ? 0 : m->stem) + (m->again->last ? 0 : last);
    return m->accumulated * (m->again->layers ? 2 * forward_bytes(m) - kept : forward_bytes(m));
}

/* Units are numbered going forward: 0 is the stem, and `layers` + 1 the head. */
static double unit_bytes(const model *m, uint32_t unit) {
    return !unit ? m->stem : unit > m->layers ? m->head : m->layer;
}

static void add_gather_again(const model *m, int unit, bool after_compute, ft_calls *calls) {
    const int last = (int)m->layers + (m->head > 0);
    if (unit < 0 || !m->again->layers || (unit == last && !m->again->last)) return;
    if (unit == 0 && (!m->again->stem || m->again->stem_first || m->stem == 0)) return;
    calls->at[calls->count++] =
        (ft_call){FT_OP_ALL_GATHER, unit_bytes(m, (uint32_t)unit), .after_compute = after_compute};
}

/* Adds the calls of one micro-batch. Gathers are prefetched `ahead` units before their use. With two, the first call
 * after each pause is a gather and not a reduction. */
static void add_micro_batch(const model *m, int ahead, bool first, bool reduces, ft_calls *calls) {
    const int last = (int)m->layers + (m->head > 0);
    for (int unit = m->stem > 0 ? 0 : 1; unit <= last; unit++)
        calls->at[calls->count++] =
            (ft_call){FT_OP_ALL_GATHER, unit_bytes(m, (uint32_t)unit),
                      .read = first && (unit <= 1 || unit > (int)m->layers), .after_compute = true};
    const size_t turn = calls->count - (m->head > 0);
    if (m->again->stem_first) calls->at[calls->count++] = (ft_call){FT_OP_ALL_GATHER, m->stem, .after_compute = true};
    for (int unit = last; unit > last - ahead; unit--) add_gather_again(m, unit, true, calls);
    for (int unit = last; unit >= (m->stem > 0 ? 0 : 1); unit--) {
        const size_t before = calls->count;
        add_gather_again(m, unit - ahead, ahead == 2 || !reduces || unit == last, calls);
        const double width = unit && unit <= (int)m->layers ? m->layer_width : m->end_width;
        if (reduces)
            calls->at[calls->count] =
                (ft_call){m->reduction->operation, unit_bytes(m, (uint32_t)unit) * width * m->reduction->gathers,
                          .after_compute = ahead < 2 || calls->count == before};
        calls->count += reduces;
        for (size_t i = turn; unit == last && i < calls->count; i++) calls->at[i].turns = true;
    }
}

static void propose_model(const ft_proposal *p, const model *m, double share) {
    const void *mark = p->scratch->last;
    ft_call *room = FT_ROOM(p->scratch, ft_call, (size_t)m->accumulated * 3 * (m->layers + 3));
    const double gathers = gathered_bytes(m) / reduced_bytes(m) * m->reduction->gathers;
    ft_layout layout = layout_of(p, m->reduction, gathers,
                                 "equal layers are gathered going forward, and come back in "
                                 "the opposite order with their gradients");
    layout.zero_stage = m->again->layers ? 3 : 2;
    layout.layers = m->layers;
    if (m->accumulated > 1) layout.micro_batches = m->accumulated;
    layout.begins_at = m->start;
    layout.starts_step = true;
    layout.share *= share * fmin(1, m->layers * m->layers / 16.0) * m->again->share *
                    (m->accumulated > 1 ? 0.3 / m->accumulated : 1);
    for (int ahead = 0; ahead < (m->again->layers ? 3 : 1); ahead++) {
        layout.calls = (ft_calls){room, 0};
        for (uint32_t i = 0; i < m->accumulated; i++)
            add_micro_batch(m, ahead, i == 0, i + 1 == m->accumulated, &layout.calls);
        room[0].turns = room[1].turns = room[layout.calls.count - 1].turns = true;
        ft_submit(p, &layout);
    }
    ft_arena_release(p->scratch, mark);
}

/* Equal bursts in a row, which may be the layers of a forward pass. */
typedef struct {
    double start, layer;
    uint32_t count, similar; /* `similar` is the number of runs of this size */
    double scale_s;          /* of the pauses between them */
} run;

/* The number of layers follows from the bytes of the step. With a head, it must also be that of the run. */
static void solve_for_layers(const ft_proposal *p, const ft_profile *part, model m, uint32_t seen, double share) {
    m.layers = 0;
    const double fixed = gathered_bytes(&m) + reduced_bytes(&m);
    m.layers = 1;
    const double each = gathered_bytes(&m) + reduced_bytes(&m) - fixed;
    const double tolerance = p->backend->flags ? (FT_LL128 - 1) * (1 - (m.stem + m.head) / part->bytes) : 0;
    const double off = tolerance * part->bytes + 4 * part->slack;
    const double least = fmax(ceil((part->bytes - off - fixed) / each), m.head > 0 ? fmax(seen, 2) : 2),
                 most = fmin(floor((part->bytes + off - fixed) / each), seen);
    if (least > most) return;
    for (m.layers = (uint32_t)least; m.layers <= (uint32_t)most && ft_may_search_on(p); m.layers++)
        propose_model(p, &m, share);
}

static void propose_ends(const ft_proposal *p, const ft_profile *part, model m, const run *r, uint32_t seen) {
    for (size_t k = 0; k < FT_REDUCTIONS; k++) {
        const ft_gradient_reduction reduction = ft_reduction_at(p, k);
        m.reduction = &reduction;
        if (ft_reduction_share(m.reduction, p->backend, 0) < 0.005) continue;
        for (int fp8 = 0; fp8 <= (m.reduction->narrow_parameters && p->backend->flags ? 2 : 0); fp8++) {
            m.layer_width = fp8 ? 2 : 1, m.end_width = fp8 == 2 ? 2 : 1;
            for (m.again = RESHARDINGS; m.again < RESHARDINGS + FT_COUNT(RESHARDINGS); m.again++) {
                if ((m.again->stem && m.stem == 0) || (m.again->stem_first && m.head > 0)) continue;
                for (m.accumulated = 1; m.accumulated <= ft_min(r->similar, MAX_ACCUMULATED); m.accumulated++)
                    solve_for_layers(p, part, m, seen, (fp8 ? 0.1 : 1) * (m.stem > 0 ? 0.5 : 0.05));
            }
        }
    }
}

/* On a slow link every frame has a gap before it, so a burst can be found at almost any position. Such gaps are
 * far shorter than the pause between steps, even where a busy host makes the noise longer. */
static bool is_pause(const ft_profile *part, const ft_burst *burst) {
    return burst && burst->wait_s >= fmin(part->noise_s, 0.01 * part->bursts.at[0].wait_s);
}

/* The distances from a position to the nearest pauses on one side: any, and those as long as the run's. */
static size_t list_ends(const ft_profile *part, const run *r, double position, int side, double *ends) {
    const ft_bursts all = part->bursts;
    const ft_burst *from = ft_burst_at(part, position);
    size_t count = 1, passed = 0;
    ends[0] = 0;
    for (size_t i = 1, at = from ? (size_t)(from - all.at) : 0; from && i < all.count && count < MAX_ENDS; i++) {
        const ft_burst *other = &all.at[(side > 0 ? at + i : at + all.count - i) % all.count];
        const double bytes = fmod(side * (other->position - from->position) + part->bytes, part->bytes);
        if (bytes > part->bytes / 2) break;
        if (!is_pause(part, other)) continue;
        passed++;
        if (bytes > 4 * part->slack && (passed <= 2 || other->wait_s >= r->scale_s)) ends[count++] = bytes;
    }
    return count;
}

static void propose_run(const ft_proposal *p, const ft_profile *part, const run *r) {
    double stems[MAX_ENDS], heads[MAX_ENDS];
    const size_t stem_count = list_ends(part, r, r->start, -1, stems),
                 head_count = list_ends(part, r, r->start + r->count * r->layer, 1, heads);
    for (size_t i = 0; i < stem_count; i++) {
        for (uint32_t hidden = 0; hidden < 2; hidden++) { /* the first layer may be fetched along with the stem */
            model m = {r->start - stems[i], stems[i] - hidden * r->layer, r->layer, .head = 0};
            if (hidden && (m.stem < 4 * part->slack || is_pause(part, ft_burst_at(part, m.start + m.stem)))) continue;
            for (size_t k = 0; k < ft_min(head_count, 4); k++) {
                m.head = heads[k];
                propose_ends(p, part, m, r, r->count + hidden);
            }
        }
    }
}

/* Proposes models with layers of this size. A forward pass is a run of equal bursts that follows other sizes, so the
 * longest runs are tried, starting with those after the widest gaps. */
static void propose_size(const ft_proposal *p, const ft_profile *part, double layer, double scale_s) {
    FT_LIST(run) runs = {0};
    FT_EACH (burst, part->bursts) {
        if (burst != part->bursts.at &&
            (!is_pause(part, burst) || is_pause(part, ft_burst_at(part, burst->position - layer))))
            continue;
        run r = {burst->position, layer, .scale_s = scale_s};
        double end = burst->position;
        for (const ft_burst *next; end + layer < r.start + part->bytes && (next = ft_burst_at(part, end + layer));
             r.count++)
            end += layer + remainder(next->position - end - layer, part->bytes);
        if (r.count < 2) continue;
        r.layer = (end - r.start) / r.count;
        FT_PUSH(p->scratch, runs, r);
    }
    ft_ranked *ranked = FT_ROOM(p->scratch, ft_ranked, runs.count);
    uint32_t longest = 0, similar = 0;
    FT_EACH (r, runs) longest = r->count > longest ? r->count : longest;
    double end = -part->bytes;
    FT_EACH (r, runs)
        if (3 * r->count >= longest) similar++, end = r->start + r->count * r->layer - part->bytes;
    for (uint32_t i = 0; i < runs.count; i++) {
        const run *r = &runs.at[i];
        const bool full = 3 * r->count >= longest;
        ranked[i] = (ft_ranked){full ? part->bytes + r->start - end : r->count * r->layer, i};
        if (full) end = r->start + r->count * r->layer;
    }
    ft_rank(ranked, runs.count);
    for (size_t i = 0; i < ft_min(runs.count, MAX_RUNS); i++) {
        run r = runs.at[ranked[i].index];
        r.similar = similar;
        propose_run(p, part, &r);
    }
}

/* Libraries cut a collective into chunks of a power of two. A layer has biases or norms, and is never so round. */
static bool is_made_of_chunks(double bytes) {
    static const double SMALLEST_CHUNK = 65536, HEADERS = 64;
    return bytes <= FT_LARGEST_CHUNK && fabs(remainder(bytes, SMALLEST_CHUNK)) < HEADERS;
}

static void propose_layers(const ft_proposal *p) {
    const ft_profile part = ft_profile_part(&p->traffic->profile, p->traffic->repeats, p->scratch);
    double sizes[MAX_SIZES];
    size_t count = 0;
    for (double scale_s = INFINITY; part.bursts.count >= 4 && scale_s > 0 && count < MAX_SIZES;) {
        scale_s = ft_next_scale(&part, scale_s);
        const ft_bursts bursts = ft_profile_coarsen(&part, scale_s, p->scratch);
        /* The commonest burst is a layer's gather, or the two to five times as much of its backward pass. */
        const double commonest = bursts.count > 3 ? ft_commonest_bytes(bursts, part.slack, p->scratch) : 0;
        if (commonest > 0 && is_made_of_chunks(commonest)) continue;
        for (int parts = 1; parts <= 5 && count < MAX_SIZES; parts++) {
            const double layer = commonest / parts;
            size_t alike = 0;
            FT_EACH (burst, bursts) alike += fabs(burst->bytes - layer) <= part.slack;
            for (size_t i = 0; i < count; i++) alike *= fabs(sizes[i] - layer) > part.slack;
            if (alike >= (parts > 1 ? 1 : 2) && layer > 8 * part.slack)
                propose_size(p, &part, sizes[count++] = layer, scale_s);
        }
    }
}

static void propose(ft_proposal *p) {
    if (!ft_may_be_gradients(p->traffic)) return;
    const double reverse = ft_pattern_share(p, FT_PATTERN_REVERSE_RING);
    for (size_t k = 0; k < FT_REDUCTIONS; k++) {
        const ft_gradient_reduction reduction = ft_reduction_at(p, k);
        if (reverse > 0 && reverse < 1)
            propose_two_rings(p, &reduction, reverse);
        else
            propose_unresolved(p, &reduction);
    }
    double gatherable = 0;
    for (ft_pattern pattern = 0; pattern < FT_PATTERN_COUNT; pattern++)
        if (p->backend->carries[FT_OP_ALL_GATHER] >> pattern & 1) gatherable += ft_pattern_share(p, pattern);
    if (reverse == 0 && gatherable > 0.9) propose_layers(p);
}

const ft_scheme ft_scheme_fsdp = {
    .name = "FSDP or ZeRO-3",
    .workload = FT_WORKLOAD_TRAINING,
    .strategy = FT_STRATEGY_SHARDED_DATA,
    .role = FT_ROLE_DATA,
    .propose = propose,
    .share = {0.24, 0.16, 0.02},
    .hybrid_share = 0.12,
    .arrivals = FT_TRAINING_ARRIVALS,
    .varies = 0.004,
    .each_micro_batch = true,
};
