/* Picks the part of a chain that one target deploys, and writes its recipe as text or JSON. */
#include "output/deploy/means.h"
#include "output/deploy/recipes.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEVICE_NAME = 15 };

static bool is_printable(const char *text) {
    for (; *text; text++)
        if (*text < ' ' || *text > '~') return false;
    return true;
}

/* The kernel's rule, and no bytes that a terminal might obey. */
static bool is_device_name(const char *name) {
    return *name && strlen(name) <= MAX_DEVICE_NAME && is_printable(name) && !strpbrk(name, " /:") &&
           strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

static ft_status check(const ft_defense *defense, ft_deploy_options *o, ft_error *err) {
    const ft_deployability can = ft_deployability_of(defense);
    if (can.obstacle) return ft_fail(err, FT_ERR_ARGUMENT, "%s cannot be deployed: %s", can.obstacle->name, can.reason);
    if (!can.over_tcp) return ft_fail(err, FT_ERR_ARGUMENT, "there is nothing to deploy for none");
    if (!o->target) o->target = can.over_tcp;
    if (o->target != FT_DEPLOY_TC && o->target != FT_DEPLOY_SHAPER && o->target != FT_DEPLOY_TORCH)
        return ft_fail(err, FT_ERR_ARGUMENT, "this chain takes %s; ask for one part at a time with --for",
                       ft_show_means(can.over_tcp).text);
    if (!(o->target & can.over_tcp))
        return ft_fail(err, FT_ERR_ARGUMENT, "%.200s is deployed with %s, not with %s", defense->spec,
                       ft_show_means(can.over_tcp).text, ft_show_means(o->target).text);
    if (o->size_class && o->target != FT_DEPLOY_SHAPER)
        return ft_fail(err, FT_ERR_ARGUMENT, "--class is for the shaper's slots");
    if (o->device && !is_device_name(o->device))
        return ft_fail(err, FT_ERR_ARGUMENT, "'%.60s' cannot be the name of a device", o->device);
    if (!is_printable(defense->spec)) return ft_fail(err, FT_ERR_ARGUMENT, "write the SPEC in printable ASCII");
    return FT_OK;
}

static ft_status write_recipe(const ft_defense *defense, const ft_deploy_options *o, const ft_sink *sink,
                              ft_error *err) {
    ft_defense *part;
    FT_TRY(ft_defense_part(defense, o->target, &part, err));
    ft_writer w = {.sink = sink};
    const ft_status status = o->target == FT_DEPLOY_TC       ? ft_put_tc_recipe(&w, part, o, err)
                             : o->target == FT_DEPLOY_SHAPER ? ft_put_shaper_recipe(&w, part, o, err)
                                                             : ft_put_torch_recipe(&w, part, o, err);
    ft_defense_free(part);
    FT_TRY(status);
    const uint32_t others = ft_deployability_of(defense).over_tcp & ~o->target;
    if (others) ft_put(&w, "\n# This is only a part of the chain, which also takes %s.\n", ft_show_means(others).text);
    return ft_writer_finish(&w, err);
}

static int append(void *file, const void *bytes, size_t count) {
    return fwrite(bytes, 1, count, file) == count ? 0 : ENOMEM;
}

static ft_status write_json(const ft_defense *defense, const ft_deploy_options *o, const ft_sink *sink, ft_error *err) {
    char *text = NULL;
    size_t length;
    FILE *file = open_memstream(&text, &length);
    if (!file) return ft_out_of_memory(err);
    ft_status status = write_recipe(defense, o, &(ft_sink){append, file}, err);
    if (fclose(file) != 0 && status == FT_OK) status = ft_out_of_memory(err);
    if (status == FT_OK) {
        const ft_deployability can = ft_deployability_of(defense);
        ft_writer w = {.sink = sink};
        ft_put_json(&w, json_pack("{si ss so ss ss}", "schema", 1, "defense", defense->spec, "deploy",
                                  ft_means_json(can.over_tcp, can.over_rdma), "for", ft_show_means(o->target).text,
                                  "text", text));
        status = ft_writer_finish(&w, err);
    }
    free(text);
    return status;
}

ft_status ft_deploy_write(const ft_defense *defense, const ft_deploy_options *options, bool json, const ft_sink *sink,
                          ft_error *err) {
    ft_deploy_options o;
    FT_TRY(ft_load_options(options, &o, sizeof o, err));
    FT_TRY(check(defense, &o, err));
    return json ? write_json(defense, &o, sink, err) : write_recipe(defense, &o, sink, err);
}

uint32_t ft_defense_means(const ft_defense *defense, bool rdma) {
    const ft_deployability can = ft_deployability_of(defense);
    return rdma ? can.over_rdma : can.over_tcp;
}
