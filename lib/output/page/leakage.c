/* The page of `leakage`. */
#include "output/page/page.h"

#include "output/leakage.h"

#include <string.h>

enum { MAX_VALUES = 24 };

typedef struct {
    const ft_leakage *leakage;
    ft_leakage_options made_with;
    const ft_trace *sample; /* the first run; NULL for a table of features */
} subject;

static ft_status fill(ft_page *page, const void *context, ft_error *err) {
    const subject *s = context;
    const char *text;
    for (size_t i = 0; (text = ft_leakage_damage(s->leakage, i)); i++) ft_page_remark(page, "damage", text);
    for (size_t i = 0; (text = ft_leakage_note(s->leakage, i)); i++) ft_page_remark(page, "notes", text);
    json_t *study = ft_page_set(page, page->data, "leakage", ft_leakage_json(s->leakage));
    ft_page_add_origin(page, study);
    ft_page_trim(page, study, "values", MAX_VALUES, "value_count");
    if (!s->sample) return FT_OK;

    FT_LIST(ft_offer) offers = {0};
    FT_LIST(const char *) specs = {0};
    const ft_leakage_result *r;
    for (size_t i = 0; (r = ft_leakage_result_at(s->leakage, i)); i++) {
        FT_PUSH(page->arena, offers, (ft_offer){r->leak.bits, r->slowdown.value, r->overhead.value, false});
        FT_PUSH(page->arena, specs, r->defense);
    }
    ft_mark_offers(offers.at, offers.count, ft_leakage_secret(s->leakage)->prior_bits);
    ft_page_set(page, page->data, "tradeoff", ft_page_tradeoff(offers.at, offers.count, page->arena));
    const char *path = ft_leakage_capture(s->leakage, 0), *slash = strrchr(path, '/');
    ft_page_set(page, page->data, "sample", ft_json_text(slash ? slash + 1 : path));
    const ft_defend_options how = {
        .size = sizeof how, .seed = s->made_with.seed, .link_bits_each_s = s->made_with.link_bits_each_s};
    return ft_page_add_replays(page, s->sample, how, specs.at, specs.count, s->made_with.threads, err);
}

ft_status ft_leakage_write_page(const ft_leakage *leakage, const ft_leakage_options *made_with,
                                const ft_page_options *options, const ft_sink *sink, ft_error *err) {
    subject s = {.leakage = leakage};
    FT_TRY(ft_load_options(made_with, &s.made_with, sizeof s.made_with, err));
    const char *path = ft_leakage_capture(leakage, 0);
    ft_input *input = NULL;
    if (path) FT_TRY(ft_load(&path, 1, s.made_with.input, &input, err));
    if (input) s.sample = ft_input_trace(input);
    const ft_status status = ft_page_write("leakage", fill, &s, options, sink, err);
    ft_input_free(input);
    return status;
}
