/* From the bytes of the gradients to parameters, and to what kind of model has them. */
#include "base/units.h"
#include "infer/study.h"
#include "models/models.h"

enum { MOST_NAMED = 3 };

static double width_of(ft_dtype dtype) { return dtype == FT_DTYPE_FP32 ? 4 : dtype == FT_DTYPE_FP8 ? 1 : 2; }

static void remark(ft_study *study, const char *text) {
    ft_support *support = &study->model.support;
    support->evidence = ft_arena_print(study->arena, "%s; %s", support->evidence, text);
}

/* Start-up sends each other rank the parameters once, in their own type. */
static ft_dtype weigh_broadcast(ft_study *study) {
    if (study->start_bytes == 0 || study->parallelism.dp < 2 || study->parallelism.strategy != FT_STRATEGY_DATA)
        return FT_DTYPE_UNKNOWN;
    double ratio = study->start_bytes / (study->parallelism.dp - 1) / study->model.gradient_bytes.value;
    if (ft_near(ratio, 1, 0.03)) remark(study, "the start-up broadcast has the same size");
    if (ratio > 8)
        remark(study,
               ft_arena_print(study->arena,
                              "the start-up broadcast is %.0f times larger, so most of the model is frozen", ratio));
    if (!ft_near(ratio, 2, 0.03)) return FT_DTYPE_UNKNOWN;
    remark(study, "the start-up broadcast has twice the size: 32-bit parameters, 16-bit gradients");
    return FT_DTYPE_FP16;
}

/* A checkpoint has 2, 4, 8, 12 or 14 bytes a parameter. Some of those fit only one width of gradient. */
static ft_dtype weigh_checkpoint(ft_study *study) {
    static const double SAVED[] = {2, 4, 8, 12, 14};
    double ratio = study->job.checkpoint_bytes.value / study->model.gradient_bytes.value, as_wide = 0, as_narrow = 0;
    for (size_t i = 0; i < FT_COUNT(SAVED); i++) {
        if (ft_near(4 * ratio, SAVED[i], 0.03)) as_wide = SAVED[i];
        if (ft_near(2 * ratio, SAVED[i], 0.03)) as_narrow = SAVED[i];
    }
    if (isnan(ratio) || (as_wide > 0) == (as_narrow > 0)) return FT_DTYPE_UNKNOWN;
    remark(study, ft_arena_print(study->arena, "a checkpoint fits %d-bit gradients, at %.0f bytes a parameter",
                                 as_wide > 0 ? 32 : 16, as_wide + as_narrow));
    return as_wide > 0 ? FT_DTYPE_FP32 : FT_DTYPE_BF16;
}

static const char *nearest_models(const ft_study *study, ft_dtype dtype) {
    const ft_estimate *bytes = &study->model.gradient_bytes;
    const char *text = NULL;
    size_t count = 0, found = 0;
    while (ft_known_model_at(count)) count++;
    ft_ranked *ranked = FT_NEW(study->arena, ft_ranked, 2 * count);
    for (uint32_t i = 0; i < 2 * count; i++) { /* each model, with 4 and with 2 bytes a gradient */
        const ft_known_model *known = ft_known_model_at(i / 2);
        double own = (dtype ? width_of(dtype) : i % 2 ? 2 : 4) * (double)known->parameters;
        if ((!dtype || i % 2 == 0) && own >= 0.97 * bytes->low && own <= 1.03 * bytes->high)
            ranked[found++] = (ft_ranked){ft_likeness(own, bytes->value), i};
    }
    ft_rank(ranked, found);
    for (size_t i = 0; i < ft_min(found, MOST_NAMED); i++)
        text = ft_arena_print(study->arena, "%s%s%s%s", text ? text : "", text ? ", " : "",
                              ft_known_model_at(ranked[i].index / 2)->name,
                              dtype                 ? ""
                              : ranked[i].index % 2 ? " (16-bit)"
                                                    : " (32-bit)");
    return text;
}

/* A transformer is a stack of equal layers. A convolutional network has most of its parameters near its end, and its
 * computing near its start, so going backward ever fewer bytes take ever longer. */
static const char *family_of(const ft_study *study) {
    if (ft_main_crew(study, FT_ROLE_EXPERT)) return "mixture-of-experts";
    if (ft_main_crew(study, FT_ROLE_TENSOR) || study->parallelism.layers >= 3) return "transformer-like";
    const ft_crew *crew = ft_main_crew(study, FT_ROLE_DATA);
    if (!crew || crew->reading.rhythm.bursts.count < 3) return NULL;
    ft_bursts bursts = crew->reading.rhythm.bursts;
    double repeated = 0, slower = 0;
    for (size_t i = 1; i < bursts.count; i++) {
        size_t twins = 0;
        for (size_t k = i > 16 ? i - 16 : 0; k < ft_min(bursts.count, i + 16); k++)
            twins += ft_near(bursts.at[k].bytes, bursts.at[i].bytes, 0.002);
        repeated += twins >= 3 ? bursts.at[i].bytes : 0;
        slower +=
            i > 1 && bursts.at[i].wait_s / bursts.at[i].bytes > 1.5 * bursts.at[i - 1].wait_s / bursts.at[i - 1].bytes;
    }
    if (repeated > 0.4 * crew->pattern.bytes) return "transformer-like";
    const ft_burst *early = &bursts.at[1], *last = &bursts.at[bursts.count - 1];
    bool slows =
        last->wait_s / last->bytes > 5 * early->wait_s / early->bytes && 2 * slower >= (double)bursts.count - 2;
    return slows && study->parallelism.buckets && last->bytes < early->bytes ? "convolutional" : NULL;
}

static ft_estimate activation_bytes(const ft_study *study) {
    const ft_crew *crew = ft_main_crew(study, FT_ROLE_PIPELINE);
    double bytes = crew ? crew->messages.unit_bytes : 0, low = bytes, high = bytes;
    if (bytes == 0 && (crew = ft_main_crew(study, FT_ROLE_TENSOR))) {
        ft_estimate share = ft_ring_share(study, crew);
        bytes = crew->reading.lattice.unit_bytes / (2 * share.value);
        low = crew->reading.lattice.unit_bytes / (2 * share.high);
        high = crew->reading.lattice.unit_bytes /
               share.low; /* with sequence parallelism each piece is half an all-reduce */
    }
    if (bytes == 0 && (crew = ft_main_crew(study, FT_ROLE_EXPERT)))
        low = high = bytes = crew->messages.unit_bytes * (double)crew->team.hosts.count;
    return bytes > 0 ? (ft_estimate){bytes, low / 1.01, high, NULL}
                     : ft_unknown("no activations of one size cross between hosts");
}

void ft_study_model(ft_study *study) {
    ft_model *model = &study->model;
    model->gradient_bytes = model->parameters = ft_gradient_bytes(study, &model->support, &model->assumptions);
    model->activation_bytes = activation_bytes(study);
    model->family = study->job.workload ? family_of(study) : NULL;
    model->dtype = study->options->dtype;
    if (isnan(model->gradient_bytes.value)) return;

    ft_dtype by_broadcast = weigh_broadcast(study), by_checkpoint = weigh_checkpoint(study),
             settled = by_broadcast ? by_broadcast : by_checkpoint;
    if (by_broadcast && by_checkpoint == FT_DTYPE_FP32) settled = FT_DTYPE_UNKNOWN;
    if (!model->dtype) model->dtype = settled;
    ft_dtype widest = model->dtype ? model->dtype : FT_DTYPE_FP32,
             narrowest = model->dtype ? model->dtype : FT_DTYPE_FP8;
    model->parameters = (ft_estimate){round(model->gradient_bytes.value / width_of(widest)),
                                      floor(model->gradient_bytes.low / width_of(widest)),
                                      ceil(model->gradient_bytes.high / width_of(narrowest)), NULL};
    if (!model->dtype)
        model->assumptions =
            ft_arena_print(study->arena, "gradients are fp32, while the interval spans all types (give --dtype); %s",
                           model->assumptions);
    if (model->gradient_bytes.high < 1.6 * model->gradient_bytes.low)
        model->nearest = nearest_models(study, model->dtype);
}
