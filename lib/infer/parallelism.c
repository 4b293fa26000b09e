/* From the roles of the crews to the strategy and its degrees. */
#include "infer/study.h"

static uint32_t size_of(const ft_crew *crew) { return crew ? (uint32_t)crew->team.hosts.count : 1; }

static void describe_pipeline(ft_parallelism *p, const ft_crew *crew) {
    const ft_team *team = &crew->team;
    double chunks =
        team->second ? fmax(2, round(team->bytes / (team->bytes - team->second_bytes + crew->tied_bytes))) : 1;
    double in_flight = (team->ahead.most - team->ahead.least) * crew->pattern.bytes;
    p->micro_batches = (uint32_t)round((double)crew->messages.units / chunks);
    if (team->second)
        p->schedule = "interleaved";
    else if (crew->messages.units > team->hosts.count && !team->one_way) /* with fewer, the two schedules are one */
        p->schedule = in_flight > ((double)crew->messages.units - 0.5) * crew->messages.unit_bytes ? "GPipe" : "1F1B";
}

static void describe_reduction(ft_parallelism *p, const ft_crew *data, const ft_crew *shard) {
    if (data->team.topology == FT_TOPOLOGY_GOSSIP) {
        p->variant = "gossip";
        p->support = (ft_support){0.8, "each host sends the same bytes in every step, to changing peers"};
        return;
    }
    const ft_reading *reading = shard ? &shard->reading : &data->reading;
    const ft_fit *fit = &reading->fits[reading->scheme];
    p->support = fit->support;
    p->variant = shard ? "HSDP" : fit->name;
    p->zero_stage = fit->zero_stage;
    p->shard_size = shard ? size_of(shard) : 0;
    if (reading->repeats > 1 && !p->micro_batches) p->micro_batches = (uint32_t)reading->repeats;
    if (shard || reading->scheme != FT_SCHEME_ALL_REDUCE || reading->repeats > 1)
        p->strategy = FT_STRATEGY_SHARDED_DATA;
    if (reading->scheme == FT_SCHEME_ALL_REDUCE && !shard && !ft_link_is_rough(data->pattern.link))
        p->buckets = (uint32_t)reading->rhythm.bursts.count;
    if (reading->scheme == FT_SCHEME_SHARDED && fit->support.confidence > 0.5)
        p->layers = (uint32_t)(reading->pivot.exact ? reading->pivot.layers : reading->mirror.layers);
}

static void list_hypotheses(ft_study *study, const ft_crew *crew) {
    double share = ft_ring_share(study, crew).value;
    ft_ranked ranked[FT_SCHEME_COUNT];
    for (uint32_t s = 0; s < FT_SCHEME_COUNT; s++) ranked[s] = (ft_ranked){crew->reading.fits[s].support.confidence, s};
    ft_rank(ranked, FT_SCHEME_COUNT);
    for (size_t i = 0; i < FT_SCHEME_COUNT && crew->reading.fits[0].name; i++) {
        const ft_fit *fit = &crew->reading.fits[ranked[i].index];
        FT_PUSH(study->arena, study->hypotheses,
                (ft_hypothesis){"scheme", fit->name, i == 0, fit->support, fit->pass_bytes.value / share});
    }
}

/* The hosts seen are a lower bound. Only the operator knows the rest. */
static void widen_for_one_port(ft_parallelism *p, const ft_study *study, const ft_crew *data, const ft_crew *tensor) {
    p->reason = "one host's port shows its neighbours, not how many ranks there are";
    if (p->pp > 1) p->pp = 0;
    if (tensor && tensor->team.partial) p->tp = 0;
    if (p->dp > 1 || data) p->dp = 0;
    uint32_t nodes = study->options->world_size / (study->options->gpus_per_node ? study->options->gpus_per_node : 1);
    uint32_t *open = !p->dp   ? &p->dp
                     : !p->tp ? &p->tp
                              : &p->pp,
             others = (p->dp ? p->dp : 1) * (p->tp ? p->tp : 1) * (p->pp ? p->pp : 1);
    if (!p->dp + !p->tp + !p->pp == 1 && nodes >= 2 * others && nodes % others == 0)
        *open = nodes / others, p->reason = NULL;
}

void ft_study_parallelism(ft_study *study) {
    const ft_crew *data = ft_main_crew(study, FT_ROLE_DATA), *shard = ft_main_crew(study, FT_ROLE_SHARD);
    const ft_crew *tensor = ft_main_crew(study, FT_ROLE_TENSOR), *pipeline = ft_main_crew(study, FT_ROLE_PIPELINE);
    const ft_crew *expert = ft_main_crew(study, FT_ROLE_EXPERT), *server = ft_main_crew(study, FT_ROLE_SERVER);
    const ft_crew *chief = server     ? server
                           : expert   ? expert
                           : data     ? data
                           : pipeline ? pipeline
                           : tensor   ? tensor
                                      : study->crews.at;
    ft_parallelism *p = &study->parallelism;
    *p = (ft_parallelism){.topology = chief->team.topology, .rails = (uint32_t)study->found.rails.count};
    if (study->job.workload == FT_WORKLOAD_UNKNOWN) {
        p->reason = p->support.evidence = "without steps there is no pattern to read";
        FT_EACH (crew, study->crews) crew->group.role = "other";
        return;
    }

    p->tp = size_of(tensor);
    p->pp = size_of(pipeline);
    p->dp = data || expert ? (uint32_t)ft_max(study->rail_hosts / p->tp / p->pp, size_of(chief)) : 1;
    if (pipeline) describe_pipeline(p, pipeline);
    if (server) {
        p->strategy = FT_STRATEGY_PARAMETER_SERVER;
        p->dp = size_of(server) - (uint32_t)server->team.servers;
        p->support =
            (ft_support){p->dp > 2 ? 0.95 : 0.8, "all workers push to the same hosts, and then pull from them"};
    } else if (expert) {
        p->strategy = FT_STRATEGY_EXPERT;
        p->support =
            size_of(expert) > 2
                ? (ft_support){0.9, "every host of a group exchanges with every other, all through the step"}
                : (ft_support){0.6,
                               "two hosts swap pieces whose sizes change by layer and by step, as routed tokens do"};
    } else if (data) {
        p->strategy = FT_STRATEGY_DATA;
        describe_reduction(p, data, shard);
    } else if (pipeline) {
        p->strategy = FT_STRATEGY_PIPELINE;
        p->support = (ft_support){0.9, "messages pass along a chain of stages, with work between"};
    } else if (tensor) {
        p->strategy = FT_STRATEGY_TENSOR;
        p->support = study->job.workload == FT_WORKLOAD_TRAINING ? tensor->reading.fits[FT_SCHEME_TENSOR].support
                                                                 : study->job.workload_support;
    }
    p->support.confidence = fmin(p->support.confidence, study->job.workload_support.confidence + 0.15);
    int axes = (p->dp > 1) + (p->tp > 1) + (p->pp > 1);
    if (axes > 1) p->strategy = FT_STRATEGY_HYBRID;
    if (axes > 1 || shard || (expert && data)) p->topology = FT_TOPOLOGY_HIERARCHICAL;
    if (study->one_port) widen_for_one_port(p, study, data, tensor);
    if (study->job.workload == FT_WORKLOAD_TRAINING)
        list_hypotheses(study, shard ? shard : data ? data : tensor ? tensor : chief);
}
