#include "output/deploy/recipes.h"

#include "sim/defense/timetable.h"

#include "deploy_scripts.inc"

/* The replay loses no packets, so the bucket's queue is long: a second of its rate, within these bounds. */
static const double MIN_LIMIT_BYTES = 64 << 20, MAX_LIMIT_BYTES = 1 << 30;

/* Between single quotes a shell interprets nothing, and a quote itself is written '\''. */
static void put_setting(ft_writer *w, const char *name, const char *value) {
    ft_put(w, "%s='", name);
    for (; *value; value++) ft_put(w, *value == '\'' ? "'\\'%c" : "%c", *value);
    ft_put(w, "'\n");
}

ft_status ft_put_tc_recipe(ft_writer *w, const ft_defense *part, const ft_deploy_options *o, ft_error *err) {
    const double rate = ft_argument_named(part->uses, "rate")->number,
                 burst = ft_argument_named(part->uses, "burst")->number;
    if (burst > MAX_LIMIT_BYTES) return ft_fail(err, FT_ERR_ARGUMENT, "for tc, the burst can be at most 1GiB");
    ft_put_bytes(w, TC_HEAD, sizeof TC_HEAD - 1);
    if (o->device)
        put_setting(w, "dev", o->device);
    else
        ft_put(w, "dev=${DEV:?set DEV to the device that carries the job}\n");
    ft_put(w, "rate=%.0fbit\nburst_bytes=%.0f\nlimit_bytes=%.0f\n", rate, burst,
           burst + fmin(MAX_LIMIT_BYTES, fmax(MIN_LIMIT_BYTES, rate / 8)));
    ft_put_bytes(w, TC_TAIL, sizeof TC_TAIL - 1);
    return FT_OK;
}

ft_status ft_put_shaper_recipe(ft_writer *w, const ft_defense *part, const ft_deploy_options *o, ft_error *err) {
    FT_TRY(ft_check_size_class(part->uses, o->size_class, err));
    ft_put_bytes(w, SHAPER_HEAD, sizeof SHAPER_HEAD - 1);
    put_setting(w, "spec", part->spec);
    ft_put(w, "class=%u\n", o->size_class ? o->size_class : 1);
    put_setting(w, "dev", o->device ? o->device : "wg0");
    ft_put_bytes(w, SHAPER_TAIL, sizeof SHAPER_TAIL - 1);
    return FT_OK;
}

/* A SPEC that was parsed holds only names, numbers and units, so it needs no escapes in Python. */
ft_status ft_put_torch_recipe(ft_writer *w, const ft_defense *part, const ft_deploy_options *o, ft_error *err) {
    if (o->device) return ft_fail(err, FT_ERR_ARGUMENT, "the hooks of PyTorch act on no device; leave out --dev");
    const char *unsharded = NULL;
    bool pads = false, skips_steps = false;
    for (const ft_defense_use *use = part->uses; use < part->uses + part->count; use++) {
        if (use->kind->deploy.needs_replicas) unsharded = use->kind->name;
        pads |= use->kind == &ft_defense_pad_gradients;
        skips_steps |= use->kind == &ft_defense_sync;
    }
    ft_put(w,
           "# On every host, in fabtap's source tree:  python3 -m pip install ./python\n"
           "# The hooks work over any backend, so over RDMA too.\n"
           "%s"
           "import fabtap_torch\n\n"
           "SPEC = \"%s\"\n\n"
           "# For DDP, in place of DistributedDataParallel(module, ...), with the same further arguments:\n"
           "model = fabtap_torch.DefendedDDP(module, SPEC)\n",
           pads ? "# The padding is zeros, so it hides sizes only where the traffic is encrypted.\n" : "", part->spec);
    if (skips_steps) ft_put(w, "# On every rank, before evaluating or saving:\nmodel.synchronize()\n");
    if (unsharded)
        ft_put(w, "\n# FSDP cannot take %s.\n", unsharded);
    else
        ft_put(w, "\n# For FSDP instead, after fully_shard() and before the first forward pass:\n"
                  "# fabtap_torch.defend_fsdp(model, SPEC)\n");
    ft_put(w, "\n# To undo it, take these lines out, put DistributedDataParallel back, and run:\n"
              "#   python3 -m pip uninstall fabtap-torch\n");
    return FT_OK;
}
