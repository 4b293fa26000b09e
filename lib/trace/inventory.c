#include "trace/inventory.h"

#include "base/random.h"

#include <stdio.h>
#include <string.h>

void ft_known_complete(ft_known *known, const ft_known *more) {
    if (!known->dtype) known->dtype = more->dtype;
    if (!known->tenant) known->tenant = more->tenant;
    if (!known->gpus_per_node) known->gpus_per_node = more->gpus_per_node;
    if (!known->rails) known->rails = more->rails;
    if (!known->world_size) known->world_size = more->world_size;
}

void ft_inventory_clear(ft_inventory *inventory) {
    ft_arena_release(&inventory->arena, NULL);
    ft_map_clear(&inventory->nodes_by_name);
    *inventory = (ft_inventory){0};
}

static uint32_t intern(ft_inventory *inventory, const char *name, uint32_t fresh) {
    const uint32_t node = ft_map_intern(&inventory->nodes_by_name, ft_hash_text(0, name), fresh);
    if (node == FT_NONE) ft_arena_require(&inventory->arena, NULL);
    return node;
}

uint32_t ft_inventory_add_node(ft_inventory *inventory, const char *name) {
    ft_arena *arena = &inventory->arena;
    const uint32_t node = intern(inventory, name, (uint32_t)inventory->nodes.count);
    if (node == inventory->nodes.count)
        FT_PUSH(arena, inventory->nodes, (ft_inventory_node){ft_arena_print(arena, "%s", name), .short_node = node});
    return node;
}

/* Looks up the name as far as its first byte in `ends`. */
static uint32_t find(const ft_inventory *inventory, const char *name, const char *ends) {
    char start[256];
    snprintf(start, sizeof start, "%.*s", (int)strcspn(name, ends), name);
    return ft_map_get(&inventory->nodes_by_name, ft_hash_text(0, start));
}

const ft_inventory_node *ft_inventory_node_of(const ft_inventory *inventory, const char *host) {
    uint32_t node = find(inventory, host, "");
    if (node == FT_NONE) node = find(inventory, host, ":");
    if (node == FT_NONE) node = find(inventory, host, ":.");
    return node == FT_NONE ? NULL : &inventory->nodes.at[node];
}

void ft_inventory_link_short_names(ft_inventory *inventory) {
    FT_EACH (node, inventory->nodes) {
        const uint32_t short_node = find(inventory, node->name, ".");
        if (short_node != FT_NONE) node->short_node = short_node;
    }
}

void ft_inventory_index_nodes(ft_inventory *inventory) {
    ft_map_clear(&inventory->nodes_by_name);
    FT_EACH (node, inventory->nodes) intern(inventory, node->name, (uint32_t)(node - inventory->nodes.at));
}
