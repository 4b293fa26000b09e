/* schemas/audit.schema.json lists the fields. A failed allocation anywhere makes the whole document NULL. */
#include "output/audit.h"

#include "base/json.h"
#include "output/capture.h"

#include <math.h>

static json_t *job_json(uint32_t job) { return job ? json_integer(job) : json_null(); }
static json_t *answer_json(ft_answer a) {
    return a == FT_ANSWER_UNKNOWN ? json_null() : json_boolean(a == FT_ANSWER_YES);
}

static json_t *links_json(const ft_named_link *links, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = ft_json_append(
            list, json_pack("{so so}", "src", ft_json_text(links[i].src), "dst", ft_json_text(links[i].dst)));
    return list;
}

static json_t *cost_json(const ft_finding *f) {
    const ft_estimate lost = f->lost_s, share = f->throughput_lost;
    if (isnan(lost.value) && !lost.reason) return json_null();
    json_t *steps = lost.reason ? json_null() : json_array();
    for (size_t i = 0; i < f->slowed_step_count; i++) steps = ft_json_append(steps, ft_json_count(f->slowed_steps[i]));
    return json_pack("{so so so so so so so ss?}", "slowed_steps", steps, "lost_s", ft_json_rounded(lost.value),
                     "lost_low_s", ft_json_rounded(lost.low), "lost_high_s", ft_json_rounded(lost.high),
                     "throughput_lost", ft_json_rounded(share.value), "throughput_lost_low", ft_json_rounded(share.low),
                     "throughput_lost_high", ft_json_rounded(share.high), "reason", lost.reason);
}

static json_t *capacity_json(ft_estimate c) {
    if (isnan(c.value)) return json_null();
    return json_pack("{so so so}", "bits_per_s", ft_json_rounded(c.value), "bits_low_per_s", ft_json_rounded(c.low),
                     "bits_high_per_s", ft_json_rounded(c.high));
}

json_t *ft_finding_json(const ft_finding *f) {
    json_t *hosts = json_array();
    for (size_t i = 0; i < f->host_count; i++) hosts = ft_json_append(hosts, ft_json_text(f->hosts[i]));
    return json_pack("{ss so ss ss so so so ss so so so so so so so so}", "id", f->id, "key", ft_json_text(f->key),
                     "category", f->category, "severity", ft_severity_name(f->severity), "job", job_json(f->job),
                     "title", ft_json_text(f->title), "evidence", ft_json_text(f->evidence), "remedy", f->remedy,
                     "hosts", hosts, "links", links_json(f->links, f->link_count), "start_s",
                     ft_json_rounded(f->start_s), "end_s", ft_json_rounded(f->end_s), "packets",
                     ft_json_whole(f->packets), "bytes", ft_json_whole(f->bytes), "cost", cost_json(f), "capacity",
                     capacity_json(f->capacity_bits_each_s));
}

static json_t *check_json(const ft_check *c) {
    static const char *const STATUS[] = {"unknown", "clean", "found", "inapplicable"};
    return json_pack("{ss ss ss so}", "id", c->id, "category", c->category, "status", STATUS[c->status], "reason",
                     ft_json_text(c->reason));
}

static json_t *channel_json(const ft_channel *c) {
    return json_pack("{so ss ss ss so so so ss so so}", "job", job_json(c->job), "traffic", c->traffic, "carrier",
                     c->carrier, "protection", c->protection, "encryption", answer_json(c->encryption),
                     "authentication", answer_json(c->authentication), "integrity", answer_json(c->integrity),
                     "evidence", c->evidence, "bytes", ft_json_whole(c->bytes), "links",
                     links_json(c->links, c->link_count));
}

json_t *ft_audit_json(const ft_audit *audit, const ft_trace *trace) {
    json_t *findings = json_array(), *checks = json_array(), *channels = json_array(), *silenced = json_array();
    for (size_t i = 0; ft_audit_finding(audit, i); i++)
        findings = ft_json_append(findings, ft_finding_json(ft_audit_finding(audit, i)));
    for (size_t i = 0; ft_audit_silenced(audit, i); i++)
        silenced = ft_json_append(silenced, ft_finding_json(ft_audit_silenced(audit, i)));
    for (size_t i = 0; ft_audit_check(audit, i); i++)
        checks = ft_json_append(checks, check_json(ft_audit_check(audit, i)));
    for (size_t i = 0; ft_audit_channel(audit, i); i++)
        channels = ft_json_append(channels, channel_json(ft_audit_channel(audit, i)));
    return json_pack("{si so so so so so}", "schema", 1, "capture", ft_capture_json(trace), "findings", findings,
                     "checks", checks, "channels", channels, "silenced", silenced);
}
