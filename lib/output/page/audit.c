/* The page of `audit`: its findings, and then the jobs that they are about. */
#include "output/page/page.h"

#include "output/audit.h"

enum { MAX_FINDINGS = 100, MAX_CHANNELS = 200, MAX_NAMED = 12, OVERVIEW_BINS = 1 << 14 };

typedef struct {
    const ft_audit *audit;
    const ft_analysis *analysis;
    const ft_trace *trace;
} subject;

static void trim(const ft_page *page, json_t *audit) {
    size_t index;
    json_t *item;
    ft_page_trim(page, audit, "findings", MAX_FINDINGS, "finding_count");
    json_array_foreach(json_object_get(audit, "findings"), index, item) {
        ft_page_trim(page, item, "hosts", MAX_NAMED, "host_count");
        ft_page_trim(page, item, "links", MAX_NAMED, "link_count");
        json_t *cost = json_object_get(item, "cost");
        if (json_is_object(cost)) ft_page_trim(page, cost, "slowed_steps", 0, "slowed_step_count");
    }
    ft_page_trim(page, audit, "channels", MAX_CHANNELS, "channel_count");
    json_array_foreach(json_object_get(audit, "channels"), index, item) {
        ft_page_trim(page, item, "links", 0, "link_count");
    }
}

static ft_status fill(ft_page *page, const void *context, ft_error *err) {
    const subject *s = context;
    json_t *audit = ft_page_set(page, page->data, "audit", ft_audit_json(s->audit, s->trace));
    trim(page, audit);
    ft_page_set(page, audit, "judged", json_boolean(ft_audit_has_judged(s->audit, FT_SEVERITY_INFO)));
    const ft_selection all = ft_selection_of(s->trace, NULL, page->arena);
    ft_page_set(page, page->data, "rate",
                ft_page_rate(ft_selection_bytes(&all, FT_WITHIN, all.from_s, all.to_s, OVERVIEW_BINS, page->arena)));
    return ft_page_add_jobs(page, s->analysis, s->trace, err);
}

ft_status ft_audit_write_page(const ft_audit *audit, const ft_analysis *analysis, const ft_trace *trace,
                              const ft_page_options *options, const ft_sink *sink, ft_error *err) {
    return ft_page_write("audit", fill, &(subject){audit, analysis, trace}, options, sink, err);
}
