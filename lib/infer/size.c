/* From bytes on links to the bytes of the model's gradients. */
#include "base/units.h"
#include "infer/study.h"

/* Beside gradients, a link carries headers, padding and buffers, and NCCL's LL128 adds a flag to every 15 words.
 * Parameters that get no gradient are missed. */
static const double EXTRAS = 1.015, LL128 = 16.0 / 15, MISSED = 1.005;

/* Sharding pads each tensor's rows to a multiple of the ranks, which shows in a narrow model. */
static const double FEWEST_ROWS = 40, MOST_SHARD_PADDING = 0.05;

/* In a tunnel each packet has IP and TCP headers, and what is sent again cannot be told from what is new. */
static const double TUNNEL_USUAL = 1.04, TUNNEL_MOST = 1.3;

/* Counters include frame headers: 0.6% of a jumbo frame, 6% of 1,500 bytes, and acknowledgements on top. */
static const double COUNTED_USUAL = 1.02, COUNTED_MOST = 1.12;

/* A rival reading stays inside the interval if it has this share of the best one's confidence, unless that is beyond
 * doubt. */
static const double PLAUSIBLE = 0.55, BEYOND_DOUBT = 0.9;

/* Below this confidence, the traffic may not be gradients at all. */
static const double CLEAR = 0.65;

static double share_for(double ranks) { return (ranks - 1) / ranks; }

double ft_gpus_per_node(const ft_study *study) {
    const ft_analysis_options *options = study->options;
    return options->gpus_per_node ? options->gpus_per_node : fmax(options->rails, (double)study->found.rails.count);
}

ft_estimate ft_ring_share(const ft_study *study, const ft_crew *crew) {
    const ft_analysis_options *options = study->options;
    double nodes = (double)crew->team.hosts.count;
    double gpus = ft_gpus_per_node(study);
    if (crew->team.partial) {
        uint32_t known = crew->role == FT_ROLE_TENSOR ? study->parallelism.tp : study->parallelism.dp;
        if (!known && options->world_size) known = (uint32_t)fmax(options->world_size / gpus, nodes);
        if (!known) return (ft_estimate){sqrt(share_for(nodes)), share_for(nodes), 1, NULL};
        nodes = known;
    }
    if (crew->team.topology == FT_TOPOLOGY_TREE) gpus = 1;
    /* A node's GPUs lengthen the ring, unless tensor parallelism gives each a ring of its own, as it does in nearly all
     * jobs with a pipeline. Two nodes may also be a tree. */
    return (ft_estimate){share_for(study->parallelism.pp > 1 ? nodes : nodes * gpus), share_for(nodes),
                         share_for(nodes * gpus), NULL};
}

static ft_estimate scaled(ft_estimate e, double value, double low, double high) {
    return (ft_estimate){e.value * value, e.low * low, e.high * high, e.reason};
}

static ft_estimate buffer_of(const ft_study *study, const ft_crew *crew) {
    const ft_team *team = &crew->team;
    if (team->topology == FT_TOPOLOGY_STAR) { /* workers that take turns to be first can make two steps look like one */
        ft_bursts pushes = ft_pattern_coarsen(&crew->pattern, 0.6 * crew->pattern.bursts.at[0].wait_s, study->arena);
        bool alike = ft_near(pushes.at[0].bytes * (double)pushes.count, crew->pattern.bytes, 0.001);
        double bytes = team->bytes / (alike ? (double)pushes.count : 1);
        return (ft_estimate){bytes, bytes, bytes, NULL};
    }
    if (team->topology == FT_TOPOLOGY_GOSSIP) {
        double each = 0, used = 0; /* what one peer gets when it gets anything */
        FT_EACH (step, study->found.cadence.steps)
            each += ft_beat_bytes(step, team->lead->link), used += ft_beat_bytes(step, team->lead->link) > 0;
        return (ft_estimate){each / used, fmin(each / used, team->bytes), fmax(each / used, team->bytes), NULL};
    }
    const ft_reading *reading = &crew->reading;
    const ft_fit *best = &reading->fits[reading->scheme];
    ft_estimate pass = best->pass_bytes, share = ft_ring_share(study, crew);
    for (ft_scheme s = 0; s < FT_SCHEME_TENSOR && best->support.confidence < BEYOND_DOUBT; s++) {
        if (reading->fits[s].support.confidence < PLAUSIBLE * best->support.confidence) continue;
        pass.low = fmin(pass.low, reading->fits[s].pass_bytes.low);
        pass.high = fmax(pass.high, reading->fits[s].pass_bytes.high);
    }
    if (team->topology == FT_TOPOLOGY_TREE && team->partial) {
        /* An edge of two trees carries half the buffer, or all of it if it is in both. */
        double lightest = INFINITY, heaviest = team->lead->bytes;
        FT_EACH (strand, team->strands) lightest = fmin(lightest, (*strand)->bytes);
        return scaled(pass, 4 * lightest / team->bytes, 2 * heaviest / team->bytes,
                      4 * lightest / team->bytes * (lightest < heaviest / 2 ? heaviest / lightest : 1));
    }
    return scaled(pass, 1 / share.value, 1 / share.high, 1 / share.low);
}

/* What is counted on a link but is not gradients, and what a rough count may have missed. */
static ft_estimate allow_for_the_wire(ft_estimate bytes, const ft_study *study, const ft_crew *crew) {
    const ft_strand *lead = crew->team.lead;
    double error = lead->error / sqrt(crew->team.topology == FT_TOPOLOGY_RING ? 2 : 1), samples = 0;
    FT_EACH (link, study->found.links) samples += (*link)->samples;
    if (samples > 0) error = fmax(error, 3 / sqrt(samples));
    if (study->found.cadence.by_time) error += 0.03;
    if (crew->team.topology == FT_TOPOLOGY_GOSSIP) error = 0;
    ft_nccl_protocol protocol = study->options->protocol;
    double flags = protocol == FT_NCCL_LL ? 2 : protocol == FT_NCCL_LL128 ? LL128 : 1;
    bytes = scaled(bytes, 1 / flags, 1 / flags, 1 / flags);
    uint32_t ranks = study->parallelism.dp;
    double padding = 1 + (ranks ? fmin(MOST_SHARD_PADDING, (ranks - 1) / FEWEST_ROWS) : MOST_SHARD_PADDING);
    double most = !crew->reading.gloo && !protocol                                             ? LL128
                  : crew->reading.scheme == FT_SCHEME_SHARDED || study->parallelism.shard_size ? padding
                                                                                               : 1;
    bytes = scaled(bytes, 1, 1 / (EXTRAS * most * (1 + error)), MISSED * (1 + error));
    if (lead->link->flags & (FT_TRANSFER_ENCRYPTED | FT_TRANSFER_PADDED))
        return scaled(bytes, 1 / TUNNEL_USUAL, 1 / TUNNEL_MOST, 1);
    if (lead->link->flags & FT_TRANSFER_COUNTER) return scaled(bytes, 1 / COUNTED_USUAL, 1 / COUNTED_MOST, 1);
    return bytes;
}

/* The first and the last stage both hold a tied embedding, and it is in the sum twice. */
static double counted_twice(const ft_study *study) {
    double bytes = 0;
    FT_EACH (crew, study->crews) bytes += crew->tied_bytes;
    return study->parallelism.pp > 1 ? bytes / study->parallelism.dp : 0;
}

/* Whether the step begins with a row of equal bursts, and has more of them after larger ones. */
static bool has_a_row_among_buckets(const ft_reading *reading) {
    ft_bursts bursts = reading->rhythm.bursts;
    size_t row = 0, later = 0;
    while (row < bursts.count && ft_near(bursts.at[row].bytes, bursts.at[0].bytes, 1e-3)) row++;
    for (size_t i = row; i < bursts.count; i++) later += ft_near(bursts.at[i].bytes, bursts.at[0].bytes, 1e-3);
    return row >= 4 && 2 * later >= row;
}

static const char *why_unknown(const ft_study *study, const ft_crew *crew) {
    const ft_parallelism *p = &study->parallelism;
    if (study->job.workload == FT_WORKLOAD_INFERENCE) return "inference sends activations only";
    if (study->job.workload != FT_WORKLOAD_TRAINING)
        return "without steps, no collective is known to hold the gradients";
    if (ft_main_crew(study, FT_ROLE_EXPERT))
        return "experts' gradients stay where they are, and the rest mix with activations";
    if (!crew) return "only activations cross between hosts, and their size does not depend on the parameters";
    if (study->one_port && (p->pp != 1 || p->tp != 1 || p->shard_size))
        return "one host's port shows only that host's part of the model";
    const ft_strand *lead = crew->team.lead;
    if (study->rail_hosts == 2 && lead->error > 0 && !ft_link_is_rough(lead->link))
        return "the bytes vary from step to step, as tokens for experts do and gradients do not";
    const ft_reading *reading = &crew->reading;
    const ft_cadence *cadence = &study->found.cadence;
    bool unclear = reading->fits[0].name && reading->fits[reading->scheme].support.confidence < CLEAR;
    bool uneven = cadence->tolerance > 0.01 && p->pp == 1 &&
                  !ft_near(study->job.step_bytes.low, study->job.step_bytes.high, 0.01);
    if (!ft_link_is_rough(lead->link) && (uneven || (unclear && cadence->score < 0.7)))
        return "the steps are too unlike one another to hold the same gradients";
    FT_EACH (other, study->crews)
        if (other->role == crew->role && other->team.hosts.count != crew->team.hosts.count)
            return "the groups that could reduce gradients differ in size, so some of them do something else";
    if (study->rail_hosts == 2 && reading->scheme == FT_SCHEME_ALL_REDUCE && has_a_row_among_buckets(reading))
        return "between two hosts, equal exchanges among the buckets could be tokens on their way to experts";
    if (reading->fits[0].name && reading->fits[reading->scheme].support.confidence < CLEAR &&
        reading->lattice.complete >= 0.3 && p->tp == 1)
        return "the traffic could be activations as well as gradients";
    if (reading->scheme == FT_SCHEME_SHARDED && reading->mirror.multiple == 1 && crew->team.hosts.count == 2)
        return "between two hosts, equal exchanges in both passes could be tokens on their way to experts";
    return NULL;
}

static const char *assume(const ft_study *study, const char *so_far, bool applies, const char *assumption) {
    return applies ? ft_arena_print(study->arena, "%s; %s", so_far, assumption) : so_far;
}

static const char *assumptions_of(const ft_study *study, const ft_crew *crew) {
    const ft_parallelism *p = &study->parallelism;
    const char *text = "every parameter is trained, and no gradient is compressed";
    bool by_ring = crew->team.topology == FT_TOPOLOGY_RING || crew->team.topology == FT_TOPOLOGY_PAIR;
    text = assume(study, text, by_ring && !study->options->gpus_per_node,
                  "one GPU for each address (else give --gpus-per-node)");
    text = assume(study, text, !crew->reading.gloo && crew->reading.fits[0].name && !study->options->protocol,
                  "NCCL is not forced to use LL (else give --nccl-proto)");
    text = assume(study, text, !study->options->rails, "the capture shows every rail (else give --rails)");
    text =
        assume(study, text, crew->team.partial && !p->dp, "the ring has any length from 3 up (else give --world-size)");
    text = assume(study, text, crew->pattern.link->flags & (FT_TRANSFER_COUNTER | FT_TRANSFER_SAMPLED),
                  "the traffic is gradients, not activations");
    text = assume(study, text, p->tp > 1, "an unknown share of the parameters is repeated on each tensor rank");
    return assume(study, text, p->zero_stage == 3 && !crew->reading.gloo,
                  "layers are gathered again for the backward pass");
}

ft_estimate ft_gradient_bytes(const ft_study *study, ft_support *support, const char **assumptions) {
    const ft_crew *chief = ft_main_crew(study, FT_ROLE_SERVER);
    if (!chief) chief = ft_main_crew(study, FT_ROLE_DATA);
    const char *unknown = why_unknown(study, chief);
    *support = (ft_support){0, unknown};
    if (unknown) return ft_unknown(unknown);

    /* Each crew that reduces holds another part of the model: a stage, a shard, or a rail's share. */
    ft_estimate sum = {0};
    size_t parts = 0;
    FT_EACH (crew, study->crews) {
        if (crew->role != chief->role) continue;
        ft_estimate part = allow_for_the_wire(buffer_of(study, crew), study, crew);
        sum = (ft_estimate){sum.value + part.value, sum.low + part.low, sum.high + part.high, NULL};
        parts++;
    }
    /* Each stage and tensor rank has a crew. One that was not recognised may hold more than its share. */
    double missing = study->parallelism.pp * study->parallelism.tp * (double)study->found.rails.count / (double)parts;
    if (missing > 1) sum = scaled(sum, missing, 1, 1.25 * missing);
    double twice = fmin(counted_twice(study), sum.low / 2), tp = study->parallelism.tp;
    sum.value -= twice;
    sum.low -= twice;
    sum.low = fmin(sum.low, sum.value);
    sum.high = fmax(sum.high, sum.value);
    if (tp > 1) sum.low = fmax(sum.low / tp, fmin(sum.low, sum.high / 3.9));
    /* NCCL may send the smaller buckets over a tree, on links that no crew accounts for. */
    double accounted = 0, all = ft_strands_bytes(chief->graph->all);
    FT_EACH (crew, study->crews)
        if (crew->graph == chief->graph && (crew->role != FT_ROLE_OTHER || crew->tied_bytes > 0))
            accounted += crew->group.step_bytes;
    if (all > EXTRAS * accounted && parts == study->found.rails.count) sum.high *= fmin(2, all / accounted);
    double unseen = fmax(1, study->options->rails / (double)study->found.rails.count);

    if (chief->team.topology == FT_TOPOLOGY_GOSSIP) { /* a message is the whole model, on any rail */
        sum = scaled(sum, 1 / (double)parts, 1 / (double)parts, 1 / (double)parts);
        unseen = 1;
    }

    *assumptions = assumptions_of(study, chief);
    const ft_fit *fit = &chief->reading.fits[chief->reading.scheme];
    support->confidence = fmin(study->parallelism.support.confidence, study->job.cadence_support.confidence + 0.1) *
                          sqrt(sum.low / sum.high);
    support->evidence = ft_arena_print(study->arena, "a host sends %s a step", ft_show_bytes(chief->team.bytes).text);
    if (fit->name && chief->team.topology != FT_TOPOLOGY_TREE)
        support->evidence = ft_arena_print(
            study->arena, "%s to the next of %s%zu, which is %.3g x (n-1)/n of the gradients", support->evidence,
            chief->team.partial ? "at least " : "", chief->team.hosts.count, chief->team.bytes / fit->pass_bytes.value);
    if (parts > 1)
        support->evidence = ft_arena_print(study->arena, "%s; summed over %zu groups", support->evidence, parts);
    /* Where some rails show and others do not, a small model may leave those idle. */
    return scaled(sum, unseen, study->found.rails.count > 1 ? 1 : unseen, unseen);
}
