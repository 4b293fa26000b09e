/* The size of the model from the bytes of a step. An all-reduce moves 2 x (n - 1) x the gradients over all links
 * together whatever its algorithm, so no topology is needed. The scheme is unknown, and the interval spans them all. */
#include "analysis/ports/job.h"

#include "base/units.h"

/* Passes of the gradients' bytes in a step: 2 for an all-reduce, 1.5 where parameters are gathered at half their width,
 * and up to 4 where sharded parameters are gathered twice. */
static const double USUAL_PASSES = 2, MIN_PASSES = 1.5, MAX_PASSES = 4;

/* The log-odds that an exchange of this kind is gradients that cross once a step, and not activations. */
static const double GRADIENTS_BITS = 2, INSIDE_A_NODE_BITS = -1;

enum { MAX_RAILS = 8 };

static const char *why_no_size(ft_study *study, const ft_port_job *job) {
    if (job->ranks.at[0]->port->kind == FT_PORT_PCIE)
        return "PCIe carries batches and offloaded state beside gradients";
    if (ft_ranks_take_turns(job, study->scratch))
        return "the hosts send and receive in turns, as the stages of a pipeline do, so the bytes may be activations";
    return NULL;
}

static bool is_inside_a_node(const ft_port_job *job) { return job->ranks.at[0]->port->kind == FT_PORT_NVLINK; }

/* How many times the bytes of a host, as it is seen, its whole node sends. An unnamed switch port may be one rail. */
static ft_estimate rails_of(const ft_analysis_options *options, const ft_port_job *job) {
    if (is_inside_a_node(job)) return ft_exactly(1);
    if (options->rails)
        return ft_exactly(fmax(1, options->rails * (double)job->hosts.count / (double)job->ranks.count));
    const double most = options->gpus_per_node ? fmin(options->gpus_per_node, MAX_RAILS) : MAX_RAILS;
    return (ft_estimate){1, 1, job->switches ? most : 1, NULL};
}

/* The share (n - 1) / n of a buffer that one pass takes from each node. Its GPUs lengthen a ring, but not a tree. */
static ft_estimate pass_share(const ft_analysis_options *options, const ft_port_job *job, double rails) {
    const double hosts = (double)job->hosts.count;
    if (is_inside_a_node(job)) return (ft_estimate){1 - 1 / fmax(2, hosts), 0.5, 1, NULL};
    const double gpus = options->gpus_per_node, seen = fmax(2, hosts);
    const double stated = options->world_size && gpus > 0 ? options->world_size / gpus : 0;
    const double uplinks = job->switches > 1 ? (double)job->switches : 0;
    const double fewest = fmax(fmax(2, stated), (hosts - uplinks) / rails), nodes = fmax(seen, stated);
    const bool is_whole = gpus > 0 && (hosts > 1 || stated > 0);
    return (ft_estimate){1 - 1 / nodes, 1 - 1 / fewest, is_whole ? 1 - 1 / (nodes * gpus) : 1, NULL};
}

static ft_estimate gradient_bytes(const ft_study *study, const ft_port_job *job) {
    const ft_analysis_options *options = study->setting.options;
    const ft_estimate rails = rails_of(options, job), share = pass_share(options, job, rails.high);
    const double sent = study->job.step_bytes.value / (double)job->hosts.count;
    const double flags = options->protocol == FT_NCCL_LL ? 2 : options->protocol == FT_NCCL_LL128 ? FT_LL128 : 1;
    return ft_scaled(ft_exactly(sent / flags), rails.value / (share.value * USUAL_PASSES * FT_COUNTED_USUAL),
                     rails.low / (share.high * MAX_PASSES * FT_COUNTED_MOST), rails.high / (share.low * MIN_PASSES));
}

static const char *assumptions_of(const ft_study *study, const ft_port_job *job, double width) {
    const ft_analysis_options *options = study->setting.options;
    return ft_arena_print(
        study->arena, "%sthe traffic is the gradients of the whole model, by any scheme (the value is for DDP); %s%s",
        options->dtype ? ""
                       : ft_arena_print(study->arena,
                                        "gradients have %.0f bits, while the interval spans all types (give --dtype); ",
                                        8 * width),
        is_inside_a_node(job) ? "the GPUs of a node are no tensor group" : "all of the job's ports were polled",
        job->switches && !options->rails ? "; a switch port may be one of a node's rails (--rails would narrow it)"
                                         : "");
}

static ft_estimate rounded(ft_estimate e) { return (ft_estimate){round(e.value), floor(e.low), ceil(e.high), NULL}; }

void ft_study_port_size(ft_study *study, const ft_port_job *job) {
    ft_model *model = &study->model;
    model->support.evidence = why_no_size(study, job);
    if (model->support.evidence) {
        model->parameters = model->gradient_bytes = model->reduced_parameters = ft_unknown(model->support.evidence);
        return;
    }
    const ft_estimate bytes = gradient_bytes(study, job);
    const ft_dtype said = model->dtype;
    const double width = said ? ft_width_of(said) : ft_usual_width(bytes.value);
    model->gradient_bytes = rounded(bytes);
    model->parameters = model->reduced_parameters = rounded(ft_scaled(
        bytes, 1 / width, 1 / (said ? width : ft_width_at(0)), 1 / (said ? width : ft_width_at(FT_WIDTHS - 1))));
    model->assumptions = assumptions_of(study, job, width);
    model->support = ft_claim_with(
        study, FT_CLAIM_SIZE,
        ft_margin_of_both(is_inside_a_node(job) ? INSIDE_A_NODE_BITS : GRADIENTS_BITS, study->steps_margin_bits),
        ft_arena_print(study->arena, "a host sends %s a step, which is 1.5 to 4 x (n-1)/n of the gradients",
                       ft_show_bytes(study->job.step_bytes.value / (double)job->hosts.count).text));
}
