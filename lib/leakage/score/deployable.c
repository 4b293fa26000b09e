/* Whether a defense can be deployed for the job that is scored, given its transport and its parallelism. */
#include "leakage/score/advice.h"

const char *ft_deploy_obstacle(ft_score *score, const ft_defense *defense) {
    const ft_deployability can = ft_deployability_of(defense);
    if (can.obstacle) return ft_arena_print(&score->arena, "%s: %s", can.obstacle->name, can.reason);
    if (!can.over_tcp) return NULL; /* "none" */
    if (score->subject.over_rdma && !can.over_rdma) return "the job uses RDMA, which bypasses tc";
    if (score->subject.over_rdma && can.over_rdma & FT_DEPLOY_GATEWAY && score->options.site_count == 0)
        return "the job uses RDMA, which bypasses a host's shaper, and no --site says that it crosses a gateway";
    if (!(can.over_tcp & FT_DEPLOY_TORCH) || score->strategy == FT_STRATEGY_DATA) return NULL;
    if (score->strategy != FT_STRATEGY_SHARDED_DATA) return "the hooks for PyTorch serve only DDP and FSDP";
    return can.needs_replicas ? "its hook for PyTorch needs DDP, and the job is sharded" : NULL;
}

void ft_judge_deployment(ft_score *score, ft_entry *entry) {
    const ft_deployability can = ft_deployability_of(&entry->defense);
    entry->row.tcp_means = can.over_tcp;
    entry->row.rdma_means = can.over_rdma;
    entry->row.undeployable = ft_deploy_obstacle(score, &entry->defense);
}
