/* Bulk data that leaves a job for a host that the user did not name. Traffic cannot tell a checkpoint from a copy
 * that imitates one, so a resemblance lowers the severity but never hides the destination. */
#include "audit/peers.h"

#include <string.h>

/* Shares of the gradients' bytes. Weights in 16 bits are half of gradients in 32. */
static const double MIN_SHARE = 0.1, MODELS_WORTH = 0.45;
static const double MIN_UPDATE = 0.01; /* of the weights that a client got: it may compress what it sends back */
enum { MIN_SAMPLES = 5 };              /* a flow with 5 expected samples is missed once in 150 times */

/* What a job sent to one outside host, or to several. */
typedef struct {
    ft_audit_numbers hosts;
    ft_audit_links links;
    double start_s, end_s, bytes;
    double broadcast_bytes; /* that a parameter server sent while it sent weights to others too */
} outflow;

/* Where the analysis could not tell the scheme, a server is a host that all the job's data goes to or comes from. */
static bool is_server(const ft_audit_context *ctx, const ft_audit_job *job, uint32_t host) {
    const ft_strategy strategy = job->job->parallelism->strategy;
    if (strategy == FT_STRATEGY_UNKNOWN) {
        FT_EACH (link, job->inner)
            if ((*link)->bytes > 0 && (*link)->src != host && (*link)->dst != host) return false;
        return true;
    }
    if (strategy != FT_STRATEGY_PARAMETER_SERVER) return false;
    size_t workers = 0;
    FT_EACH (link, ctx->hosts[host].out) workers += (*link)->bytes > 0 && ft_audit_rank(job, (*link)->dst) != FT_NONE;
    return 2 * workers >= job->hosts.count;
}

static bool is_broadcast(const ft_audit_context *ctx, const ft_audit_link *link, ft_traffic_span sent) {
    FT_EACH (other, ctx->hosts[link->src].out)
        if (*other != link && ft_bytes_between(ctx, *other, sent.start_s, sent.end_s) >= sent.bytes / 2) return true;
    return false;
}

/* All payload counts, in however small messages, and also before the job's first step and after its last. */
static void add_link(ft_audit_context *ctx, const ft_audit_job *job, const ft_audit_link *link, outflow *out) {
    const bool serves = is_server(ctx, job, link->src);
    const double before = out->bytes;
    FT_EACH (transfer, link->sent) {
        const ft_traffic_span s = ft_transfer_span(ctx, *transfer);
        if (ft_audit_job_at(ctx, link->src, s.start_s) != job) continue;
        out->start_s = fmin(out->start_s, s.start_s);
        out->end_s = fmax(out->end_s, s.end_s);
        out->bytes += s.bytes;
        if (serves && is_broadcast(ctx, link, s)) out->broadcast_bytes += s.bytes;
    }
    if (out->bytes > before) FT_PUSH(ctx->scratch, out->links, link);
}

static void add_peer(ft_audit_context *ctx, const ft_audit_job *job, const ft_peer *peer, outflow *out) {
    FT_PUSH(ctx->scratch, out->hosts, peer->host);
    FT_EACH (link, peer->to) add_link(ctx, job, *link, out);
}

/* A federated client that takes part too seldom to count as a rank. It gets the weights from a server, with the others
 * or once for each answer, and answers with an update. */
static bool is_client(const ft_audit_context *ctx, const ft_audit_job *job, const ft_peer *peer, const outflow *out) {
    FT_EACH (link, out->links)
        if (!is_server(ctx, job, (*link)->src)) return false;
    double update_bytes = 0;
    FT_EACH (link, peer->from) update_bytes += ft_bytes_between(ctx, *link, out->start_s, INFINITY);
    return ft_near(update_bytes, out->bytes, 0.1) ||
           (out->broadcast_bytes > out->bytes / 2 && update_bytes >= MIN_UPDATE * out->bytes);
}

/* Whether the capture ends within the first round that this host took part in. For a job without steps, that means
 * before any client has answered. */
static bool may_be_client(const ft_audit_context *ctx, const ft_audit_job *job, const outflow *out) {
    const double left_s = ft_audit_seconds(ctx, ft_trace_totals(ctx->trace)->end_ns) - out->start_s;
    if (out->broadcast_bytes <= out->bytes / 2) return false;
    if (job->steps.count) return left_s < job->job->period_s.value;
    FT_EACH (sent, out->links)
        FT_EACH (link, ctx->hosts[(*sent)->src].in)
            if (ft_bytes_between(ctx, *link, out->end_s, INFINITY) >= MIN_UPDATE * out->bytes) return false;
    return true;
}

/* A harmless explanation that fits the traffic, or NULL. */
static const char *harmless_explanation(const ft_audit_context *ctx, const ft_audit_job *job, const ft_peer *peer,
                                        const outflow *out) {
    if (peer->is_storage) return "it went while the ranks were silent, as a checkpoint does";
    if (2 * peer->writers > job->hosts.count) return "most ranks sent a share, as for a checkpoint";
    if (peer->received > out->bytes / 2) return "the host sent much back, as a store of data does";
    if (out->broadcast_bytes > out->bytes / 2) return "it went with a round's weights, as to a client that dropped out";
    const ft_audit_job *own = ft_audit_job_at(ctx, peer->host, out->start_s);
    return own && ft_is_real_job(own) ? "the host is a rank of another job" : NULL;
}

/* Several jobs may write to one host, and their keys must differ. */
static const char *subject_of(ft_audit_context *ctx, const ft_audit_job *job, const outflow *out) {
    if (out->hosts.count != 1) return NULL;
    const char *name = ft_audit_name(ctx, out->hosts.at[0]);
    FT_EACH (f, ctx->audit->findings)
        if (f->id == ctx->check->id && f->host_count == 1 && strcmp(f->hosts[0], name) == 0)
            return FT_SAY(ctx, "job@%s>%s", ft_audit_name(ctx, job->hosts.at[0]), name);
    return name;
}

static double model_bytes_of(const ft_audit_job *job) {
    const double known = job->job->model->gradient_bytes.value;
    return known > 0 ? known : job->host_step_bytes;
}

static void report(ft_audit_context *ctx, const ft_audit_job *job, const outflow *out, const char *explanation) {
    const double models = out->bytes / model_bytes_of(job);
    const bool severe = models >= MODELS_WORTH && (!explanation || ctx->has_expected);
    const char *size = isnan(models)
                           ? "the model's size is unknown"
                           : FT_SAY(ctx, "that is %.2f times %s", models,
                                    job->job->model->gradient_bytes.value > 0 ? "the bytes of its gradients"
                                                                              : "what a host sends in a step");
    ft_finding *f = ft_new_finding(ctx, job, subject_of(ctx, job, out), severe ? FT_SEVERITY_HIGH : FT_SEVERITY_MEDIUM);
    ft_name_hosts(ctx, f, out->hosts.at, out->hosts.count);
    f->links = ft_name_links(ctx, out->links);
    f->link_count = out->links.count;
    f->start_s = out->start_s;
    f->end_s = out->end_s;
    f->bytes = out->bytes;
    f->title = FT_SAY(ctx, "Job %u sent %s to %s", job->number, ft_show_bytes(out->bytes).text,
                      f->host_count == 1 ? f->hosts[0] : ft_counted(ctx, (double)f->host_count, "outside host"));
    f->evidence = FT_SAY(ctx, "%s, and --expect does not name the destination%s%s", size, explanation ? "; " : "",
                         explanation ? explanation : "");
    f->remedy = "If the host is the job's storage, name it with --expect. If not, block it and treat the weights as "
                "copied. Limit what a job's hosts may send outside it.";
}

/* The smallest outflow that is reported. Without steps the model's size is unknown, and a part of the job's largest
 * transfer serves as its lower bound. */
static double min_bytes_of(const ft_audit_context *ctx, const ft_audit_job *job) {
    static const double MIN_MODEL_BYTES = 1 << 20, MODELS_EACH_TRANSFER = 4;
    if (model_bytes_of(job) > 0) return MIN_SHARE * model_bytes_of(job);
    double least = MIN_MODEL_BYTES;
    FT_EACH (link, job->inner)
        FT_EACH (transfer, (*link)->sent)
            least = fmax(least, ft_transfer_span(ctx, *transfer).bytes / MODELS_EACH_TRANSFER);
    return least;
}

/* A host that is a rank of the same job before or after a restart is not outside it. */
static bool is_rank_of_another_run(const ft_audit_context *ctx, const ft_audit_job *job, uint32_t host) {
    FT_EACH (other, ctx->hosts[host].jobs)
        if (ft_is_restart_of(*other, job) || ft_is_restart_of(job, *other)) return true;
    return false;
}

static double bytes_each_sample(const ft_audit_context *ctx, const ft_audit_job *job) {
    double bytes = 0, samples = 0;
    FT_EACH (link, job->inner) {
        if (!((*link)->flags & FT_TRANSFER_SAMPLED)) continue;
        bytes += (*link)->bytes;
        FT_EACH (transfer, (*link)->sent) samples += ctx->transfers[*transfer].samples;
    }
    return samples > 0 ? bytes / samples : 0;
}

void ft_check_bulk_egress(ft_audit_context *ctx, const ft_audit_job *job) {
    static const outflow NONE = {.start_s = INFINITY, .end_s = -INFINITY};
    const double model_bytes = model_bytes_of(job), min_bytes = min_bytes_of(ctx, job);
    const ft_peers peers = ft_peers_of(ctx, job);
    outflow rest = NONE;
    FT_EACH (peer, peers) {
        if (ctx->hosts[peer->host].expected || is_rank_of_another_run(ctx, job, peer->host)) continue;
        outflow out = NONE;
        add_peer(ctx, job, peer, &out);
        if (out.bytes == 0 || is_client(ctx, job, peer, &out)) continue;
        const bool two_way = peer->received > out.bytes / 2; /* requests for data add up too */
        if (may_be_client(ctx, job, &out))
            ft_cannot_tell(ctx, job, "%s got the weights with a round that the capture cuts short, as a client would",
                           ft_audit_name(ctx, peer->host));
        else if (out.bytes >= (two_way ? MODELS_WORTH * model_bytes : min_bytes))
            report(ctx, job, &out, harmless_explanation(ctx, job, peer, &out));
        else if (!(job->job->model->gradient_bytes.value > 0))
            ft_cannot_tell(ctx, job, "%s went to %s, and the model's size is unknown", ft_show_bytes(out.bytes).text,
                           ft_audit_name(ctx, peer->host));
        else if (!two_way)
            add_peer(ctx, job, peer, &rest);
    }
    if (rest.bytes >= MODELS_WORTH * model_bytes)
        report(ctx, job, &rest, "each got a small share, as a store's nodes do");
    if (MIN_SAMPLES * bytes_each_sample(ctx, job) > min_bytes)
        ft_cannot_tell(ctx, job, "samples are too sparse to show a tenth of the model");
    if (!(model_bytes > 0)) ft_cannot_tell(ctx, job, "the model's size is unknown");
}
