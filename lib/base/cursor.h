/* Checked reading of packet bytes: take a whole header, then read its fields at their offsets. */
#ifndef FT_BASE_CURSOR_H
#define FT_BASE_CURSOR_H

#include <endian.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const uint8_t *at;
    size_t left;
} ft_cursor;

/* The next `count` bytes, or NULL if fewer were captured. */
static inline const uint8_t *ft_peek(const ft_cursor *c, size_t count) { return c->left >= count ? c->at : NULL; }

/* The same, and the cursor moves past them. */
static inline const uint8_t *ft_take(ft_cursor *c, size_t count) {
    if (c->left < count) return NULL;
    c->at += count;
    c->left -= count;
    return c->at - count;
}

#define FT_DEFINE_LOAD(name, type, to_host)                                                                            \
    static inline type name(const uint8_t *at) {                                                                       \
        type value;                                                                                                    \
        memcpy(&value, at, sizeof value);                                                                              \
        return to_host(value);                                                                                         \
    }

FT_DEFINE_LOAD(ft_be16, uint16_t, be16toh)
FT_DEFINE_LOAD(ft_be32, uint32_t, be32toh)
FT_DEFINE_LOAD(ft_be64, uint64_t, be64toh)
FT_DEFINE_LOAD(ft_le32, uint32_t, le32toh)
FT_DEFINE_LOAD(ft_le64, uint64_t, le64toh)

#endif
