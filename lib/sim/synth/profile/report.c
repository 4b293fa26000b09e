/* What a profile measured, and what the replay assumes. */
#include "sim/synth/profile/profile.h"

#include "base/json.h"
#include "base/units.h"

static json_t *collectives_json(const ft_torch_profile *p) {
    static const char *const NAMES[] = {[OP_ALL_REDUCE] = "all-reduce",
                                        [OP_ALL_GATHER] = "all-gather",
                                        [OP_REDUCE_SCATTER] = "reduce-scatter",
                                        [OP_BROADCAST] = "broadcast",
                                        [OP_DISPATCH] = "all-to-all"};
    json_t *list = json_array();
    for (uint32_t group = 0; group < p->groups.count; group++) {
        double calls[FT_COUNT(NAMES)] = {0}, bytes[FT_COUNT(NAMES)] = {0};
        FT_EACH (step, p->steps)
            FT_EACH (c, step->collectives)
                if (c->group == group) calls[c->kind]++, bytes[c->kind] += (double)c->bytes;
        for (size_t kind = 0; kind < FT_COUNT(NAMES); kind++)
            if (calls[kind] > 0)
                list =
                    ft_json_append(list, json_pack("{ss si si sf sf}", "collective", NAMES[kind], "group_size",
                                                   p->groups.at[group].size, "group_stride", p->groups.at[group].stride,
                                                   "calls_per_step", calls[kind] / (double)p->steps.count,
                                                   "bytes_per_step", bytes[kind] / (double)p->steps.count));
    }
    return list;
}

json_t *ft_profile_json(const ft_torch_profile *p) {
    json_t *steps = json_array(), *assumed = json_array();
    FT_EACH (step, p->steps) steps = ft_json_append(steps, ft_json_rounded(step->duration_s));
    FT_EACH (clause, p->assumptions) assumed = ft_json_append(assumed, ft_json_text(*clause));
    return json_pack("{si si so so so}", "rank", p->rank, "world_size", p->world_size, "step_times_s", steps,
                     "collectives", collectives_json(p), "assumed", assumed);
}

static double number_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

void ft_put_profile(ft_writer *w, const json_t *profile) {
    const json_t *steps = json_object_get(profile, "step_times_s"), *item;
    size_t i;
    double shortest_s = INFINITY, longest_s = 0;
    json_array_foreach(steps, i, item) {
        shortest_s = fmin(shortest_s, json_number_value(item));
        longest_s = fmax(longest_s, json_number_value(item));
    }
    ft_put(w, "  measured on rank %.0f of %.0f:\n    %zu step%s of %s", number_at(profile, "rank"),
           number_at(profile, "world_size"), json_array_size(steps), json_array_size(steps) == 1 ? "" : "s",
           ft_show_seconds(shortest_s).text);
    ft_put(w, longest_s > shortest_s ? " to %s\n" : "\n", ft_show_seconds(longest_s).text);
    json_array_foreach(json_object_get(profile, "collectives"), i, item) {
        ft_put(w, "    %g %s (%s) in a step, replayed in groups of %.0f\n", number_at(item, "calls_per_step"),
               json_string_value(json_object_get(item, "collective")),
               ft_show_bytes(number_at(item, "bytes_per_step")).text, number_at(item, "group_size"));
    }
    ft_put(w, "  assumed:\n");
    json_array_foreach(json_object_get(profile, "assumed"), i, item) {
        ft_put(w, "    ");
        ft_put_text(w, json_string_value(item));
        ft_put(w, "\n");
    }
}
