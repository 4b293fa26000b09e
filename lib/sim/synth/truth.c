/* The truth about a run that has ended, in the form that recordings of real jobs have. */
#include "sim/synth/run.h"

#include "base/json.h"
#include "base/stats.h"
#include "sim/synth/profile/profile.h"

#include <stdlib.h>

/* From this many nodes on, a ring's bytes change by under 2% with the GPUs hidden in each. */
enum { NODES_THAT_HIDE_GPUS = 64 };

/* Protocol flags that add no more than this share to the bytes do not hide the model's size. */
static const double MAX_FLAG_SHARE = 0.01;

typedef struct {
    uint32_t dp, tp, pp;
} degrees;

static double unix_s(int64_t time_ns) { return ft_seconds_of(time_ns); }

static degrees visible_degrees(const ft_job_spec *spec) {
    uint32_t dp = ft_axis_nodes(spec, AXIS_DATA), tp = ft_axis_nodes(spec, AXIS_TENSOR);
    return (degrees){dp, tp, spec->nodes / (dp * tp)};
}

static const char *strategy_of(const ft_job_spec *spec, degrees d) {
    if ((d.dp > 1) + (d.tp > 1) + (d.pp > 1) > 1) return "hybrid";
    if (d.dp == 1) return d.tp > 1 ? "tensor" : "pipeline";
    if (ft_axis_nodes(spec, AXIS_EXPERT) > 1) return "expert";
    if (spec->scheme == SCHEME_SERVER) return "parameter-server";
    return ft_shards_optimizer(spec) && ft_axis_nodes(spec, AXIS_SHARD) > 1 ? "sharded-data" : "data";
}

static bool hides_members(const ft_job_spec *spec, ft_axis axis) {
    uint32_t nodes = ft_axis_nodes(spec, axis);
    return nodes > 1 && nodes < NODES_THAT_HIDE_GPUS && ft_axis_group(spec, axis).size > nodes;
}

static const char *workload_of(const ft_job_spec *spec) {
    for (size_t i = 0; !spec->train_steps && i < spec->item_count; i++)
        if (spec->items[i].phase == PHASE_SERVE) return "inference";
    return spec->train_steps ? "training" : "unknown";
}

/* What the flags of LL and LL128 add to the buffers of the training steps' collectives. */
static double flag_share(const ft_net *net) {
    double data_bytes = 0, wire_bytes = 0;
    for (size_t kind = 0; kind < FT_COUNT(net->call_bytes); kind++)
        for (uint32_t algorithm = 0; algorithm < ALGORITHM_AUTO; algorithm++)
            for (uint32_t protocol = 0; protocol < PROTOCOL_AUTO; protocol++) {
                const uint64_t bytes = net->call_bytes[kind][algorithm][protocol];
                data_bytes += (double)bytes;
                wire_bytes += (double)ft_route_inflate(&(ft_route){.method = {algorithm, protocol}}, bytes);
            }
    return data_bytes > 0 ? wire_bytes / data_bytes - 1 : 0;
}

/* Why the bytes of a step do not give the trained parameters, even with their type known. NULL if they do. */
static const char *size_hidden_by(const ft_synth_run *run, const ft_synth_job *job, degrees d) {
    const ft_job_spec *spec = job->spec;
    const ft_synth_spec *fabric = run->fabric.spec;
    bool sharded_across_nodes = ft_shards_optimizer(spec) && ft_axis_nodes(spec, AXIS_SHARD) > 1;
    bool by_ring = spec->scheme != SCHEME_SERVER && spec->scheme != SCHEME_GOSSIP;
    bool tap_misses_links = fabric->view == VIEW_HOST && (d.pp > 1 || spec->shard < spec->dp || !by_ring);
    if (spec->train_steps == 0 || d.dp == 1) return "no gradients cross between nodes";
    if (d.tp > 1 || ft_axis_nodes(spec, AXIS_EXPERT) > 1 || ft_axis_nodes(spec, AXIS_CONTEXT) > 1)
        return "activations mix with gradients";
    if (spec->pp > 1 && (sharded_across_nodes || spec->shape.tied_embeddings))
        return "stages share or shard parameters";
    if (tap_misses_links || (fabric->view != VIEW_FABRIC && spec->rails > 1)) return "the tap sees part of the model";
    if (spec->lora_rank && ft_shards_parameters(spec)) return "frozen parameters are gathered too";
    if (spec->scheme == SCHEME_ZERO3) return "some parameters stay gathered";
    if (by_ring && (hides_members(spec, AXIS_SHARD) || hides_members(spec, AXIS_REPLICA)))
        return "GPUs inside the nodes lengthen the ring";
    return flag_share(&job->net) > MAX_FLAG_SHARE ? "the protocol's flags inflate the bytes" : NULL;
}

static json_t *addresses_of(const ft_synth_run *run, const ft_net *net, uint32_t first_nic, uint32_t count) {
    json_t *list = json_array();
    for (uint32_t nic = first_nic; nic < first_nic + count; nic++)
        if (net->nics[nic].used)
            list = ft_json_append(list, json_string(ft_run_address(run, ft_net_host(net, nic)).text));
    return list;
}

static json_t *nodes_of(const ft_synth_run *run, const ft_synth_job *job) {
    json_t *list = json_array();
    for (uint32_t nic = 0; nic < job->net.nic_count; nic += job->spec->rails)
        list = ft_json_append(list, addresses_of(run, &job->net, nic, job->spec->rails));
    return list;
}

static json_t *steps_of(const ft_synth_job *job) {
    json_t *list = json_array();
    for (size_t i = 0; i < job->step_count; i++)
        list = ft_json_append(list, json_pack("[ff]", unix_s(job->steps[i].start_ns), unix_s(job->steps[i].end_ns)));
    return list;
}

static json_t *phases_of(const ft_synth_job *job) {
    static const char *const NAMES[] = {"init", "train", "eval", "checkpoint", "idle", "init", "inference"};
    json_t *list = json_array();
    for (const ft_phase_span *p = job->phases; p < job->phases + job->phase_count; p++)
        list = ft_json_append(list, json_pack("{ss sf sf}", "phase", NAMES[p->phase], "start", unix_s(p->span.start_ns),
                                              "end", unix_s(p->span.end_ns)));
    return list;
}

static json_t *period_of(const ft_synth_job *job) {
    if (job->step_count < 2) return json_null();
    double *periods = calloc(job->step_count, sizeof *periods);
    if (!periods) return NULL;
    for (size_t i = 1; i < job->step_count; i++)
        periods[i - 1] = ft_seconds_of(job->steps[i].end_ns - job->steps[i - 1].end_ns);
    json_t *period = json_real(ft_median(periods, job->step_count - 1));
    free(periods);
    return period;
}

static json_t *calls_of(const ft_net *net) {
    static const char *const NAMES[] = {[OP_ALL_REDUCE] = "all-reduce",
                                        [OP_ALL_GATHER] = "all-gather",
                                        [OP_REDUCE_SCATTER] = "reduce-scatter",
                                        [OP_BROADCAST] = "broadcast"};
    json_t *list = json_array();
    for (size_t kind = 0; kind < FT_COUNT(net->call_bytes); kind++)
        for (uint32_t algorithm = 0; algorithm < ALGORITHM_AUTO; algorithm++)
            for (uint32_t protocol = 0; protocol < PROTOCOL_AUTO; protocol++) {
                const uint64_t bytes = net->call_bytes[kind][algorithm][protocol];
                if (bytes == 0) continue;
                json_t *call = json_pack("{ss sI}", "collective", NAMES[kind], "bytes", (json_int_t)bytes);
                call = ft_json_with(call, "algorithm", ft_spec_choice("algorithm", algorithm));
                list = ft_json_append(list, ft_json_with(call, "protocol", ft_spec_choice("protocol", protocol)));
            }
    return list;
}

static json_t *fault_of(const ft_synth_run *run, const ft_synth_job *job) {
    const ft_job_spec *spec = job->spec;
    json_t *fault = ft_json_with(json_object(), "kind", ft_spec_choice("fault", spec->fault));
    fault = ft_json_with(fault, "hosts", addresses_of(run, &job->net, spec->fault_node * spec->rails, spec->rails));
    fault = ft_json_with(fault, "outsider",
                         json_string(ft_run_address(run, ft_net_host(&job->net, job->net.nic_count + 1)).text));
    fault = ft_json_with(fault, "symbol_s", job->symbol_ns ? json_real(unix_s(job->symbol_ns)) : json_null());
    return ft_json_with(ft_json_with(fault, "start", json_real(unix_s(job->faulty.start_ns))), "end",
                        json_real(unix_s(job->faulty.end_ns)));
}

static json_t *described_truth(const ft_synth_run *run, const ft_synth_job *job) {
    const ft_job_spec *spec = job->spec;
    degrees d = visible_degrees(spec);
    const char *hidden_by = size_hidden_by(run, job, d);
    json_t *truth =
        json_pack("{ss ss s{si si si} sI sI sb ss?}", "workload", workload_of(spec), "strategy", strategy_of(spec, d),
                  "degrees", "dp", d.dp, "tp", d.tp, "pp", d.pp, "parameters", (json_int_t)job->tensors.trainable,
                  "frozen_parameters", (json_int_t)(job->tensors.parameters - job->tensors.trainable),
                  "size_identifiable", !hidden_by, "size_hidden_by", hidden_by);
    truth = ft_json_with(truth, "dtype", ft_spec_choice("dtype", spec->dtype));
    truth = ft_json_with(truth, "scheme", ft_spec_choice("scheme", spec->scheme));
    return ft_json_with(truth, "layout",
                        json_pack("{si si si si si si si si}", "gpus", spec->ranks, "gpus_per_node",
                                  spec->gpus_per_node, "rails", spec->rails, "dp", spec->dp, "tp", spec->tp, "pp",
                                  spec->pp, "ep", spec->ep, "shard", spec->shard));
}

/* A profile shows collectives, but names neither the model nor the scheme. */
static json_t *job_truth(const ft_synth_run *run, const ft_synth_job *job) {
    const ft_job_spec *spec = job->spec;
    json_t *truth =
        spec->measured ? json_pack("{ss so}", "workload", workload_of(spec), "profile", ft_profile_json(spec->measured))
                       : described_truth(run, job);
    truth = ft_json_with(truth, "period_s", period_of(job));
    if (spec->straggler > 0 && spec->straggler_from < spec->train_steps) {
        const ft_synth_spec *fabric = run->fabric.spec;
        uint32_t nic = spec->straggler_node * spec->rails + (fabric->view_rail < spec->rails ? fabric->view_rail : 0);
        truth = ft_json_with(truth, "straggler", json_string(ft_run_address(run, ft_net_host(&job->net, nic)).text));
    }
    if (run->fabric.spec->transport != TRANSPORT_GLOO) truth = ft_json_with(truth, "nccl_calls", calls_of(&job->net));
    if (spec->fault) truth = ft_json_with(truth, "fault", fault_of(run, job));
    truth = ft_json_with(truth, "config", json_incref(spec->given));
    truth = ft_json_with(truth, "hosts", addresses_of(run, &job->net, 0, job->net.nic_count));
    truth = ft_json_with(truth, "nodes", nodes_of(run, job));
    truth = ft_json_with(truth, "phases", phases_of(job));
    return ft_json_with(truth, "steps", steps_of(job));
}

static json_t *view_of(const ft_synth_run *run) {
    const ft_synth_spec *spec = run->fabric.spec;
    if (spec->view == VIEW_FABRIC) return json_string("whole switch");
    if (spec->view == VIEW_RAIL) return json_sprintf("one rail: %u", spec->view_rail);
    uint32_t host = ft_net_host(&run->jobs->net, spec->view_node * spec->jobs->rails + spec->view_rail);
    return json_sprintf("one host: %s", ft_run_address(run, host).text);
}

const char *ft_transport_name(const ft_synth_spec *spec) {
    static const char *const NAMES[] = {"NCCL over RoCEv2", "NCCL over InfiniBand", "NCCL over TCP", "Gloo over TCP"};
    return NAMES[spec->transport];
}

json_t *ft_run_truth(const ft_synth_run *run, const char *capture) {
    const ft_synth_spec *spec = run->fabric.spec;
    json_t *jobs = json_array(),
           *truth = json_pack("{si sb ss}", "schema", 1, "generated", true, "origin", "generated");
    for (size_t i = 0; i < spec->job_count; i++) jobs = ft_json_append(jobs, job_truth(run, &run->jobs[i]));
    truth = ft_json_with(truth, "capture", ft_json_text(capture));
    truth = ft_json_with(truth, "about", json_string(spec->about));
    truth = ft_json_with(truth, "source",
                         json_sprintf("fabtap synth %s, a model of %s", ft_version(), ft_transport_name(spec)));
    truth = ft_json_with(truth, "view", view_of(run));
    truth = ft_json_with(truth, "link_mbit", json_real(spec->link_rate / 1e6));
    truth = ft_json_with(truth, "storage", json_string(ft_run_address(run, STORAGE_HOST).text));
    truth = ft_json_with(truth, "description", json_incref(spec->source));
    return ft_json_with(truth, "jobs", jobs);
}
