/* How a chain can be deployed, from the rows of its defenses. */
#include "sim/defense/timetable.h"

/* The rest of "NAME cannot be deployed: ", or NULL. */
static const char *obstacle_to(const ft_defense *defense, const ft_defense_use *use) {
    const ft_defense_kind *kind = use->kind;
    if (!kind->deploy.over_tcp) return "fabtap only simulates it";
    if (kind->timetable && kind->timetable(use->arguments, FT_MIN_FRAME_BYTES, 0).per_host)
        return "under per=host the receiver of each cell would follow the job; use per=pair";
    for (const ft_defense_use *earlier = defense->uses; earlier < use; earlier++)
        if (earlier->kind == kind) return "the chain holds it twice";
    return NULL;
}

ft_deployability ft_deployability_of(const ft_defense *defense) {
    ft_deployability can = {0};
    bool covers_rdma = true;
    for (const ft_defense_use *use = defense->uses; use < defense->uses + defense->count; use++) {
        if (use->kind == &ft_defense_none) continue;
        const char *reason = obstacle_to(defense, use);
        if (reason) return (ft_deployability){.obstacle = use->kind, .reason = reason};
        can.over_tcp |= use->kind->deploy.over_tcp;
        can.over_rdma |= use->kind->deploy.over_rdma;
        can.needs_replicas |= use->kind->deploy.needs_replicas;
        covers_rdma &= use->kind->deploy.over_rdma != 0;
    }
    if (!covers_rdma) can.over_rdma = 0;
    return can;
}
