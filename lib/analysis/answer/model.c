/* Turns bytes into parameters. A reading is one fit with one gradient width. The estimate is the likeliest reading, and
 * the interval spans the close ones. */
#include "analysis/study.h"

#include "base/units.h"

/* The weight of the fits that may lie beyond each end of the interval. */
static const double TAIL = 0.03;

/* A reading that has the size of a well-known model is this much likelier. */
static const double WELL_KNOWN = 2.5;

/* A broadcast or a checkpoint holds buffers and headers too. */
static const double EXTRAS = 1.06;

/* With Adam's state and a 16-bit copy, a checkpoint has 14 bytes a parameter. With gradients too it has 18. */
static const double MAX_SAVED = 18;

/* PARTLY_TRAINED of the jobs with few gradients have a model with far more parameters. An adapter seldom has more than
 * LARGE_ADAPTER parameters. */
static const double PARTLY_TRAINED = 0.15, LARGE_ADAPTER = 1e7;

/* One fit with one width of gradient. */
typedef struct {
    const ft_job_fit *fit;
    double weight, width;
    ft_estimate gradient_bytes, reduced, parameters;
    const char *remark; /* other evidence of the size, if any */
    bool typed;         /* the traffic gives evidence of its width */
} reading;

typedef FT_LIST(reading) readings;

static ft_estimate over(ft_estimate bytes, double width) { return ft_scaled(bytes, 1 / width, 1 / width, 1 / width); }

/* The whole model's bytes as the start-up broadcast shows them. The value is 0 if there was none. */
static ft_estimate broadcast_bytes(const ft_study *study, const ft_job_fit *fit, ft_estimate gradient_bytes) {
    const ft_fit *main_fit = fit->fits[fit->main_axis];
    const ft_estimate buffer = ft_buffer_bytes(main_fit, main_fit->layout.gradient_pass, &study->explanation.nodes);
    const double seen = main_fit->traffic->broadcast_bytes;
    if (ft_axis_in(fit, FT_ROLE_SHARD) != FT_NONE) return ft_exactly(0);
    const double inexact = main_fit->traffic->flags & (FT_TRANSFER_ENCRYPTED | FT_TRANSFER_COUNTER) ? 1.3 : 1;
    const double flags = fmax(1, study->explanation.nodes.flags), error = 1 + main_fit->traffic->error;
    const ft_estimate own = {seen / flags, seen / (flags * (main_fit->backend->flags ? 1.08 : 1.03) * inexact * error),
                             1.005 * seen * error / flags, NULL};
    return ft_scaled(own, gradient_bytes.value / buffer.value, gradient_bytes.low / buffer.low,
                     gradient_bytes.high / buffer.high);
}

static void weigh_broadcast(reading *r, ft_estimate whole, ft_dtype said) {
    const double held = r->fit->fits[r->fit->main_axis]->layout.narrow_parameters ? 0.5 : 1;
    const ft_estimate expected = ft_scaled(r->gradient_bytes, held, held, held);
    if (whole.value == 0 || whole.value < expected.low) return;
    if (whole.low < expected.high * EXTRAS / 1.03 && whole.value < 1.9 * expected.value) {
        r->remark = "the start-up broadcast has the same size";
        if (whole.value < 1.09 * expected.value && expected.value < 1.09 * whole.value) {
            const double inflated = r->fit->fits[r->fit->main_axis]->backend->flags ? 1.09 * FT_LL128 : 1.09;
            r->parameters.low =
                fmin(r->parameters.value, fmax(r->parameters.low, whole.value / inflated / held / r->width));
            return;
        }
        r->parameters.value = fmin(whole.value / held / r->width, r->parameters.high);
        return;
    }
    if (ft_near(whole.value, 2 * expected.value, EXTRAS - 1) && (r->width < 4 || !said)) {
        r->remark = "the start-up broadcast has twice the size, so gradients are sent at half the parameters' width";
        r->typed = true;
        r->weight *= r->width == 2 ? 1 : r->width == 1 ? 0.1 : 0;
        return;
    }
    const double ratio = whole.value / expected.value, width = fmax(2, r->width);
    if (ratio < 4.5 && ft_near(ratio, round(ratio), 0.015)) {
        r->remark = "the start-up broadcast is a whole multiple, as it is with an optimizer's state";
        return;
    }
    /* Frozen weights are often kept narrower than those that train. */
    r->parameters = ft_scaled(whole, 1 / width, ratio > 2 ? 0.25 : 1 / width, ratio > 2 ? 0.5 : 1 / width);
    r->parameters.low =
        fmax(r->reduced.low, r->parameters.low - r->reduced.high); /* the broadcast may not include the adapters */
    r->remark =
        "the start-up broadcast is larger than the gradients, so these are compressed or some weights are frozen";
}

/* A checkpoint has 2, 4, 8, 12 or 14 bytes a parameter. Some of those fit only one width of gradient. */
static bool fits_checkpoint(double bytes, double parameters) {
    static const double SAVED[] = {2, 4, 8, 12, 14};
    for (size_t i = 0; i < FT_COUNT(SAVED); i++)
        if (ft_near(bytes / parameters, SAVED[i], 0.03)) return true;
    return false;
}

static void weigh_checkpoint(reading *r, const ft_study *study) {
    const double bytes = study->job.checkpoint_bytes.value;
    if (isnan(bytes)) return;
    if (fits_checkpoint(bytes, r->parameters.value)) {
        r->weight *= 50;
        r->typed = true;
        r->remark = r->remark ? r->remark : "a checkpoint fits that size";
    } else if (!r->remark && bytes > MAX_SAVED * r->parameters.high * fmax(r->fit->dp, 1)) {
        r->parameters = (ft_estimate){bytes / fmax(2, r->width), bytes / 14, bytes / 2, NULL};
        r->remark = "a checkpoint is far larger than the gradients, so these are compressed or some weights are frozen";
    }
}

static void add_readings(const ft_study *study, const ft_job_fit *fit, readings *all) {
    const ft_fit *main_fit = fit->fits[fit->main_axis];
    const ft_dtype said = study->setting.options->dtype;
    const ft_estimate bytes = ft_model_bytes(study, fit, main_fit->layout.gradient_pass);
    double odds[FT_WIDTHS], sum = 0;
    if (!(bytes.low > 0) || ft_width_odds(main_fit, bytes.value, said, odds) == 0) return;
    const size_t first = all->count;
    for (size_t i = 0; i < FT_WIDTHS; i++) {
        if (odds[i] == 0) continue;
        const double width = ft_width_at(i);
        reading r = {fit,
                     odds[i],
                     width,
                     bytes,
                     over(bytes, width),
                     over(bytes, width),
                     .typed = main_fit->layout.narrow_parameters};
        if (main_fit->layout.parameter_pass.value > 0)
            r.parameters = over(ft_model_bytes(study, fit, main_fit->layout.parameter_pass),
                                main_fit->layout.narrow_parameters ? width / 2 : width);
        weigh_broadcast(&r, broadcast_bytes(study, fit, bytes), said);
        weigh_checkpoint(&r, study);
        if (!said && fit == study->best && ft_nearest_models(4 * r.parameters.value, FT_DTYPE_FP32, study->scratch))
            r.weight *= WELL_KNOWN;
        sum += r.weight;
        if (r.weight > 0) FT_PUSH(study->scratch, *all, r);
    }
    for (size_t i = first; i < all->count; i++) all->at[i].weight *= fit->weight / sum;
}

/* A reading's weight in setting the interval. A null scheme says little about the size, so it counts for less here,
 * though in full against the confidence. */
static double vote_of(const reading *r) {
    return r->weight * (r->fit->fits[r->fit->main_axis]->layout.unexplained ? 0.3 : 1);
}

/* The end of the interval that leaves only a tail of the weight beyond it. `field` is the offset of an estimate. */
static double end_of(readings all, size_t field, bool high, ft_arena *scratch) {
    ft_ranked *order = FT_ROOM(scratch, ft_ranked, all.count);
    double total = 0, beyond = 0;
    for (uint32_t i = 0; i < all.count; i++) {
        const ft_estimate *e = (const ft_estimate *)((const char *)&all.at[i] + field);
        order[i] = (ft_ranked){high ? e->high : -e->low, i};
        total += vote_of(&all.at[i]);
    }
    ft_rank(order, all.count);
    size_t i = 0;
    while (i + 1 < all.count && (beyond += vote_of(&all.at[order[i].index])) < TAIL * total) i++;
    return fabs(order[i].key);
}

/* The estimate with its interval. If the type is not settled, the interval spans every width that the best fit can
 * have, however rare. */
static ft_estimate spanning(const ft_study *study, readings all, const reading *best, size_t field) {
    const ft_estimate *own = (const ft_estimate *)((const char *)best + field);
    ft_estimate e = {own->value, end_of(all, field, false, study->scratch), end_of(all, field, true, study->scratch),
                     NULL};
    FT_EACH (r, all) {
        if (r != best && (r->fit != best->fit || study->model.dtype)) continue;
        own = (const ft_estimate *)((const char *)r + field);
        e.low = fmin(e.low, own->low), e.high = fmax(e.high, own->high);
    }
    return (ft_estimate){round(e.value), floor(fmin(e.low, e.value)), ceil(fmax(e.high, e.value)), NULL};
}

static ft_dtype settled_type(const ft_study *study, const reading *best) {
    const ft_dtype said = study->setting.options->dtype;
    if (said && ft_width_of(said) == best->width) return said;
    if (!said && (!best->typed || best->weight < 0.95 * best->fit->weight)) return FT_DTYPE_UNKNOWN;
    return best->width == 4 ? FT_DTYPE_FP32 : best->width == 2 ? FT_DTYPE_FP16 : FT_DTYPE_FP8;
}

static const char *evidence_of(const ft_study *study, const reading *best) {
    const ft_fit *main_fit = best->fit->fits[best->fit->main_axis];
    const char *text = ft_arena_print(study->arena, "a host sends %s a step",
                                      ft_show_bytes(main_fit->traffic->mixture.member_bytes.value).text);
    if (main_fit->layout.volume[FT_OP_SEND] == 0)
        text = ft_arena_print(study->arena, "%s, which is %.3g x (n-1)/n of its group's gradients", text,
                              1 / main_fit->layout.gradient_pass.value);
    return best->remark ? ft_arena_print(study->arena, "%s; %s", text, best->remark) : text;
}

static ft_estimate activation_bytes(const ft_study *study) {
    static const ft_role ROLES[] = {FT_ROLE_PIPELINE, FT_ROLE_TENSOR, FT_ROLE_EXPERT};
    for (size_t i = 0; i < FT_COUNT(ROLES); i++) {
        const uint32_t axis = ft_axis_in(study->best, ROLES[i]);
        if (axis == FT_NONE) continue;
        const ft_fit *fit = study->best->fits[axis];
        const double exchanged = round(fit->traffic->exchanges.row.unit_bytes * fit->traffic->ranks);
        if (ROLES[i] == FT_ROLE_EXPERT && exchanged > 0)
            return (ft_estimate){exchanged, exchanged / 1.01, exchanged, NULL};
        if (fit->layout.activation_pass.value > 0)
            return ft_buffer_bytes(fit, fit->layout.activation_pass, &study->explanation.nodes);
    }
    return ft_unknown("no activations of one size cross between hosts");
}

/* The probability that the gradients cover the whole model. Only a broadcast, a checkpoint or gathers show weights
 * without gradients. Without those, few gradients may well be an adapter's, or compressed. */
static double chance_of_whole_model(const reading *r) {
    const ft_fit *main_fit = r->fit->fits[r->fit->main_axis];
    if (r->remark || main_fit->layout.volume[FT_OP_ALL_GATHER] > 0) return 1;
    return 1 - PARTLY_TRAINED / (1 + r->reduced.value / LARGE_ADAPTER);
}

static void claim_size(ft_study *study, readings all, const reading *best) {
    ft_model *model = &study->model;
    model->dtype = settled_type(study, best);
    model->gradient_bytes = spanning(study, all, best, offsetof(reading, gradient_bytes));
    model->reduced_parameters = spanning(study, all, best, offsetof(reading, reduced));
    const char *hidden = best->fit->fits[best->fit->main_axis]->scheme->hidden_part;
    if (hidden) {
        model->parameters = ft_unknown(hidden);
        model->support.evidence = hidden;
        return;
    }
    model->parameters = spanning(study, all, best, offsetof(reading, parameters));
    double held = 0;
    FT_EACH (r, all)
        if (!r->fit->fits[r->fit->main_axis]->scheme->hidden_part && r->parameters.value >= model->parameters.low &&
            r->parameters.value <= model->parameters.high)
            held += r->weight * chance_of_whole_model(r);
    model->support =
        ft_claim_with(study, FT_CLAIM_SIZE, ft_margin_of_both(ft_margin_of(held), study->steps_margin_bits),
                      evidence_of(study, best));
    model->assumptions = ft_size_assumptions(study);
    if (!model->dtype)
        model->assumptions = ft_arena_print(
            study->arena, "gradients have %.0f bits, while the interval spans all types (give --dtype); %s",
            8 * best->width, model->assumptions);
    model->nearest = ft_nearest_models(model->parameters.value * best->width, model->dtype, study->arena);
}

void ft_study_model(ft_study *study) {
    const void *mark = study->scratch->last;
    ft_model *model = &study->model;
    const char *unknown = ft_why_no_gradients(study, study->best);
    readings all = {0};
    FT_EACH (fit, study->explanation.fits)
        if (!unknown && (fit->weight > 1e-4 || fit == study->best) && !ft_why_no_gradients(study, fit))
            add_readings(study, fit, &all);
    const reading *best = NULL;
    FT_EACH (r, all)
        if (r->fit == study->best && (!best || r->weight > best->weight)) best = r;
    model->activation_bytes = activation_bytes(study);
    model->family = ft_model_family_of(study);
    if (best) {
        claim_size(study, all, best);
    } else {
        model->support.evidence = unknown ? unknown : "the type that was given does not go with this traffic";
        model->parameters = model->gradient_bytes = model->reduced_parameters = ft_unknown(model->support.evidence);
        model->dtype = study->setting.options->dtype;
    }
    ft_arena_release(study->scratch, mark);
}
