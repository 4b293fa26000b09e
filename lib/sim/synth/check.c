/* Completes a description, and refuses one that no cluster could run. */
#include "sim/synth/spec.h"

#include "sim/packets/train.h"

enum { MAX_LIDS = 0xBFFF, MAX_IN_FLIGHT = 1 << 24, MAX_TOKENS = 1 << 26 };
static const double MAX_PARAMETERS = 1e14;

#define REQUIRE(condition, ...)                                                                                        \
    do {                                                                                                               \
        if (!(condition)) return ft_fail(err, FT_ERR_ARGUMENT, __VA_ARGS__);                                           \
    } while (0)

static uint32_t given_or(uint32_t given, uint32_t otherwise) { return given ? given : otherwise; }

static void reshape(const ft_job_spec *job, ft_known_model *m) {
    uint32_t heads_each_key = m->heads / m->kv_heads;
    if (job->hidden) {
        m->feed_forward = given_or((uint32_t)((uint64_t)m->feed_forward * job->hidden / m->hidden), 1);
        m->heads = job->hidden % 64 ? 1 : job->hidden / 64;
        m->hidden = job->hidden;
    }
    m->heads = given_or(job->heads, m->heads);
    m->kv_heads = m->heads % heads_each_key ? m->heads : m->heads / heads_each_key;
    m->layers = given_or(job->layers, m->layers);
    m->feed_forward = given_or(job->feed_forward, m->feed_forward);
    m->vocabulary = given_or(job->vocabulary, m->vocabulary);
    m->experts = given_or(job->experts, m->experts);
    m->experts_per_token = given_or(job->experts_per_token, m->experts > 1 ? 2 : m->experts);
}

static ft_status check_model(ft_job_spec *job, ft_error *err) {
    const ft_known_model *known = ft_known_model_named(job->model);
    REQUIRE(known, "there is no model '%.100s'; 'fabtap synth --list' has them", job->model);
    ft_known_model *m = &job->shape;
    *m = *known;
    if (!ft_is_transformer(m)) {
        REQUIRE(!(job->layers | job->hidden | job->feed_forward | job->heads | job->vocabulary | job->experts |
                  job->experts_per_token | job->sequence | job->lora_rank),
                "%s is not a language model, so it takes no dimensions, sequence or lora_rank", m->name);
        REQUIRE(job->tp * job->pp * job->ep == 1 && job->cp == 1,
                "%s is not a language model, so it takes no tp, pp, ep or cp", m->name);
        job->sequence = 1;
        return FT_OK;
    }
    reshape(job, m);
    job->sequence = given_or(job->sequence, m->positions);
    double each_layer = m->hidden * (4.0 * m->hidden + 3.0 * m->feed_forward * given_or(m->experts, 1));
    REQUIRE(each_layer * m->layers <= MAX_PARAMETERS, "the model is over the limit of %g parameters", MAX_PARAMETERS);
    REQUIRE((uint64_t)job->batch * job->sequence <= MAX_TOKENS, "batch x sequence is over the limit of %d", MAX_TOKENS);
    REQUIRE(m->hidden % m->heads == 0, "%u heads do not divide a hidden size of %u", m->heads, m->hidden);
    REQUIRE(m->experts_per_token <= m->experts, "experts_per_token is %u, but the model has %u experts",
            m->experts_per_token, m->experts);
    REQUIRE(m->heads % job->tp == 0, "tp %u does not divide the model's %u attention heads", job->tp, m->heads);
    REQUIRE(job->ep == 1 || m->experts, "ep needs a model with experts");
    REQUIRE(m->experts % job->ep == 0, "ep %u does not divide the model's %u experts", job->ep, m->experts);
    REQUIRE(job->sequence % job->cp == 0, "cp %u does not divide a sequence of %u tokens", job->cp, job->sequence);
    return FT_OK;
}

/* A group of consecutive data-parallel ranks must divide them, and lie alike on every node that it touches. */
static ft_status check_group(const ft_job_spec *job, const char *name, uint32_t size, ft_error *err) {
    REQUIRE(job->dp % size == 0, "%s %u does not divide the %u data-parallel ranks", name, size, job->dp);
    uint32_t gpus = job->tp * size;
    REQUIRE(gpus % job->gpus_per_node == 0 || job->gpus_per_node % gpus == 0,
            "%s spans %u GPUs, which neither divides nor fills nodes of %u", name, gpus, job->gpus_per_node);
    return FT_OK;
}

static ft_status check_layout(ft_job_spec *job, ft_error *err) {
    job->ranks = job->nodes * job->gpus_per_node;
    REQUIRE(job->ranks <= MAX_RANKS, "%u GPUs are more than the limit of %d", job->ranks, MAX_RANKS);
    REQUIRE(job->ranks % (job->tp * job->pp) == 0, "tp %u x pp %u does not divide the job's %u GPUs", job->tp, job->pp,
            job->ranks);
    job->dp = job->ranks / (job->tp * job->pp);
    REQUIRE(job->gpus_per_node % job->rails == 0, "%u rails do not divide gpus_per_node %u", job->rails,
            job->gpus_per_node);
    REQUIRE(job->nodes % job->sites == 0, "%u sites do not divide %u nodes", job->sites, job->nodes);
    REQUIRE(job->straggler_node < job->nodes, "straggler_node must be below the job's %u nodes", job->nodes);
    if (job->scheme == SCHEME_HSDP)
        job->shard = given_or(job->shard, given_or(job->gpus_per_node / job->tp, 1));
    else
        REQUIRE(!job->shard, "shard needs the scheme hsdp");
    if (job->scheme == SCHEME_DILOCO) job->shard = given_or(job->dp / job->sites, 1);
    job->shard = given_or(job->shard, job->dp);
    FT_TRY(check_group(job, "tp", 1, err));
    FT_TRY(check_group(job, "a pipeline stage", job->dp, err));
    FT_TRY(check_group(job, "shard", job->shard, err));
    FT_TRY(check_group(job, "ep", job->ep, err));
    return check_group(job, "cp", job->cp, err);
}

static ft_status check_pipeline(ft_job_spec *job, ft_error *err) {
    if (job->schedule != SCHEDULE_INTERLEAVED) job->chunks = 1;
    REQUIRE(job->chunks == 1 || (job->pp > 1 && job->micro_batches % job->pp == 0),
            "an interleaved pipeline needs pp above 1, and micro_batches that are a multiple of it");
    REQUIRE(job->pp * job->chunks <= job->shape.layers, "%u layers are too few for a pipeline in %u parts",
            job->shape.layers, job->pp * job->chunks);
    REQUIRE((uint64_t)job->ranks * job->chunks * job->micro_batches <= MAX_IN_FLIGHT,
            "GPUs x chunks x micro_batches is over the limit of %d", MAX_IN_FLIGHT);
    return FT_OK;
}

static ft_status check_scheme(const ft_synth_spec *spec, ft_job_spec *job, ft_error *err) {
    REQUIRE(job->scheme < SCHEME_SERVER || (job->tp == 1 && job->pp == 1 && job->ep == 1 && job->cp == 1),
            "parameter-server, gossip, local-sgd and diloco take no tp, pp, ep or cp");
    REQUIRE(job->ep == 1 || job->scheme == SCHEME_DDP || job->scheme == SCHEME_ZERO1,
            "ep needs the scheme ddp or zero1");
    REQUIRE(job->scheme != SCHEME_DILOCO || job->sites > 1, "diloco needs at least 2 sites");
    REQUIRE(job->scheme != SCHEME_HSDP || (job->shard > 1 && job->shard < job->dp),
            "hsdp needs a shard above 1 and below the %u data-parallel ranks", job->dp);
    REQUIRE(!job->no_sync || job->scheme == SCHEME_FSDP || job->scheme == SCHEME_HSDP,
            "no_sync needs the scheme fsdp or hsdp");
    REQUIRE(!job->overlap_gather || (job->scheme == SCHEME_ZERO1 && job->ep == 1),
            "overlap_gather needs the scheme zero1, with no ep");
    REQUIRE(job->channels == 1 || job->channels % 2 == 0,
            "channels must be 1 or even, for the two trees to share them");
    const bool may_be_simple = job->protocol == PROTOCOL_SIMPLE || job->protocol == PROTOCOL_AUTO;
    REQUIRE(spec->transport != TRANSPORT_GLOO ||
                ((job->algorithm == ALGORITHM_RING || job->algorithm == ALGORITHM_AUTO) && may_be_simple &&
                 job->rails == 1),
            "Gloo has no algorithm, protocol or rails to choose");
    REQUIRE(job->algorithm != ALGORITHM_PAT || may_be_simple, "pat needs the protocol simple or auto");
    if (job->scheme != SCHEME_SERVER) job->servers = 0;
    for (size_t i = 0; i < job->item_count; i++)
        REQUIRE(job->items[i].phase != PHASE_SERVE ||
                    (job->dp == job->ep && job->cp == 1 && job->chunks == 1 && job->scheme == SCHEME_DDP),
                "a job that serves is one replica: tp x pp x ep must take all its GPUs, with no scheme, cp or "
                "interleaving");
    return FT_OK;
}

static ft_status check_fault(const ft_synth_spec *spec, const ft_job_spec *job, ft_error *err) {
    if (job->fault == FAULT_NONE) return FT_OK;
    REQUIRE(job->fault_node < job->nodes, "fault_node must be below the job's %u nodes", job->nodes);
    REQUIRE(job->fault_from < job->train_steps, "fault_from must be below the job's %u steps",
            (unsigned)job->train_steps);
    REQUIRE(spec->transport == TRANSPORT_ROCE ||
                (job->fault != FAULT_PFC_STORM && job->fault != FAULT_FORGED_CNP && job->fault != FAULT_ONE_WAY_DSCP),
            "pfc-storm, forged-cnp and one-way-dscp need the transport roce");
    REQUIRE(job->fault != FAULT_RETRY_BURST || job->fault_size <= 0.2, "the fault_size of retry-burst is 20%% at most");
    return FT_OK;
}

ft_status ft_check_job(const ft_synth_spec *spec, ft_job_spec *job, ft_error *err) {
    static const uint32_t BYTES_OF[] = {[DTYPE_FP32] = 4, [DTYPE_BF16] = 2, [DTYPE_FP16] = 2, [DTYPE_FP8] = 1};
    if (job->parameter_dtype == DTYPE_SAME) job->parameter_dtype = job->dtype;
    job->gradient_bytes = BYTES_OF[job->dtype];
    job->parameter_bytes = BYTES_OF[job->parameter_dtype];
    job->activation_bytes = BYTES_OF[job->activation_dtype];
    FT_TRY(check_model(job, err));
    FT_TRY(check_layout(job, err));
    FT_TRY(check_pipeline(job, err));
    FT_TRY(check_fault(spec, job, err));
    return check_scheme(spec, job, err);
}

ft_status ft_check_fabric(const ft_synth_spec *spec, ft_error *err) {
    const ft_job_spec *first = &spec->jobs[0];
    REQUIRE(spec->view_node < first->nodes, "view_node must be below the first job's %u nodes", first->nodes);
    REQUIRE(spec->view_rail < first->rails, "view_rail must be below the first job's %u rails", first->rails);
    REQUIRE(spec->background_hosts != 1, "background traffic needs at least 2 hosts");
    REQUIRE(spec->backup_every == 0 || (spec->background_hosts && spec->backup_every >= 1e-3),
            "backup_every needs background_hosts, and at least 1ms");
    REQUIRE(spec->congestion_every == 0 || spec->congestion_lasts <= spec->congestion_every,
            "congestion_lasts is longer than congestion_every");
    REQUIRE(!spec->pfc || (spec->transport == TRANSPORT_ROCE && spec->congestion_every > 0),
            "pfc needs the transport roce, and congestion_every");
    const bool over_tcp = spec->transport >= TRANSPORT_SOCKETS;
    REQUIRE(spec->transport != TRANSPORT_INFINIBAND || (!spec->protection && !spec->telemetry),
            "InfiniBand takes no protection or telemetry");
    REQUIRE(over_tcp || (spec->protection != FT_ENCRYPTION_TLS && spec->telemetry != TELEMETRY_INT),
            "tls and int need the transport sockets or gloo");
    uint64_t hosts = spec->background_hosts + 1, ranks = 0;
    for (const ft_job_spec *job = first; job < first + spec->job_count; job++) {
        hosts += (uint64_t)(job->nodes + job->servers) * job->rails + (job->fault ? OUTSIDERS : 0);
        ranks += job->ranks + job->servers * job->gpus_per_node;
    }
    REQUIRE(ranks <= MAX_RANKS, "the jobs together have more than the limit of %d GPUs", MAX_RANKS);
    REQUIRE(spec->transport != TRANSPORT_INFINIBAND || hosts <= MAX_LIDS, "an InfiniBand subnet holds only %d NICs",
            MAX_LIDS);
    return FT_OK;
}
