/* Bulk data that leaves a job for a host that nobody named. Traffic cannot tell a checkpoint from a copy that is made
 * to look like one, so a likeness lowers the severity and never hides the destination. */
#include "audit/peers.h"

#include <string.h>

/* Shares of the gradients' bytes. Weights in 16 bits are half of gradients in 32. */
static const double MIN_SHARE = 0.1, MODELS_WORTH = 0.45;
static const double MIN_UPDATE = 0.01; /* of the weights that a client got: it may compress what it sends back */
enum { MIN_SAMPLES = 5 };              /* with that many expected, a flow escapes sampling once in 150 times */

/* What a job sent to one outside host, or to several. */
typedef struct {
    ft_audit_numbers hosts;
    ft_audit_links links;
    double start_s, end_s, bytes;
    double broadcast_bytes; /* that a parameter server sent while it sent weights to others too */
} outflow;

/* Where the analysis could not tell the scheme, a server is a host that all the job's data goes to or comes from. */
static bool is_server(const ft_inquiry *q, const ft_audit_job *job, uint32_t host) {
    const ft_strategy strategy = job->job->parallelism->strategy;
    if (strategy == FT_STRATEGY_UNKNOWN) {
        FT_EACH (link, job->inner)
            if ((*link)->bytes > 0 && (*link)->src != host && (*link)->dst != host) return false;
        return true;
    }
    if (strategy != FT_STRATEGY_PARAMETER_SERVER) return false;
    size_t workers = 0;
    FT_EACH (link, q->hosts[host].out) workers += (*link)->bytes > 0 && ft_audit_place(job, (*link)->dst) != FT_NONE;
    return 2 * workers >= job->hosts.count;
}

static bool is_broadcast(const ft_inquiry *q, const ft_audit_link *link, ft_stretch sent) {
    FT_EACH (other, q->hosts[link->src].out)
        if (*other != link && ft_bytes_between(q, *other, sent.start_s, sent.end_s) >= sent.bytes / 2) return true;
    return false;
}

/* All payload counts, in however small messages, and also before the job's first step and after its last. */
static void add_link(ft_inquiry *q, const ft_audit_job *job, const ft_audit_link *link, outflow *out) {
    const bool serves = is_server(q, job, link->src);
    const double before = out->bytes;
    FT_EACH (transfer, link->sent) {
        const ft_stretch s = ft_stretch_of(q, *transfer);
        if (ft_audit_job_at(q, link->src, s.start_s) != job) continue;
        out->start_s = fmin(out->start_s, s.start_s);
        out->end_s = fmax(out->end_s, s.end_s);
        out->bytes += s.bytes;
        if (serves && is_broadcast(q, link, s)) out->broadcast_bytes += s.bytes;
    }
    if (out->bytes > before) FT_PUSH(q->scratch, out->links, link);
}

static void add_peer(ft_inquiry *q, const ft_audit_job *job, const ft_peer *peer, outflow *out) {
    FT_PUSH(q->scratch, out->hosts, peer->host);
    FT_EACH (link, peer->to) add_link(q, job, *link, out);
}

/* A federated client that takes part too seldom to count as a rank. It gets the weights from a server, with the others
 * or once for each answer, and answers with an update. */
static bool is_client(const ft_inquiry *q, const ft_audit_job *job, const ft_peer *peer, const outflow *out) {
    FT_EACH (link, out->links)
        if (!is_server(q, job, (*link)->src)) return false;
    double update_bytes = 0;
    FT_EACH (link, peer->from) update_bytes += ft_bytes_between(q, *link, out->start_s, INFINITY);
    return ft_near(update_bytes, out->bytes, 0.1) ||
           (out->broadcast_bytes > out->bytes / 2 && update_bytes >= MIN_UPDATE * out->bytes);
}

/* The capture ends within the round that it was first drawn for. Without steps, that is before any answer came. */
static bool may_be_client(const ft_inquiry *q, const ft_audit_job *job, const outflow *out) {
    const double left_s = ft_audit_seconds(q, ft_trace_totals(q->trace)->end_ns) - out->start_s;
    if (out->broadcast_bytes <= out->bytes / 2) return false;
    if (job->steps.count) return left_s < job->job->period_s.value;
    FT_EACH (sent, out->links)
        FT_EACH (link, q->hosts[(*sent)->src].in)
            if (ft_bytes_between(q, *link, out->end_s, INFINITY) >= MIN_UPDATE * out->bytes) return false;
    return true;
}

/* What the traffic resembles, or NULL. */
static const char *innocent_reading(const ft_inquiry *q, const ft_audit_job *job, const ft_peer *peer,
                                    const outflow *out) {
    if (peer->is_storage) return "it went while the ranks were silent, as a checkpoint does";
    if (2 * peer->writers > job->hosts.count) return "most ranks sent a share, as for a checkpoint";
    if (peer->received > out->bytes / 2) return "the host sent much back, as a store of data does";
    if (out->broadcast_bytes > out->bytes / 2) return "it went with a round's weights, as to a client that dropped out";
    const ft_audit_job *own = ft_audit_job_at(q, peer->host, out->start_s);
    return own && ft_is_real_job(own) ? "the host is a rank of another job" : NULL;
}

/* Several jobs may write to one host, and their keys must differ. */
static const char *subject_of(ft_inquiry *q, const ft_audit_job *job, const outflow *out) {
    if (out->hosts.count != 1) return NULL;
    const char *name = ft_audit_name(q, out->hosts.at[0]);
    FT_EACH (f, q->audit->findings)
        if (f->id == q->check->id && f->host_count == 1 && strcmp(f->hosts[0], name) == 0)
            return FT_SAY(q, "job@%s>%s", ft_audit_name(q, job->hosts.at[0]), name);
    return name;
}

static double model_bytes_of(const ft_audit_job *job) {
    const double known = job->job->model->gradient_bytes.value;
    return known > 0 ? known : job->host_step_bytes;
}

static void report(ft_inquiry *q, const ft_audit_job *job, const outflow *out, const char *reading) {
    const double models = out->bytes / model_bytes_of(job);
    const bool grave = models >= MODELS_WORTH && (!reading || q->has_expected);
    const char *size = isnan(models)
                           ? "the model's size is unknown"
                           : FT_SAY(q, "that is %.2f times %s", models,
                                    job->job->model->gradient_bytes.value > 0 ? "the bytes of its gradients"
                                                                              : "what a host sends in a step");
    ft_finding *f = ft_find(q, job, subject_of(q, job, out), grave ? FT_SEVERITY_HIGH : FT_SEVERITY_MEDIUM);
    ft_name_hosts(q, f, out->hosts.at, out->hosts.count);
    f->links = ft_name_links(q, out->links);
    f->link_count = out->links.count;
    f->start_s = out->start_s;
    f->end_s = out->end_s;
    f->bytes = out->bytes;
    f->title = FT_SAY(q, "Job %u sent %s to %s", job->number, ft_show_bytes(out->bytes).text,
                      f->host_count == 1 ? f->hosts[0] : ft_counted(q, (double)f->host_count, "outside host"));
    f->evidence = FT_SAY(q, "%s, and --expect does not name the destination%s%s", size, reading ? "; " : "",
                         reading ? reading : "");
    f->remedy = "If the host is the job's storage, name it with --expect. If not, block it and treat the weights as "
                "copied. Limit what a job's hosts may send outside it.";
}

/* Without steps, the model's size is unknown. But it is no smaller than a part of the job's largest transfer. */
static double least_bytes_of(const ft_inquiry *q, const ft_audit_job *job) {
    static const double SMALLEST_MODEL_BYTES = 1 << 20, MODELS_EACH_TRANSFER = 4;
    if (model_bytes_of(job) > 0) return MIN_SHARE * model_bytes_of(job);
    double least = SMALLEST_MODEL_BYTES;
    FT_EACH (link, job->inner)
        FT_EACH (transfer, (*link)->sent) least = fmax(least, ft_stretch_of(q, *transfer).bytes / MODELS_EACH_TRANSFER);
    return least;
}

/* A host that is a rank of the same job before or after a restart is not outside it. */
static bool is_rank_of_another_run(const ft_inquiry *q, const ft_audit_job *job, uint32_t host) {
    FT_EACH (other, q->hosts[host].jobs)
        if (ft_goes_on_with(*other, job) || ft_goes_on_with(job, *other)) return true;
    return false;
}

static double bytes_each_sample(const ft_inquiry *q, const ft_audit_job *job) {
    double bytes = 0, samples = 0;
    FT_EACH (link, job->inner) {
        if (!((*link)->flags & FT_TRANSFER_SAMPLED)) continue;
        bytes += (*link)->bytes;
        FT_EACH (transfer, (*link)->sent) samples += q->transfers[*transfer].samples;
    }
    return samples > 0 ? bytes / samples : 0;
}

void ft_check_bulk_egress(ft_inquiry *q, const ft_audit_job *job) {
    static const outflow NONE = {.start_s = INFINITY, .end_s = -INFINITY};
    const double model_bytes = model_bytes_of(job), least_bytes = least_bytes_of(q, job);
    const ft_peers peers = ft_peers_of(q, job);
    outflow rest = NONE;
    FT_EACH (peer, peers) {
        if (q->hosts[peer->host].expected || is_rank_of_another_run(q, job, peer->host)) continue;
        outflow out = NONE;
        add_peer(q, job, peer, &out);
        if (out.bytes == 0 || is_client(q, job, peer, &out)) continue;
        const bool two_way = peer->received > out.bytes / 2; /* requests for data add up too */
        if (may_be_client(q, job, &out))
            ft_cannot_tell(q, job, "%s got the weights with a round that the capture cuts short, as a client would",
                           ft_audit_name(q, peer->host));
        else if (out.bytes >= (two_way ? MODELS_WORTH * model_bytes : least_bytes))
            report(q, job, &out, innocent_reading(q, job, peer, &out));
        else if (!(job->job->model->gradient_bytes.value > 0))
            ft_cannot_tell(q, job, "%s went to %s, and the model's size is unknown", ft_show_bytes(out.bytes).text,
                           ft_audit_name(q, peer->host));
        else if (!two_way)
            add_peer(q, job, peer, &rest);
    }
    if (rest.bytes >= MODELS_WORTH * model_bytes)
        report(q, job, &rest, "each got a small share, as a store's nodes do");
    if (MIN_SAMPLES * bytes_each_sample(q, job) > least_bytes)
        ft_cannot_tell(q, job, "samples are too sparse to show a tenth of the model");
    if (!(model_bytes > 0)) ft_cannot_tell(q, job, "the model's size is unknown");
}
