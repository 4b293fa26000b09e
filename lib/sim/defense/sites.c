#include "sim/defense/sites.h"

#include "sim/defense/bucket.h"
#include "sim/defense/replay.h"
#include "trace/trace.h"

#include <string.h>

static ft_status name_hosts(const ft_plan *plan, const char *list, uint32_t site, uint32_t *of_host, ft_error *err) {
    for (const char *at = list;; at++) {
        at += strspn(at, " ");
        const size_t length = strcspn(at, ",");
        const char *name = ft_arena_print(plan->arena, "%.*s", (int)length, at);
        const uint32_t host = ft_trace_find_host(plan->trace, name);
        if (host == FT_NONE)
            return ft_fail(err, FT_ERR_ARGUMENT, "site %u names '%.200s', and the trace has no such host", site, name);
        if (of_host[host] && of_host[host] != site)
            return ft_fail(err, FT_ERR_ARGUMENT, "'%.200s' is in two sites", name);
        of_host[host] = site;
        if (!*(at += length)) return FT_OK;
    }
}

ft_status ft_sites_of(const ft_plan *plan, const ft_defend_options *o, ft_sites *sites, ft_error *err) {
    *sites = (ft_sites){0};
    if (!(o->site_latency_s >= 0 && o->site_latency_s <= 3600))
        return ft_fail(err, FT_ERR_ARGUMENT, "the latency between sites must be from 0 to an hour");
    if (o->site_bits_each_s != 0 && !(o->site_bits_each_s >= 1 && isfinite(o->site_bits_each_s)))
        return ft_fail(err, FT_ERR_ARGUMENT, "the rate between sites must be at least 1 bit/s");
    if ((o->site_count > 0) != (o->site_bits_each_s > 0 || o->site_latency_s > 0))
        return ft_fail(err, FT_ERR_ARGUMENT, "sites go together with a rate or a latency between them");
    if (o->site_count == 0) return FT_OK;
    *sites = (ft_sites){FT_NEW(plan->arena, uint32_t, plan->host_count), o->site_count + 1, o->site_bits_each_s,
                        ft_ns_of(o->site_latency_s)};
    for (uint32_t i = 0; i < o->site_count; i++) FT_TRY(name_hosts(plan, o->sites[i], i + 1, sites->of_host, err));
    return FT_OK;
}

double ft_load_on_a_site_link(const ft_plan *plan, const ft_sites *sites, const double *loads) {
    if (!sites->of_host) return 0;
    double *out = FT_NEW(plan->arena, double, sites->count), *in = FT_NEW(plan->arena, double, sites->count), most = 0;
    for (size_t i = 0; i < plan->paths.count; i++) {
        const ft_path *p = &plan->paths.at[i];
        const double load = loads ? loads[i] : 1;
        if (ft_crosses(sites, p->src, p->dst))
            most = fmax(most, fmax(out[sites->of_host[p->src]] += load, in[sites->of_host[p->dst]] += load));
    }
    return most;
}

static void start(ft_stage *stage) {
    const ft_sites *sites = &stage->replay->sites;
    const double rate = sites->bits_each_s / 8;
    stage->state = ft_buckets_of(stage->plan->arena, sites->count, rate, FT_OFFLOAD_BYTES + rate * FT_RESOLUTION_S);
}

static void pass(ft_stage *stage, ft_packet_train train) {
    const ft_sites *sites = &stage->replay->sites;
    ft_transfer *t = &train.transfer;
    if (ft_crosses(sites, t->src, t->dst))
        ft_bucket_take((ft_bucket *)stage->state + sites->of_host[stage->kind == &ft_site_out ? t->src : t->dst], t);
    ft_pass_on(stage, train);
}

const ft_defense_kind ft_site_out = {.name = "the defense", .start = start, .pass = pass};
const ft_defense_kind ft_site_in = {.name = "the defense", .start = start, .pass = pass};
