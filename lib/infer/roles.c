/* A crew's own pattern suggests its role. The other crews of the same hosts settle it. */
#include "infer/study.h"

static const char *const ROLE_NAMES[FT_ROLE_COUNT] = {"other",    "data",   "shard",           "tensor",
                                                      "pipeline", "expert", "parameter-server"};

const ft_crew *ft_main_crew(const ft_study *study, ft_role role) {
    const ft_crew *best = NULL;
    FT_EACH (crew, study->crews)
        if (crew->role == role && (!best || crew->group.step_bytes > best->group.step_bytes)) best = crew;
    return best;
}

/* Teams along different axes have one host in common at most. These do the same work by different algorithms. */
static bool overlap(const ft_crew *a, const ft_crew *b) {
    const bool a_is_smaller = a->members.count < b->members.count;
    const ft_hosts few = (a_is_smaller ? a : b)->members, many = (a_is_smaller ? b : a)->members;
    size_t shared = 0;
    FT_EACH (host, few) shared += ft_host_index(many, *host) != FT_NONE;
    return shared > 1;
}

static bool is_layered(const ft_crew *crew) {
    return crew->reading.lattice.complete >= 0.85 && crew->reading.lattice.units >= 8;
}

/* A host reduces its gradients in one team. Of two, the one that sends more works inside the model. */
static void settle_rivals(ft_crew *a, ft_crew *b) {
    if (ft_likeness(a->team.bytes, b->team.bytes) < 0.002 || overlap(a, b)) {
        (a->team.bytes < b->team.bytes ? a : b)->role = FT_ROLE_OTHER;
        return;
    }
    bool a_layers = is_layered(a), b_layers = is_layered(b);
    if (a_layers != b_layers) {
        (a_layers ? a : b)->role = FT_ROLE_TENSOR;
        return;
    }
    ft_crew *inner = a->team.bytes + a->team.second_bytes > b->team.bytes + b->team.second_bytes ? a : b;
    bool shards = inner->reading.scheme != FT_SCHEME_ALL_REDUCE &&
                  inner->reading.fits[inner->reading.scheme].support.confidence > 0.5;
    inner->role = !shards && inner->reading.lattice.complete >= 0.45 ? FT_ROLE_TENSOR : FT_ROLE_SHARD;
}

void ft_settle_roles(ft_study *study) {
    ft_hosts hosts = study->found.hosts;
    ft_crew **pipeline = FT_NEW(study->arena, ft_crew *, hosts.count),
            **reducer = FT_NEW(study->arena, ft_crew *, hosts.count);
    const ft_crew *data = ft_main_crew(study, FT_ROLE_DATA), *expert = ft_main_crew(study, FT_ROLE_EXPERT);
    FT_EACH (crew, study->crews) {
        /* Beside gradients, a one-way chain is a broadcast of buffers. Experts' gradients come in equal buckets. */
        if (crew->team.one_way && data && study->periodic && data->reading.lattice.complete < 0.85)
            crew->role = FT_ROLE_OTHER;
        if (crew->role == FT_ROLE_PIPELINE && data && data->team.hosts.count > 2 && overlap(crew, data))
            crew->role = FT_ROLE_OTHER; /* a tree's edge */
        if (expert && crew->role == FT_ROLE_TENSOR && crew->reading.lattice.quiet_share > 0.3)
            crew->role = FT_ROLE_DATA;
    }
    FT_EACH (crew, study->crews)
        if (crew->role == FT_ROLE_PIPELINE)
            FT_EACH (host, crew->team.hosts) pipeline[ft_host_index(hosts, *host)] = crew;
    FT_EACH (crew, study->crews) {
        if (crew->role != FT_ROLE_DATA && crew->role != FT_ROLE_TENSOR) continue;
        /* The two ends of a pipeline add up the gradients of an embedding that both hold. */
        const ft_crew *along = pipeline[ft_host_index(hosts, crew->team.hosts.at[0])];
        if (along && along == pipeline[ft_host_index(hosts, crew->team.hosts.at[1])]) {
            crew->role = FT_ROLE_OTHER;
            crew->tied_bytes = crew->team.bytes;
        }
        FT_EACH (host, crew->team.hosts) {
            ft_crew **rival = &reducer[ft_host_index(hosts, *host)];
            if (crew->role == FT_ROLE_DATA && *rival && (*rival)->role == FT_ROLE_DATA) settle_rivals(*rival, crew);
            if (crew->role == FT_ROLE_DATA) *rival = crew;
        }
    }
    FT_EACH (crew, study->crews) crew->group.role = ROLE_NAMES[crew->role];
}
