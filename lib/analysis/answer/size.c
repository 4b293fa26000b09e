/* From one group's buffer to the bytes of the whole model: stages, shards and rails each hold a part. */
#include "analysis/study.h"

/* The most NICs that a node is assumed to have, unless the operator says. */
enum { MAX_RAILS = 8 };

/* Tensor ranks each repeat some parameters, and at worst an embedding that is most of a small model. */
static const double MAX_REPEATED = 3.5;

const char *ft_why_no_gradients(const ft_study *study, const ft_job_fit *fit) {
    if (fit->workload == FT_WORKLOAD_INFERENCE) return "inference sends activations only";
    if (fit->workload != FT_WORKLOAD_TRAINING) return "without steps of training, nothing is known to hold gradients";
    if (fit->fits[fit->main_axis]->layout.gradient_pass.value == 0)
        return fit->roles[fit->main_axis] == FT_ROLE_EXPERT
                   ? fit->fits[fit->main_axis]->scheme->hidden_part
                   : "only activations cross between hosts, and their size does not depend on the parameters";
    return study->explanation.grid.one_port ? "one host's port shows only that host's part of the model" : NULL;
}

/* The bytes of all rails, as a multiple of the first rail's. A gossip message is the whole model, on any rail. */
static ft_estimate rails_of(const ft_study *study, const ft_fit *fit) {
    const ft_graphs rails = study->explanation.rails;
    const ft_analysis_options *options = study->setting.options;
    if (fit->traffic->mixture.share[FT_PATTERN_GOSSIP] > 0) return ft_exactly(1);
    double all = 0;
    FT_EACH (rail, rails) all += rail->hosts.count == rails.at[0].hosts.count ? rail->bytes / rails.at[0].bytes : 0;
    const double nics = study->setting.nics_per_host, seen = (double)rails.count * fmax(1, nics);
    if (!options->rails) {
        const double most = options->gpus_per_node ? fmin(options->gpus_per_node, MAX_RAILS) : MAX_RAILS;
        return (ft_estimate){all, all, all * (fit->backend->rails ? fmax(1, most / seen) : 1), NULL};
    }
    /* If some rails show and others do not, a small model may leave the others idle. */
    const double whole = all * fmax(1, options->rails / seen);
    return (ft_estimate){nics > 0 ? whole : all, nics > 0 && seen == 1 ? whole : all, whole, NULL};
}

ft_estimate ft_model_bytes(const ft_study *study, const ft_job_fit *fit, ft_estimate pass) {
    const ft_explanation *e = &study->explanation;
    const ft_fit *main_fit = fit->fits[fit->main_axis];
    const ft_graphs groups = e->grid.axes[fit->main_axis];
    double parts = 0;
    FT_EACH (group, groups) parts += group->bytes;
    parts /= ft_main_group(groups)->bytes;
    ft_estimate bytes = ft_scaled(ft_buffer_bytes(main_fit, pass, &e->nodes), parts, parts, parts);

    const uint32_t shard = ft_axis_in(fit, FT_ROLE_SHARD);
    if (shard != FT_NONE && !main_fit->backend->flags) /* HSDP's replicas reduce padded shards */
        bytes.low /= ft_shard_padding(fit->fits[shard]->traffic->ranks);
    const uint32_t pipeline = ft_axis_in(fit, FT_ROLE_PIPELINE);
    if (pipeline != FT_NONE) { /* the first and the last stage both hold a tied embedding */
        const double twice = fmin(fit->fits[pipeline]->layout.tied_bytes * fit->tp, bytes.low / 2);
        bytes.value -= twice, bytes.low -= twice;
    }
    if (fit->tp > 1) bytes.low = fmax(bytes.low / fit->tp, fmin(bytes.low, bytes.high / MAX_REPEATED));
    const ft_estimate rails = rails_of(study, main_fit);
    return ft_scaled(bytes, rails.value, rails.low, rails.high);
}

static const char *assume(const ft_study *study, const char *so_far, bool applies, const char *assumption) {
    return applies ? ft_arena_print(study->arena, "%s%s%s", so_far, *so_far ? "; " : "", assumption) : so_far;
}

const char *ft_size_assumptions(const ft_study *study) {
    const ft_analysis_options *options = study->setting.options;
    const ft_fit *main_fit = study->best->fits[study->best->main_axis];
    const char *text = assume(study, "", main_fit->traffic->broadcast_bytes == 0,
                              "every parameter is trained, and no gradient is compressed");
    text = assume(study, text, main_fit->layout.volume[FT_OP_SEND] == 0 && !options->gpus_per_node,
                  "one GPU for each address (--gpus-per-node would narrow the interval)");
    text = assume(study, text, main_fit->backend->rails && !options->rails && options->gpus_per_node != 1,
                  "the capture shows every rail (--rails would narrow it)");
    text = assume(study, text, main_fit->backend->flags && !options->protocol,
                  "NCCL is not forced to use LL (else give --nccl-proto)");
    text = assume(study, text, main_fit->traffic->mixture.partial && !study->parallelism.dp,
                  "the ring has any length from 3 up (--world-size would narrow it)");
    text = assume(study, text, main_fit->traffic->blurred, "the traffic is gradients, not activations");
    text =
        assume(study, text, study->best->tp > 1, "an unknown share of the parameters is repeated on each tensor rank");
    return *text ? text : "the capture shows the whole job";
}
