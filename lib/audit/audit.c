/* Runs every check that the input allows, and says why the others could not run. */
#include "audit/channels.h"
#include "audit/silence.h"
#include "audit/visibility.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *id, *category;
    void (*run)(ft_audit_context *ctx, const ft_audit_job *job);
    ft_severity highest;
    unsigned sees;
    size_t steps;
    unsigned packets; /* the fewest packets that could make a finding */
    bool jobs;
    bool skip_if_hidden;
    bool incidental; /* it looks at other traffic than the hosts', so it cannot pass an audit alone */
} check_spec;

static const check_spec CHECKS[] = {
#define CHECK(name, id, category, highest, ...) {id, category, ft_check_##name, FT_SEVERITY_##highest, __VA_ARGS__},
#include "audit/checks.def"
#include "trace/ports.h"
};

const char *ft_severity_name(ft_severity severity) {
    static const char *const NAMES[] = {"info", "low", "medium", "high"};
    return (size_t)severity < FT_COUNT(NAMES) ? NAMES[severity] : NULL;
}

static void run_once(ft_audit_context *ctx, const check_spec *d, const ft_audit_job *job) {
    const void *mark = ctx->scratch->last;
    d->run(ctx, job);
    ft_arena_release(ctx->scratch, mark);
}

static void run_on_jobs(ft_audit_context *ctx, const check_spec *d) {
    if (ctx->jobs.count == 0) ft_cannot_tell(ctx, NULL, "no job was found");
    FT_EACH (job, ctx->jobs) {
        if (job->steps.count < d->steps)
            ft_cannot_tell(ctx, job, "it takes %zu steps, and the capture shows %zu", d->steps, job->steps.count);
        ft_must_see(ctx, job, d->sees);
        const bool misled = d->skip_if_hidden && ft_hidden_from(ctx, job) & d->sees & (FT_SEE_TIMING | FT_SEE_WORKLOAD);
        if (job->steps.count >= d->steps && !misled) run_once(ctx, d, job);
    }
}

/* A check runs on whatever is visible. If anything that it needs is hidden, its result is unknown rather than
 * clean. */
static void run_check(ft_audit_context *ctx, const check_spec *d) {
    ft_check check = {d->id, d->category, FT_CHECK_CLEAN, NULL};
    const size_t before = ctx->audit->findings.count;
    ctx->check = &check;
    ctx->blind = false;
    if (ctx->facts || !(d->sees & FT_SEE_PACKETS)) {
        if (d->jobs || d->steps)
            run_on_jobs(ctx, d);
        else
            run_once(ctx, d, NULL);
    }
    ft_must_see(ctx, NULL, d->sees);
    if (ctx->packets < d->packets && check.status != FT_CHECK_INAPPLICABLE)
        ft_cannot_tell(ctx, NULL, "it takes %u packets, and the capture shows %.0f", d->packets, ctx->packets);
    if (ctx->blind) check.status = FT_CHECK_UNKNOWN;
    if (ctx->audit->findings.count > before) check.status = FT_CHECK_FOUND;
    if (!ctx->blind && check.status != FT_CHECK_INAPPLICABLE) check.reason = NULL;
    ctx->check = NULL;
    FT_PUSH(ctx->arena, ctx->audit->checks, check);
}

/* Sorts by severity. Findings of one severity keep the order of the checks. */
static void sort_findings(ft_audit_context *ctx) {
    const size_t count = ctx->audit->findings.count;
    const ft_finding *found = ctx->audit->findings.at;
    ft_ranked *order = FT_NEW(ctx->scratch, ft_ranked, count);
    for (uint32_t i = 0; i < count; i++) order[i] = (ft_ranked){found[i].severity, i};
    ft_rank(order, count);
    ctx->audit->findings.at = FT_NEW(ctx->arena, ft_finding, count);
    for (size_t i = 0; i < count; i++) ctx->audit->findings.at[i] = found[order[i].index];
}

static void set_silenced_apart(ft_audit *audit, const ft_audit_options *options) {
    size_t kept = 0;
    FT_EACH (f, audit->findings) {
        if (ft_is_silenced(options, f->key))
            FT_PUSH(&audit->arena, audit->silenced, *f);
        else
            audit->findings.at[kept++] = *f;
    }
    audit->findings.count = kept;
}

typedef struct {
    ft_audit_context ctx;
    const ft_analysis *analysis;
    ft_audit_options options;
} request;

static ft_status run_checks(void *context, ft_arena *scratch, ft_error *err) {
    (void)err;
    request *r = context;
    ft_audit_context *ctx = &r->ctx;
    ctx->scratch = scratch;
    ctx->arena->escape = scratch->escape;
    ft_audit_index(ctx, r->analysis, &r->options);
    ft_find_blind_spots(ctx);
    ft_list_channels(ctx);
    for (size_t i = 0; i < FT_COUNT(CHECKS); i++) run_check(ctx, &CHECKS[i]);
    sort_findings(ctx);
    set_silenced_apart(ctx->audit, &r->options);
    ctx->audit->job_count = ctx->jobs.count;
    return FT_OK;
}

ft_status ft_audit_run(const ft_trace *trace, const ft_analysis *analysis, const ft_facts *facts,
                       const ft_audit_options *options, ft_audit **audit, ft_error *err) {
    *audit = NULL;
    request r = {.analysis = analysis};
    FT_TRY(ft_load_options(options, &r.options, sizeof r.options, err));
    if (!ft_trace_is_finished(trace)) return ft_fail(err, FT_ERR_ARGUMENT, "call ft_trace_finish() before an audit");
    FT_TRY(ft_trace_require_peers(trace, "an audit", err));
    if (ft_trace_count(trace) >= FT_NONE) return ft_fail(err, FT_ERR_LIMIT, "an audit takes at most 2^32 transfers");
    ft_audit *made = calloc(1, sizeof *made);
    if (!made) return ft_out_of_memory(err);
    const bool has_facts = facts && (facts->usage_count || facts->signs_count || ft_trace_count(trace) == 0);
    r.ctx = (ft_audit_context){made,
                               &made->arena,
                               .trace = trace,
                               .transfers = ft_trace_transfers(trace),
                               .facts = has_facts ? facts : NULL,
                               .origin_ns = ft_trace_totals(trace)->start_ns};
    const ft_status status = ft_with_scratch(run_checks, &r, err);
    made->arena.escape = NULL;
    ft_map_clear(&r.ctx.links_by_hosts);
    ft_map_clear(&r.ctx.hosts_by_address);
    ft_map_clear(&r.ctx.pause_senders_by_address);
    if (status == FT_OK)
        *audit = made;
    else
        ft_audit_free(made);
    return status;
}

void ft_audit_free(ft_audit *audit) {
    if (audit) ft_arena_release(&audit->arena, NULL);
    free(audit);
}

bool ft_audit_has_judged(const ft_audit *audit, ft_severity severity) {
    for (size_t i = 0; i < audit->checks.count; i++) {
        const ft_check_status status = audit->checks.at[i].status;
        if (CHECKS[i].highest >= severity && !CHECKS[i].incidental &&
            (status == FT_CHECK_CLEAN || status == FT_CHECK_FOUND))
            return true;
    }
    return false;
}

const char *ft_audit_check_id(size_t index) { return index < FT_COUNT(CHECKS) ? CHECKS[index].id : NULL; }

#define AT(list, index) ((index) < (list).count ? &(list).at[index] : NULL)

const ft_finding *ft_audit_finding(const ft_audit *audit, size_t index) { return AT(audit->findings, index); }
const ft_finding *ft_audit_silenced(const ft_audit *audit, size_t index) { return AT(audit->silenced, index); }
const ft_check *ft_audit_check(const ft_audit *audit, size_t index) { return AT(audit->checks, index); }
const ft_channel *ft_audit_channel(const ft_audit *audit, size_t index) { return AT(audit->channels, index); }
