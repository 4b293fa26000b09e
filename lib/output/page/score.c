/* The page of `score`. */
#include "output/page/page.h"

#include "output/score.h"

typedef struct {
    const ft_score *score;
    const ft_trace *trace, *after;
} subject;

/* Pages get passed around, so they name a capture and not the folders that lead to it. */
static void drop_folders(const ft_page *page, const ft_score *score, json_t *document) {
    for (size_t i = 0; i < score->entries.count; i++) {
        const char *path = score->entries.at[i].row.capture, *name = path;
        for (const char *at = path; at && *at; at++)
            if (at[0] == '/' && at[1] && at[1] != '/') name = at + 1;
        if (name)
            ft_page_set(page, json_array_get(json_object_get(document, "results"), i), "capture", ft_json_text(name));
    }
}

static ft_status add_deployments(const ft_page *page, const subject *s, ft_error *err) {
    const size_t count = page->options.defended_count;
    if (count == 0) return ft_page_add_deployments(page, s->trace, &s->after, 1, s->score->options.job, err);
    if (count != s->score->entries.count)
        return ft_fail(err, FT_ERR_ARGUMENT, "the score has %zu deployments, and %zu inputs were given",
                       s->score->entries.count, count);
    const ft_trace **traces = FT_NEW(page->arena, const ft_trace *, count);
    for (size_t i = 0; i < count; i++) traces[i] = ft_input_trace(page->options.defended_inputs[i]);
    return ft_page_add_deployments(page, s->trace, traces, count, s->score->options.job, err);
}

static ft_status fill(ft_page *page, const void *context, ft_error *err) {
    const subject *s = context;
    const ft_score *score = s->score;
    if (score->deployed != (s->after != NULL))
        return ft_fail(err, FT_ERR_ARGUMENT, "a second trace goes with the score of a deployed defense, and no other");
    json_t *document = ft_page_set(page, page->data, "score", ft_score_json(score));
    ft_page_add_origin(page, document);
    drop_folders(page, score, document);
    if (s->after) return add_deployments(page, s, err);

    const size_t count = score->entries.count;
    ft_offer *offers = FT_NEW(page->arena, ft_offer, count);
    const char **specs = FT_NEW(page->arena, const char *, count);
    for (size_t i = 0; i < count; i++) {
        const ft_score_row *row = ft_score_row_at(score, i);
        offers[i] = (ft_offer){ft_combined_bits(row), row->slowdown.value, row->overhead, row->pareto};
        specs[i] = row->failure ? NULL : row->defense;
    }
    ft_page_set(page, page->data, "tradeoff", ft_page_tradeoff(offers, count, page->arena));
    FT_TRY(ft_page_add_watches(page, score, s->trace, err));
    return ft_page_add_replays(page, s->trace, ft_subject_options(score), specs, count, score->options.threads, err);
}

ft_status ft_score_write_page(const ft_score *score, const ft_trace *trace, const ft_trace *after,
                              const ft_page_options *options, const ft_sink *sink, ft_error *err) {
    return ft_page_write("score", fill, &(subject){score, trace, after}, options, sink, err);
}
