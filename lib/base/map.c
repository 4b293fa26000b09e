#include "base/map.h"

#include "base/secret.h"

#include <stdlib.h>

struct ft_map_slot {
    uint64_t key;
    uint32_t value;
    bool used;
};

void ft_map_clear(ft_map *map) {
    free(map->slots);
    *map = (ft_map){0};
}

/* The slot that holds the key, or the empty one where it belongs. */
static struct ft_map_slot *probe(const ft_map *map, uint64_t key) {
    size_t mask = map->capacity - 1, at = (size_t)ft_mix(key + map->salt) & mask;
    while (map->slots[at].used && map->slots[at].key != key) at = (at + 1) & mask;
    return &map->slots[at];
}

static bool grow(ft_map *map) {
    ft_map grown = {
        .capacity = map->capacity ? 2 * map->capacity : 64, .count = map->count, .salt = ft_process_secret()};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots) return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].used) *probe(&grown, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

uint32_t ft_map_get(const ft_map *map, uint64_t key) {
    if (map->count == 0) return FT_NONE;
    const struct ft_map_slot *slot = probe(map, key);
    return slot->used ? slot->value : FT_NONE;
}

uint32_t ft_map_intern(ft_map *map, uint64_t key, uint32_t fresh) {
    if (2 * map->count >= map->capacity && !grow(map)) return FT_NONE;
    struct ft_map_slot *slot = probe(map, key);
    if (!slot->used) {
        *slot = (struct ft_map_slot){key, fresh, true};
        map->count++;
    }
    return slot->value;
}
