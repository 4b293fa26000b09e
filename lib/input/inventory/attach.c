/* Joins the inventory to the input that was read. */
#include "input/inventory/inventory.h"

#include "trace/trace.h"

#include <inttypes.h>
#include <string.h>

static const char *pseudonym(ft_arena *arena, const ft_key *key, const char *purpose, const char *name) {
    if (!name) return NULL;
    uint64_t hash[2];
    ft_key_hash(key, purpose, name, strlen(name), hash);
    return ft_arena_print(arena, "%c-%016" PRIx64, *purpose, hash[0]);
}

static void hide_names(ft_inventory *inventory, const ft_key *key) {
    ft_arena *arena = &inventory->arena;
    FT_EACH (node, inventory->nodes) {
        node->name = ft_arena_print(arena, "%s", ft_pseudonym_of(key, node->name).text);
        node->known.tenant = pseudonym(arena, key, "tenant", node->known.tenant);
    }
    FT_EACH (job, inventory->jobs) {
        job->name = pseudonym(arena, key, "job", job->name);
        job->known.tenant = pseudonym(arena, key, "tenant", job->known.tenant);
    }
    ft_inventory_index_nodes(inventory);
}

typedef struct {
    ft_hosts *hosts;
    const ft_key *key;
} request;

static ft_status finish(void *context, ft_arena *arena, ft_error *err) {
    (void)arena, (void)err;
    const request *r = context;
    ft_inventory *inventory = &r->hosts->inventory;
    for (uint32_t i = 0; i < r->hosts->given_count; i++) {
        if (!r->hosts->met[i]) continue;
        const uint32_t number = ft_inventory_add_node(inventory, r->hosts->given[i]);
        inventory->nodes.at[number].seen_nics++;
        inventory->nodes.at[number].seen_by_address |= ft_is_address(ft_trace_host_name(r->hosts->known, i));
    }
    ft_inventory_link_short_names(inventory);
    if (r->key->id) hide_names(inventory, r->key);
    return FT_OK;
}

static bool has_node_of_a_job(const ft_trace *trace, const ft_inventory *inventory) {
    for (size_t i = 0; i < trace->host_count + trace->ports.count; i++) {
        const char *name = i < trace->host_count ? trace->names[i] : trace->ports.at[i - trace->host_count].device;
        const ft_inventory_node *node = ft_inventory_node_of(inventory, name);
        if (node && (node->jobs.count || inventory->nodes.at[node->short_node].jobs.count)) return true;
    }
    return trace->host_count == 0;
}

ft_status ft_attach_inventory(ft_hosts *hosts, const ft_key *key, const char *path, ft_remarks *notes, ft_error *err) {
    ft_inventory *inventory = &hosts->inventory;
    FT_TRY(ft_arena_guard(&inventory->arena, finish, &(request){hosts, key}, err));
    hosts->trace->inventory = inventory;
    if (inventory->jobs.count && !has_node_of_a_job(hosts->trace, inventory))
        ft_remark(notes,
                  "no job in %.200s has a host of the input among its nodes; add lines that give each node's addresses",
                  path);
    return FT_OK;
}
