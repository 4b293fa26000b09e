/* The laws are in docs/inference.md. A pass is (n - 1) / n of the gradients' bytes: an all-gather or a reduce-scatter
 * puts one on each link, and an all-reduce two. */
#include "infer/scheme.h"

#include "base/units.h"

/* Forward is a third of the computing, or a quarter with recomputation. Buckets' pauses are noisy on top of that. */
static const double QUIET_FORWARD = 0.2;

/* A step with no longer pause than this share of it may hide a forward pass under its traffic. */
static const double SATURATED = 0.04;

enum { GLOO_HEADER = 48 };

typedef struct {
    const ft_graph *graph;
    const ft_team *team;
    const ft_pattern *pattern;
    ft_reading *reading;
    double bytes;      /* that a member sends in one repeat */
    bool several_gpus; /* in a node */
    bool may_be_wide;  /* gradients may have twice the bytes of parameters */
} trial;

static ft_estimate exactly(double bytes) { return (ft_estimate){bytes, bytes, bytes, NULL}; }

static ft_fit rejected(const char *name, const char *why, double pass_bytes) {
    return (ft_fit){name, {0, why}, exactly(pass_bytes), 0};
}

bool ft_is_gloo(const ft_graph *graph, const ft_link *link) {
    double asked = 0, others = 0;
    FT_EACH (step, graph->sample) {
        if (!link->reverse) break;
        ft_pulses ticks = ft_pulses_between(link->reverse->ticks, ft_beat_from(step), step->until_s);
        FT_EACH (tick, ticks) *(fmod(tick->bytes, GLOO_HEADER) == 0 ? &asked : &others) += 1;
    }
    return asked >= (double)graph->sample.count && asked > others;
}

static ft_fit try_all_reduce(const trial *t) {
    const ft_rhythm *rhythm = &t->reading->rhythm;
    double bytes = t->bytes, quiet_s = 0;
    FT_EACH (burst, rhythm->bursts) quiet_s = fmax(quiet_s, burst->wait_s);
    if (t->team->second || t->team->late_bytes > 0)
        return rejected("DDP", "other links carry parameters as well",
                        (bytes + t->team->second_bytes + t->team->late_bytes) / 2);
    ft_fit fit = {t->reading->repeats > 1 ? "a reduction for each micro-batch" : "DDP",
                  .pass_bytes = exactly(bytes / 2)};
    if (rhythm->quiet_share < QUIET_FORWARD) {
        fit.support = (ft_support){0.2, "no pause is long enough for a forward pass"};
    } else if (t->reading->saturated) {
        fit.support = (ft_support){0.3, "the links are hardly ever quiet, so gathers could hide among the reductions"};
    } else {
        fit.support.confidence = rhythm->quiet_share < 0.3 ? 0.7 : 0.85;
        fit.support.evidence =
            ft_arena_print(t->graph->arena, "%s of quiet for the forward pass, then the gradients in %zu burst%s",
                           ft_show_seconds(quiet_s).text, rhythm->bursts.count, rhythm->bursts.count == 1 ? "" : "s");
    }
    return fit;
}

/* With several GPUs in a node, how many broadcasts cross a link depends on the ring's path through it. So there is no
 * exact law, only a likely place for the optimizer's pause. */
static bool may_end_in_broadcasts(const trial *t) {
    ft_bursts bursts = t->pattern->bursts;
    double latest = 1 / (1 + 0.5 * (1 - 1 / (double)t->team->hosts.count)) + 0.01, pause_s = 0, rushed = 0, tail = 0;
    FT_EACH (burst, bursts) {
        double share = burst->position / t->pattern->bytes;
        if (share > 0.64 && share < latest) pause_s = fmax(pause_s, burst->wait_s);
        if (share >= latest) tail++, rushed += burst->wait_s < 0.5 * pause_s;
    }
    return t->several_gpus && !t->reading->split.reductions && pause_s > 0 && rushed >= 0.8 * tail;
}

/* A model of equal layers has a last bucket that is an exact part of it. But the pause before that bucket is more of
 * the backward pass, as long for its bytes as the one before. An optimizer's pause has no reason to be. */
static bool ends_like_a_backward_pass(const trial *t) {
    ft_bursts bursts = t->reading->rhythm.bursts;
    if (bursts.count < 3 || t->reading->split.reductions > 1) return false;
    const ft_burst *last = &bursts.at[bursts.count - 1], *before = last - 1;
    return fabs(last->position - t->reading->split.gather_from) < 0.01 * last->bytes &&
           ft_near(last->wait_s / last->bytes, before->wait_s / before->bytes, 0.1);
}

static ft_fit try_split(const trial *t) {
    const ft_split *split = &t->reading->split;
    double bytes = t->bytes;
    if (t->team->late_bytes > 0)
        return (ft_fit){
            "ZeRO-1", {0.95, "an all-reduce, then broadcasts of half its bytes from all ranks"}, exactly(bytes / 2), 1};
    if (may_end_in_broadcasts(t))
        return (ft_fit){
            "ZeRO-1",
            {0.5, "the last third of the bytes come in a rush after a pause, as broadcasts of shards would"},
            {bytes / 3, 0.32 * bytes, 0.4 * bytes, NULL},
            1};
    /* DDP closes its first bucket at 1 MiB, which can be an exact part of a small model. */
    double hosts = (double)t->team->hosts.count,
           first = t->reading->rhythm.bursts.at[0].bytes / 2 * hosts / (hosts - 1);
    bool first_bucket = ft_near(first, 1 << 20, 0.01);
    if (t->team->second || first_bucket || !split->reductions || (t->reading->gloo && split->ratio == 1))
        return rejected("ZeRO-1 or ZeRO-2", "no pause cuts the step exactly into reductions and a gather", bytes / 3);

    if (ends_like_a_backward_pass(t))
        return rejected("ZeRO-1 or ZeRO-2", "the pause before the last burst keeps the pace of the backward pass",
                        bytes / 3);

    /* A reduction of twice the gather's bytes is an all-reduce, or a reduce-scatter of gradients twice as wide. */
    double gather = bytes / (double)(split->reductions * (size_t)split->ratio + 1);
    ft_fit fit = {split->reductions > 1 ? "ZeRO-2" : "ZeRO-1",
                  {.confidence = 0.9},
                  exactly(split->ratio == 4 ? 2 * gather : gather),
                  split->reductions > 1 ? 2 : 1};
    if (split->ratio == 2 && !t->reading->gloo && t->may_be_wide) {
        fit.pass_bytes.high = 2 * gather;
        if (split->reductions == 1) fit.pass_bytes.value = 2 * gather;
    }
    fit.support.evidence =
        ft_arena_print(t->graph->arena, "pauses cut each step exactly into %zu reduction%s and a gather, as %d to 1",
                       split->reductions, split->reductions == 1 ? "" : "s", split->ratio);
    return fit;
}

static bool is_whole(double bytes, double unit, double slack) {
    return bytes > 0 && fabs(remainder(bytes, unit)) <= slack;
}

/* The bytes of the forward pass. Going backward, the root unit and the last layer may be kept instead of gathered
 * again. Only one such choice makes the forward pass end at a pause, or after a whole number of layers. */
static ft_estimate forward_bytes(const ft_pattern *pattern, const ft_mirror *m, bool gathers_twice) {
    double bytes = pattern->bytes / (double)m->repeats, parts = 1 + m->multiple, unit = m->unit_bytes;
    double slack = fmax(pattern->slack / (double)m->repeats, 0.01 * unit), all = bytes / parts;
    if (!gathers_twice || is_whole(all - m->first, unit, slack)) return exactly(all);
    for (double root = m->first; root > slack && root > m->first - 2.5 * unit; root -= unit)
        for (int kept = 0; kept < 2; kept++) {
            double forward = (bytes + root + kept * unit) / parts;
            if (is_whole(forward - root, unit, slack))
                return (ft_estimate){forward, fmax(all, forward - unit / parts), forward, NULL};
        }
    if (ft_pattern_wait_at(pattern, all) > 0) return exactly(all);
    double head = fmax(0, all - m->first - (double)m->layers * unit);
    return (ft_estimate){(bytes + m->first + head) / parts, all, (bytes + m->first + 2 * head + unit) / parts, NULL};
}

static ft_fit try_two_rings(const trial *t) {
    bool twice = t->team->second_bytes > 0.55 * t->team->bytes;
    double gather = t->team->second_bytes, reductions = t->bytes / gather / 2;
    if (reductions >
        1.9) { /* the gradients are twice as wide as the parameters, or they are reduced for each micro-batch */
        double wide = t->may_be_wide && ft_near(reductions, 2 * round(reductions / 2), 0.02) ? 2 * gather : gather;
        return (ft_fit){
            "ZeRO",
            {0.9, "a gather goes round the ring one way, and reductions of four times its bytes or more go the other"},
            {reductions < 2.1 ? wide : gather, gather, wide, NULL},
            0};
    }
    if (!twice) /* whether the one gather comes after the optimizer or with the forward pass does not show */
        return (ft_fit){"FSDP without resharding, or ZeRO",
                        {0.95, "gathers go round the ring one way, and reductions of twice the bytes go the other"},
                        exactly(t->bytes / 2),
                        0};
    return (ft_fit){"FSDP",
                    {0.97, "gathers go round the ring one way, and from the backward pass on reductions go the other"},
                    exactly(t->bytes / 2),
                    3};
}

static ft_fit try_pivot(const trial *t) {
    const ft_pivot *p = &t->reading->pivot;
    double bytes = t->bytes, passes = t->reading->gloo || !t->may_be_wide ? 2 : 1;
    double pass =
        (p->root_bytes + (double)p->layers * p->layer_bytes) * fmax(1, p->width / passes) * bytes / t->pattern->bytes;
    const char *evidence = ft_arena_print(
        t->graph->arena, "one odd unit is reduced and at once gathered again, among %zu layers of one size", p->layers);
    if (p->exact)
        return (ft_fit){"FSDP", {p->gathers_twice ? 0.94 : 0.88, evidence}, exactly(pass), p->gathers_twice ? 3 : 2};
    return (ft_fit){"FSDP",
                    {0.87, evidence},
                    {p->width == 1 ? bytes / 3 : pass, fmin(pass, bytes / 3), fmax(pass, bytes / 2), NULL},
                    0};
}

static ft_fit try_sharded(const trial *t) {
    if (t->team->second) return try_two_rings(t);
    if (t->reading->gloo && t->team->hosts.count > 2 && t->team->topology == FT_TOPOLOGY_RING &&
        t->reading->repeats == 1)
        return rejected("FSDP or ZeRO-3", "Gloo would gather the other way round the ring", t->bytes / 4);
    bool mirrors = t->reading->mirror.explained >= 0.35 && t->reading->mirror.waited >= 0.5;
    if (t->team->late_bytes == 0 && t->reading->pivot.layers && (t->reading->pivot.exact || !mirrors))
        return try_pivot(t);
    const ft_mirror *m = &t->reading->mirror;
    double bytes = t->bytes;
    if (!mirrors || t->team->late_bytes > 0) {
        if (t->reading->rhythm.quiet_share >= QUIET_FORWARD && !t->reading->saturated)
            return rejected("FSDP or ZeRO-3", "no layers are gathered going forward and mirrored going backward",
                            bytes / 3);
        ft_estimate pass = {bytes / (t->reading->gloo ? 4 : 3), bytes / 4, bytes * (t->may_be_wide ? 0.67 : 0.55),
                            NULL};
        return (ft_fit){"FSDP", {0.35, "traffic runs through the forward pass, though no layers stand out"}, pass, 0};
    }
    /* Going backward, a layer takes a gather if it was freed, and a reduction of 1, 2 or 4 times a gather's bytes. */
    int reduction = t->reading->gloo || m->multiple > 3 || (m->multiple == 3 && !t->may_be_wide) ? 2 : 1;
    bool gathers_twice = reduction == 2 ? m->multiple % 2 : m->multiple > 1;
    double width = (double)(m->multiple - gathers_twice) / reduction, scale = width * bytes / t->pattern->bytes;
    if (width < 1) return rejected("FSDP or ZeRO-3", "the backward pass carries too little", bytes / 3);
    ft_pattern turned = ft_pattern_rotate(t->pattern, t->reading->begins_at, t->graph->arena);
    ft_estimate forward = forward_bytes(&turned, m, gathers_twice);
    const char *evidence =
        ft_arena_print(t->graph->arena, "%zu equal gathers going forward come back %d times as large going backward",
                       m->layers, m->multiple);
    return (ft_fit){"FSDP",
                    {m->layers > 2 || m->explained > 0.6 ? 0.93 : 0.8, evidence},
                    {scale * forward.value, scale * forward.low, scale * forward.high, NULL},
                    gathers_twice ? 3 : 2};
}

static ft_fit try_tensor(const trial *t) {
    const ft_lattice *lattice = &t->reading->lattice;
    const ft_rhythm *rhythm = &t->reading->rhythm;
    ft_fit fit = rejected("tensor parallel", "the step is not a row of equal collectives with work between them", NAN);
    if (t->team->second || t->team->late_bytes > 0 || t->reading->repeats > 1) return fit;
    /* The chunks of one bucket are equal too, and so may a few buckets be. Only timing tells those from layers. */
    bool too_large = lattice->unit_bytes > FT_LARGEST_CHUNK && lattice->units >= 48 && lattice->uneven;
    bool computes_between = lattice->units >= 8 && 10 * rhythm->bursts.count >= 9 * lattice->units &&
                            rhythm->quiet_share < (lattice->units >= 16 ? 0.65 : 0.5);
    /* PyTorch's DDP, which is what runs over Gloo, begins with a small bucket. */
    if (t->reading->gloo && rhythm->bursts.count == lattice->units && rhythm->quiet_share < 0.8)
        computes_between = true;
    bool spread =
        too_large || computes_between || rhythm->quiet_share < 0.3 || (lattice->uneven && lattice->quiet_share < 0.6);
    if ((lattice->complete >= 0.85 && spread) || (lattice->complete >= 0.6 && too_large))
        fit.support.confidence = 0.95;
    else if (lattice->complete >= 0.45 && rhythm->quiet_share < 0.3)
        fit.support.confidence = 0.75;
    else
        return fit;
    fit.support.evidence = ft_arena_print(t->graph->arena, "%zu equal pieces of %s a link, spread over the whole step",
                                          lattice->units, ft_show_bytes(lattice->unit_bytes).text);
    return fit;
}

/* The longest pause may be the loss instead of the optimizer. Then the forward pass is the last part of the pattern,
 * and begins at the pause from which its own bytes reach just to the end. */
static void find_mirror(ft_reading *reading, const ft_pattern *pattern, ft_arena *scratch) {
    reading->mirror = ft_find_mirror(pattern, reading->rhythm.floor_s, scratch);
    if (reading->mirror.explained >= 0.35 && reading->mirror.waited >= 0.5) return;
    ft_bursts bursts = reading->rhythm.bursts;
    double least_off = 0.05 * pattern->bytes;
    for (int multiple = 1; multiple <= 3 && bursts.count >= 6; multiple++) {
        size_t near = FT_FIRST_AT_LEAST(bursts.at, bursts.count, position, pattern->bytes * multiple / (1 + multiple));
        for (size_t i = near > 3 ? near - 3 : 1; i < ft_min(near + 2, bursts.count); i++) {
            const void *mark = scratch->last;
            ft_pattern turned = ft_pattern_rotate(pattern, bursts.at[i].position, scratch);
            ft_mirror m = ft_find_mirror(&turned, reading->rhythm.floor_s, scratch);
            if (m.explained >= 0.45 && m.waited >= 1 && m.multiple == multiple && m.repeats == 1) {
                double off =
                    fabs(forward_bytes(&turned, &m, multiple > 1).value - (pattern->bytes - bursts.at[i].position));
                if (off < least_off) least_off = off, reading->mirror = m, reading->begins_at = bursts.at[i].position;
            }
            ft_arena_release(scratch, mark);
        }
    }
}

/* Counters and samples blur every size, so all that is left is whether the links fall quiet. */
static ft_reading read_blurred(const ft_graph *graph, const ft_team *team, const ft_pattern *pattern, double quiet_s) {
    ft_reading r = {
        .repeats = 1, .part = *pattern, .rhythm = {INFINITY, 1, ft_pattern_coarsen(pattern, INFINITY, graph->arena)}};
    double bytes = team->bytes;
    bool quiet = quiet_s > QUIET_FORWARD * graph->period_s;
    const char *blurred = "the input is too coarse to show the sizes of collectives";
    r.fits[FT_SCHEME_ALL_REDUCE] =
        (ft_fit){"DDP",
                 {quiet ? 0.7 : 0.4, quiet ? "the links fall quiet for long enough to run a forward pass" : blurred},
                 exactly(bytes / 2),
                 0};
    r.fits[FT_SCHEME_SPLIT] = (ft_fit){"ZeRO-1", {0.3, blurred}, exactly(bytes / 3), 1};
    r.fits[FT_SCHEME_SHARDED] =
        (ft_fit){"FSDP", {quiet ? 0 : 0.35, blurred}, {bytes / 3, bytes / 4, bytes / 2, NULL}, 0};
    r.fits[FT_SCHEME_TENSOR] = rejected("tensor parallel", blurred, NAN);
    r.fits[FT_SCHEME_ALL_REDUCE].pass_bytes.low = bytes / 3;
    return r;
}

ft_reading ft_read_scheme(const ft_graph *graph, const ft_team *team, const ft_pattern *pattern, ft_dtype dtype,
                          bool several_gpus) {

    double quiet_s = 0;
    FT_EACH (burst, pattern->bursts) quiet_s = fmax(quiet_s, burst->wait_s);
    bool blurred = pattern->link->flags & (FT_TRANSFER_COUNTER | FT_TRANSFER_SAMPLED);
    if (blurred && !team->second && team->late_bytes == 0) return read_blurred(graph, team, pattern, quiet_s);
    ft_reading r = {.gloo = team->second || ft_is_gloo(graph, team->lead->link)};
    r.repeats = ft_find_repeats(pattern, quiet_s < SATURATED * graph->period_s, graph->arena);
    r.saturated = quiet_s * (double)r.repeats < SATURATED * graph->period_s;
    r.part = ft_pattern_first_part(pattern, r.repeats, graph->arena);
    r.rhythm = ft_rhythm_of(&r.part, graph->arena);
    r.lattice = ft_find_lattice(&r.part, r.gloo ? 4 : 6, r.rhythm.floor_s, graph->scratch);
    r.split = ft_find_split(&r.part, &r.rhythm);
    r.pivot = ft_find_pivot(&r.part, &r.rhythm, r.repeats > 1, graph->scratch);
    if (!team->second) find_mirror(&r, &r.part, graph->scratch);
    if (r.pivot.exact) r.begins_at = r.pivot.position;

    trial t = {graph,
               team,
               &r.part,
               &r,
               team->bytes / (double)r.repeats,
               several_gpus,
               dtype == FT_DTYPE_UNKNOWN || dtype == FT_DTYPE_FP32};
    r.fits[FT_SCHEME_ALL_REDUCE] = try_all_reduce(&t);
    r.fits[FT_SCHEME_SPLIT] = try_split(&t);
    r.fits[FT_SCHEME_SHARDED] = try_sharded(&t);
    r.fits[FT_SCHEME_TENSOR] = try_tensor(&t);
    for (ft_scheme s = 0; s < FT_SCHEME_COUNT; s++)
        if (r.fits[s].support.confidence > r.fits[r.scheme].support.confidence) r.scheme = s;
    return r;
}
