/* The catalogue of defenses. */
#include "base/json.h"
#include "base/writer.h"
#include "output/deploy/means.h"
#include "sim/defense/defense.h"

#include <stdio.h>
#include <string.h>

static json_t *kind_json(const ft_defense_kind *kind) {
    json_t *parameters = json_array();
    for (const ft_parameter *p = kind->parameters; p < kind->parameters + ft_parameter_count(kind); p++)
        parameters = ft_json_append(parameters, json_pack("{ss ss? ss? ss}", "name", p->name, "default", p->preset,
                                                          "words", p->words, "help", p->help));
    return json_pack("{ss ss ss sb so so}", "name", kind->name, "family", kind->family, "summary", kind->summary,
                     "pads", kind->pads, "parameters", parameters, "deploy",
                     ft_means_json(kind->deploy.over_tcp, kind->deploy.over_rdma));
}

static json_t *catalogue_json(void) {
    json_t *kinds = json_array();
    const ft_defense_kind *kind;
    for (size_t i = 0; (kind = ft_defense_kind_at(i)); i++) kinds = ft_json_append(kinds, kind_json(kind));
    return json_pack("{si so}", "schema", 1, "defenses", kinds);
}

static void put_kind(ft_writer *w, const ft_defense_kind *kind) {
    ft_put(w, "  %-15s%s\n", kind->name, kind->summary);
    for (const ft_parameter *p = kind->parameters; p < kind->parameters + ft_parameter_count(kind); p++) {
        char setting[64];
        snprintf(setting, sizeof setting, "%s=%s", p->name, p->preset ? p->preset : "?");
        ft_put(w, "      %-20s%s", setting, p->help);
        if (p->words) ft_put(w, " [%s]", p->words);
        ft_put(w, "\n");
    }
    char words[FT_MEANS_WORDS_BYTES];
    if (kind->deploy.over_tcp)
        ft_put(w, "      deployed %s\n", ft_means_words(kind->deploy.over_tcp, kind->deploy.over_rdma, words));
}

static void put_catalogue(ft_writer *w) {
    ft_put(w, "A SPEC is name:key=value,... and several are joined by +. Defaults are shown, and ? must be given.\n");
    const ft_defense_kind *kind, *before = NULL;
    for (size_t i = 0; (kind = ft_defense_kind_at(i)); i++, before = kind) {
        if (!before || strcmp(before->family, kind->family) != 0) ft_put(w, "\n%s\n", kind->family);
        put_kind(w, kind);
    }
}

ft_status ft_defense_write_catalogue(bool json, const ft_sink *sink, ft_error *err) {
    ft_writer w = {.sink = sink};
    if (json)
        ft_put_json(&w, catalogue_json());
    else
        put_catalogue(&w);
    return ft_writer_finish(&w, err);
}
