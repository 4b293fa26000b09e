/* Cover traffic. Whatever a host sends to one of its peers it also sends, as a dummy, to its other peers and to some
 * decoys. All those pairs then carry the same traffic, and none stands out as the real one. */
#include "sim/defense/defense.h"

enum { DECOYS };
static const double ALIKE = 0.9; /* a pair with this share of the bytes of another passes for it */

typedef FT_LIST(uint32_t) numbers;

typedef struct {
    numbers *copy_paths; /* by host: the paths that get a copy of all it sends, in order of receiver */
    bool *gets_copies;   /* by path: whether it is one of those */
} cover_state;

/* A pair that carries only acknowledgements counts as used, because it reveals a ring just as the data does. */
static bool is_used(const ft_plan *plan, uint32_t path) {
    if (path == FT_NONE) return false;
    const ft_path *p = &plan->paths.at[path];
    return p->has_data || (p->reverse != FT_NONE && plan->paths.at[p->reverse].has_data);
}

/* `path_to` is by receiver. Decoys are drawn in one pass, each with the chance that leaves the right number. */
static numbers choose_copy_paths(ft_stage *stage, uint32_t host, numbers members, const uint32_t *path_to) {
    ft_plan *plan = stage->plan;
    size_t unused = 0;
    double least = INFINITY, most = 0;
    FT_EACH (peer, members) {
        if (*peer == host) continue;
        const double bytes = path_to[*peer] == FT_NONE ? 0 : plan->paths.at[path_to[*peer]].wire_bytes;
        unused += !is_used(plan, path_to[*peer]);
        least = fmin(least, bytes);
        most = fmax(most, bytes);
    }
    numbers copy_paths = {0};
    if (least >= ALIKE * most) return copy_paths;
    size_t wanted = stage->arguments[DECOYS].word < 0 ? (size_t)stage->arguments[DECOYS].number : unused;
    FT_EACH (peer, members) {
        uint32_t path = path_to[*peer];
        if (*peer == host) continue;
        if (!is_used(plan, path)) {
            if (ft_random_below(&stage->random, unused--) >= wanted) continue;
            wanted--;
            if (path == FT_NONE) path = ft_plan_add_path(plan, host, *peer);
        }
        FT_PUSH(plan->arena, copy_paths, path);
    }
    return copy_paths;
}

static void prepare(ft_stage *stage) {
    ft_plan *plan = stage->plan;
    numbers members = {0}, *paths_from = FT_NEW(plan->arena, numbers, plan->host_count);
    for (uint32_t host = 0; host < plan->host_count; host++)
        if (plan->in_job[host]) FT_PUSH(plan->arena, members, host);
    for (uint32_t path = 0; path < plan->paths.count; path++)
        FT_PUSH(plan->arena, paths_from[plan->paths.at[path].src], path);
    double copies = stage->arguments[DECOYS].word < 0 ? stage->arguments[DECOYS].number : INFINITY;
    if (!ft_expect_transfers(stage, (double)plan->pieces.count * fmin(copies, (double)members.count))) return;

    cover_state *c = stage->state = FT_NEW(plan->arena, cover_state, 1);
    c->copy_paths = FT_NEW(plan->arena, numbers, plan->host_count);
    uint32_t *path_to = FT_NEW(plan->arena, uint32_t, plan->host_count);
    size_t covered = 0;
    FT_EACH (host, members) {
        FT_EACH (peer, members) path_to[*peer] = FT_NONE;
        FT_EACH (path, paths_from[*host]) path_to[plan->paths.at[*path].dst] = *path;
        c->copy_paths[*host] = choose_copy_paths(stage, *host, members, path_to);
        covered += c->copy_paths[*host].count;
    }
    if (!covered)
        ft_remark(stage->notes, "cover adds nothing: every host already sends about as much to each other host");
}

static void start(ft_stage *stage) {
    cover_state *c = stage->state;
    c->gets_copies = FT_NEW(stage->plan->arena, bool, stage->plan->paths.count);
    for (uint32_t host = 0; host < stage->plan->host_count; host++)
        FT_EACH (path, c->copy_paths[host]) c->gets_copies[*path] = true;
}

/* The real train takes its turn among the copies, or it would always be the first on the wire. */
static void pass(ft_stage *stage, ft_packet_train train) {
    const cover_state *c = stage->state;
    if (!c->gets_copies[train.path]) {
        ft_pass_on(stage, train);
        return;
    }
    FT_EACH (path, c->copy_paths[train.transfer.src]) {
        ft_packet_train copy = {train.transfer, *path, *path == train.path ? train.piece : FT_NONE};
        copy.transfer.dst = stage->plan->paths.at[*path].dst;
        ft_pass_on(stage, copy);
    }
}

const ft_defense_kind ft_defense_cover = {
    .name = "cover",
    .family = "structure",
    .summary = "copies each host's traffic onto pairs of hosts that the job does not use",
    .parameters = {[DECOYS] = {"decoys", "all", "how many such pairs each host gets", FT_A_COUNT(1e6), .words = "all"}},
    .place = FT_PLACE_PATH,
    .pads = true,
    .prepare = prepare,
    .start = start,
    .pass = pass,
};
