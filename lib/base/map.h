/* A hash map from 64-bit keys to 32-bit indexes. A zeroed struct is an empty map. */
#ifndef FT_BASE_MAP_H
#define FT_BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FT_NONE UINT32_MAX

typedef struct {
    struct ft_map_slot *slots;
    size_t capacity, count;
    uint64_t salt;
} ft_map;

void ft_map_clear(ft_map *map);

/* FT_NONE for a key that is not there. */
uint32_t ft_map_get(const ft_map *map, uint64_t key);

/* The key's value, which becomes `fresh` if the key is new. FT_NONE when memory runs out. */
uint32_t ft_map_intern(ft_map *map, uint64_t key, uint32_t fresh);

static inline uint64_t ft_pair_key(uint32_t a, uint32_t b) { return (uint64_t)a << 32 | b; }

#endif
