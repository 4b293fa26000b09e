/* Guesses the kind of model, and finds the well-known models of its size. */
#include "analysis/models/models.h"
#include "analysis/study.h"

enum { MAX_NAMED = 3 };

const char *ft_nearest_models(double bytes, ft_dtype dtype, ft_arena *arena) {
    const char *text = NULL;
    size_t count = 0, found = 0;
    while (ft_known_model_at(count)) count++;
    ft_ranked *ranked = FT_NEW(arena, ft_ranked, 2 * count);
    for (uint32_t i = 0; i < 2 * count; i++) { /* each model, with 4 and with 2 bytes a gradient */
        const uint64_t parameters = ft_known_model_at(i / 2)->parameters;
        const double own = (dtype ? ft_width_of(dtype) : i % 2 ? 2 : 4) * (double)parameters;
        if ((!dtype || i % 2 == 0) && own >= 0.99 * bytes / FT_LL128 && own <= 1.02 * bytes)
            ranked[found++] = (ft_ranked){ft_likeness(own, bytes), i};
    }
    ft_rank(ranked, found);
    for (size_t i = 0; i < ft_min(found, MAX_NAMED); i++) {
        const char *width = ranked[i].index % 2 ? " (16-bit)" : " (32-bit)";
        text = ft_arena_print(arena, "%s%s%s%s", text ? text : "", text ? ", " : "",
                              ft_known_model_at(ranked[i].index / 2)->name, dtype ? "" : width);
    }
    return text;
}

/* A transformer is a stack of equal layers. A convolutional network has most of its parameters near its output and most
 * of its computation near its input, so in the backward pass ever smaller buckets take ever longer. */
static const char *family_by_buckets(const ft_profile *profile, bool has_buckets, ft_arena *scratch) {
    const ft_bursts bursts = ft_profile_coarsen(profile, ft_chunk_floor(profile, scratch), scratch);
    if (bursts.count < 3) return NULL;
    double repeated = 0, slower = 0;
    for (size_t i = 1; i < bursts.count; i++) {
        size_t twins = 0;
        for (size_t k = i > 16 ? i - 16 : 0; k < ft_min(bursts.count, i + 16); k++)
            twins += ft_near(bursts.at[k].bytes, bursts.at[i].bytes, 0.002);
        repeated += twins >= 3 ? bursts.at[i].bytes : 0;
        slower +=
            i > 1 && bursts.at[i].wait_s / bursts.at[i].bytes > 1.5 * bursts.at[i - 1].wait_s / bursts.at[i - 1].bytes;
    }
    if (repeated > 0.4 * profile->bytes) return "transformer-like";
    const ft_burst *early = &bursts.at[1], *last = &bursts.at[bursts.count - 1];
    const bool slows =
        last->wait_s / last->bytes > 5 * early->wait_s / early->bytes && 2 * slower >= (double)bursts.count - 2;
    return slows && has_buckets && last->bytes < early->bytes ? "convolutional" : NULL;
}

const char *ft_model_family_of(const ft_study *study) {
    const ft_job_fit *fit = study->best;
    const ft_fit *main_fit = fit->fits[fit->main_axis];
    if (!study->parallelism.strategy) return NULL;
    if (main_fit->scheme->family && fit->roles[fit->main_axis] != FT_ROLE_PIPELINE) return main_fit->scheme->family;
    if (fit->tp > 1 || study->parallelism.layers >= 3) return "transformer-like";
    if (fit->roles[fit->main_axis] != FT_ROLE_DATA) return NULL;
    return family_by_buckets(&main_fit->traffic->profile, study->parallelism.buckets > 0, study->scratch);
}
