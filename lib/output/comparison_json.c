#include "output/comparison.h"

#include "base/json.h"
#include "output/analysis.h"

static json_t *run_json(const ft_step_run *run) {
    if (!run->step_count) return json_null();
    json_t *item = json_pack("{so so so so so}", "first_step", ft_json_count(run->first_step), "step_count",
                             ft_json_count(run->step_count), "start_s", ft_json_rounded(run->start_s), "end_s",
                             ft_json_rounded(run->end_s), "step_bytes", ft_json_whole(run->step_bytes));
    item = ft_with_estimate(item, "step", "_s", run->step_s);
    item = ft_with_estimate(item, "busy", "_s", run->busy_s);
    item = ft_with_estimate(item, "network", "_s", run->network_s);
    return ft_with_estimate(item, "compute", "_s", run->compute_s);
}

static json_t *links_json(const ft_comparison *c) {
    if (c->links_reason) return json_null();
    json_t *list = json_array();
    for (size_t i = 0; i < c->link_count; i++) {
        const ft_link_change *link = &c->links[i];
        list = ft_json_append(list,
                              json_pack("{so so so so}", "src", ft_json_text(link->src), "dst", ft_json_text(link->dst),
                                        "busy_before_s", ft_json_rounded(link->busy_before_s), "busy_after_s",
                                        ft_json_rounded(link->busy_after_s)));
    }
    return list;
}

static json_t *counts_json(const ft_error_counts *n, bool pauses_seen) {
    return json_pack("{so so so so so}", "losses", ft_json_count(n->losses), "retransmissions",
                     ft_json_count(n->retransmissions), "marks", ft_json_count(n->marks), "cnps",
                     ft_json_count(n->cnps), "pauses", ft_json_count_if(pauses_seen, n->pauses));
}

static json_t *errors_json(const ft_comparison *c) {
    if (c->errors_reason) return json_null();
    json_t *list = json_array();
    for (size_t i = 0; i < c->error_count; i++) {
        const ft_link_errors *e = &c->errors[i];
        list =
            ft_json_append(list, json_pack("{so so sb so so}", "src", ft_json_text(e->src), "dst", ft_json_text(e->dst),
                                           "changed", e->changed, "before", counts_json(&e->before, c->pauses_seen),
                                           "after", counts_json(&e->after, c->pauses_seen)));
    }
    return list;
}

json_t *ft_comparison_json(const ft_comparison *c) {
    static const char *const CAUSES[] = {"unknown", "network", "compute", "both"};
    json_t *item = json_pack("{so sb so sb ss so}", "time_unix_s", ft_json_real(round(c->time_unix_s * 1e3) / 1e3),
                             "named", c->named, "changed", c->change_s.reason ? json_null() : json_boolean(c->changed),
                             "gradual", c->gradual, "cause", CAUSES[c->cause], "evidence", ft_json_text(c->evidence));
    item = ft_with_estimate(item, "time", "_s", c->time_s);
    item = ft_with_estimate(item, "change", "_s", c->change_s);
    item = ft_with_estimate(item, "network_change", "_s", c->network_change_s);
    item = ft_with_estimate(item, "compute_change", "_s", c->compute_change_s);
    item = ft_json_with(item, "before", run_json(&c->before));
    item = ft_json_with(item, "after", run_json(&c->after));
    item = ft_json_with(item, "late_hosts", ft_names_json(c->hosts, c->host_count));
    item = ft_json_with(item, "links", links_json(c));
    item = ft_json_with(item, "links_reason", ft_json_text(c->links_reason));
    item = ft_json_with(item, "errors", errors_json(c));
    return ft_json_with(item, "errors_reason", ft_json_text(c->errors_reason));
}
