/* Lists every process group of a job, on every rail. One group of each axis was fitted, and the others are assumed to
 * do the same. */
#include "analysis/study.h"

static const char *const ROLE_NAMES[FT_ROLE_COUNT] = {"other",    "data",   "shard",           "tensor",
                                                      "pipeline", "expert", "parameter-server"};

const ft_process_group *ft_main_group_in(const ft_study *study, ft_role role) {
    const ft_process_group *best = NULL;
    FT_EACH (group, study->groups)
        if (group->role == role && (!best || group->group.step_bytes > best->group.step_bytes)) best = group;
    return best;
}

/* The axis of the first rail that is most like a group of another. */
static size_t like_axis(const ft_grid *first, const ft_graph *group) {
    size_t best = 0;
    double best_likeness = -1;
    for (size_t axis = 0; axis < first->axis_count; axis++) {
        const ft_graph *main = ft_main_group(first->axes[axis]);
        const double likeness = (main->hosts.count == group->hosts.count) + ft_likeness(main->bytes, group->bytes);
        if (likeness > best_likeness) best = axis, best_likeness = likeness;
    }
    return best;
}

static ft_mixture like_mixture(const ft_graph *graph, const ft_mixture *model, ft_step_spans sample,
                               const ft_worker *worker) {
    const void *mark = worker->arena->last;
    const ft_mixtures mixtures = ft_find_mixtures(graph, sample, worker);
    const ft_mixture *best = mixtures.at;
    double least = INFINITY;
    FT_EACH (mixture, mixtures) {
        double distance = -0.01 * mixture->plausibility;
        for (ft_pattern p = 0; p < FT_PATTERN_COUNT; p++) distance += fabs(mixture->share[p] - model->share[p]);
        if (distance < least) best = mixture, least = distance;
    }
    ft_mixture kept = *best;
    FT_KEEP_ONLY(worker->arena, mark, kept.hosts);
    return kept;
}

static void describe_group(void *context, size_t index, const ft_worker *worker) {
    const ft_study *study = context;
    const ft_explanation *e = &study->explanation;
    ft_process_group *g = &study->groups.at[index];
    const ft_fit *fit = study->best->fits[g->axis];
    const ft_mixture *model = &fit->traffic->mixture, *m = &g->mixture;
    g->mixture = g->graph == ft_main_group(e->grid.axes[g->axis])
                     ? *model
                     : like_mixture(g->graph, model, e->traffic.sample, worker);
    const char **hosts = FT_NEW(worker->arena, const char *, m->hosts.count);
    for (size_t i = 0; i < m->hosts.count; i++) hosts[i] = study->names[m->hosts.at[i]];
    const bool exchanges = m->share[FT_PATTERN_ALL_TO_ALL] > 0 || g->role == FT_ROLE_EXPERT;
    g->group = (ft_group){ROLE_NAMES[g->role], exchanges ? FT_TOPOLOGY_ALL_TO_ALL : ft_mixture_topology(m),
                          m->hosts.count,      hosts,
                          g->graph->bytes,     m->partial};
    const void *mark = worker->arena->last;
    ft_list_collectives(g, fit, e, worker);
    FT_KEEP_ONLY(worker->arena, mark, g->slots);
}

void ft_study_groups(ft_study *study) {
    const ft_explanation *e = &study->explanation;
    const ft_worker worker = {study->arena, study->scratch, study->threads};
    for (size_t rail = 0; rail < e->rails.count; rail++) {
        const ft_grid grid = rail ? ft_find_grid(&e->rails.at[rail], e->traffic.sample, &worker) : e->grid;
        for (size_t own = 0; own < grid.axis_count; own++) {
            const size_t axis = rail ? like_axis(&e->grid, ft_main_group(grid.axes[own])) : own;
            FT_EACH (graph, grid.axes[own])
                FT_PUSH(study->arena, study->groups,
                        (ft_process_group){.role = study->best->roles[axis], .rail = rail, axis, graph});
        }
    }
    ft_share_out(&worker, describe_group, study, study->groups.count, ft_view_transfer_count(study->found.links));
    if (e->traffic.arrivals == FT_ARRIVALS_NONE)
        study->barrier = ft_last_barrier(study->found.links, study->found.hosts.count, e->cadence.steps.at);
}
