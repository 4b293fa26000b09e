/* A score against the time watched: its leading defenses, scored again with a shorter and a longer window. */
#include "output/page/page.h"

#include "output/score.h"

#include <string.h>

enum { MAX_CURVES = 7 };
static const double WINDOW_FACTORS[] = {1.0 / 3, 1, 4};

typedef struct {
    size_t count, rows[MAX_CURVES];
    const char *specs[MAX_CURVES];
} shortlist;

/* No defense, the recommended one, the front, and all others if they are few. */
static shortlist shortlist_of(const ft_score *score) {
    const ft_score_row *recommended = ft_score_recommended(score), *row;
    shortlist list = {0};
    for (int pass = 0; pass < (score->entries.count > MAX_CURVES ? 2 : 3); pass++)
        for (size_t i = 0; list.count < MAX_CURVES && (row = ft_score_row_at(score, i)); i++) {
            const bool leads = i == 0 || (recommended && strcmp(row->defense, recommended->defense) == 0);
            if ((leads ? 0 : row->pareto ? 1 : 2) != pass || (i > 0 && row->failure)) continue;
            list.rows[list.count] = i;
            list.specs[list.count++] = row->defense;
        }
    return list;
}

static json_t *watch_json(const ft_score *score, const shortlist *list, bool is_original) {
    json_t *bits = json_array();
    for (size_t i = 0; i < list->count; i++) {
        const ft_score_bits b = ft_score_row_at(score, is_original ? list->rows[i] : i)->window;
        bits = ft_json_append(bits, ft_json_with_interval(ft_json_with_interval(json_object(), "size_bits", b.size),
                                                          "step_time_bits", b.step_time));
    }
    return json_pack("{sf so}", "window_s", score->options.window_s, "bits", bits);
}

ft_status ft_page_add_watches(const ft_page *page, const ft_score *score, const ft_trace *trace, ft_error *err) {
    const shortlist list = shortlist_of(score);
    json_t *watches = ft_page_set(page, page->data, "watches", json_object()),
           *rows = ft_page_set(page, watches, "rows", json_array()),
           *windows = ft_page_set(page, watches, "windows", json_array());
    for (size_t i = 0; i < list.count; i++) ft_page_append(page, rows, ft_json_count(list.rows[i]));

    ft_score_options again = score->options;
    again.defenses = list.specs;
    again.defense_count = list.count;
    again.limit_slowdown = again.limit_overhead = false;
    for (size_t i = 0; i < FT_COUNT(WINDOW_FACTORS); i++) {
        again.window_s = WINDOW_FACTORS[i] * score->options.window_s;
        ft_score *other = NULL;
        const ft_status status = WINDOW_FACTORS[i] == 1 ? FT_OK : ft_score_trace(trace, &again, &other, err);
        if (status == FT_ERR_MEMORY) return status;
        if (status != FT_OK) continue; /* past the limits of a window */
        json_t *watch = watch_json(other ? other : score, &list, !other);
        ft_score_free(other);
        ft_page_append(page, windows, watch);
    }
    return FT_OK;
}
