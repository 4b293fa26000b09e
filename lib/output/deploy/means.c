#include "output/deploy/means.h"

#include <fabtap/defend.h>

#include "base/error.h"
#include "base/json.h"

#include <stdio.h>
#include <string.h>

/* In the order in which they act. */
static const struct {
    uint32_t bit;
    const char *name;
} MEANS[] = {
    {FT_DEPLOY_TORCH, "torch"}, {FT_DEPLOY_TC, "tc"}, {FT_DEPLOY_SHAPER, "shaper"}, {FT_DEPLOY_GATEWAY, "gateway"}};

ft_shown ft_show_means(uint32_t means) {
    ft_shown shown = {"-"};
    size_t used = 0;
    for (size_t i = 0; i < FT_COUNT(MEANS); i++)
        if (means & MEANS[i].bit)
            used +=
                (size_t)snprintf(shown.text + used, sizeof shown.text - used, "%s%s", used ? "+" : "", MEANS[i].name);
    return shown;
}

const char *ft_means_words(uint32_t over_tcp, uint32_t over_rdma, char text[FT_MEANS_WORDS_BYTES]) {
    snprintf(text, FT_MEANS_WORDS_BYTES, "with %s for TCP, and %s%s for RDMA", ft_show_means(over_tcp).text,
             over_rdma ? "with " : "not at all", over_rdma ? ft_show_means(over_rdma).text : "");
    return text;
}

static json_t *names_json(uint32_t means) {
    json_t *names = json_array();
    for (size_t i = 0; i < FT_COUNT(MEANS); i++)
        if (means & MEANS[i].bit) names = ft_json_append(names, json_string(MEANS[i].name));
    return names;
}

json_t *ft_means_json(uint32_t over_tcp, uint32_t over_rdma) {
    return json_pack("{so so}", "tcp", names_json(over_tcp), "rdma", names_json(over_rdma));
}
