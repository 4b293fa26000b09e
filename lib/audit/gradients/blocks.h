/* Holds the bytes of messages until their collective is whole, within a fixed amount of memory.
 *
 * A block is up to a mebibyte of a message. Blocks are kept whole while they fit. Past that, each is replaced by a
 * count sketch (Charikar, Chen and Farach-Colton, 2002) and a sample of its elements. The sketch is linear, so the
 * sketch of what a worker sent less the sketch of what it received is the sketch of its own gradient. */
#ifndef FT_AUDIT_GRADIENTS_BLOCKS_H
#define FT_AUDIT_GRADIENTS_BLOCKS_H

#include "audit/gradients/kernels.h"
#include "base/arena.h"

enum { FT_BLOCK_BYTES = 1 << 20, FT_CELLS_PER_SAMPLE = 4, FT_SIGN_OFFSETS = 4096 };

typedef struct {
    uint64_t words[2];
} ft_digest;

static inline bool ft_same_digest(ft_digest a, ft_digest b) {
    return a.words[0] == b.words[0] && a.words[1] == b.words[1];
}

typedef struct ft_tensor_block {
    struct ft_tensor_block *older, *newer;
    size_t users; /* a block that is passed on unchanged is stored once */
    size_t bytes;
    ft_digest digest;
    bool is_zero; /* then it has neither `whole` nor `cells` */
    ft_dtypes possible;
    ft_dtype likely; /* the type to sketch it as, or unknown; then a sketch cannot be made, and it is lost */
    uint8_t *whole;
    float *cells; /* `width` of them, and then width / FT_CELLS_PER_SAMPLE sampled elements */
    size_t width;
    ft_nonfinite nonfinite; /* of a sketch */
} ft_tensor_block;

typedef struct {
    ft_arena *arena; /* only its escape is used */
    size_t limit_bytes, held_bytes;
    size_t width; /* a block of more elements is sketched in this many cells */
    ft_tensor_block *newest;
    uint64_t seed;
    uint8_t digest_key[32];
    float signs[FT_SIGN_OFFSETS + FT_RUN];
} ft_block_store;

ft_status ft_block_store_open(ft_block_store *store, size_t limit_bytes, uint64_t seed, ft_arena *arena, ft_error *err);
void ft_block_store_clear(ft_block_store *store);

/* `votes` are those of the block's link, and `given` is the user's type or unknown. Call ft_block_store_fit() next. */
ft_tensor_block *ft_block_add(ft_block_store *store, const uint8_t *bytes, size_t size, ft_dtype_votes *votes,
                              ft_dtype given);
void ft_block_release(ft_block_store *store, ft_tensor_block *block);

/* Narrows the sketches until the blocks are within the limit, or no sketch can be narrower. */
void ft_block_store_fit(ft_block_store *store);

/* Whether the block can still be read as this type. */
static inline bool ft_block_holds(const ft_tensor_block *b, ft_dtype type) {
    return b->bytes % ft_element_bytes(type) == 0 && (b->is_zero || b->whole || (b->cells && b->likely == type));
}

/* How to read several blocks of one size, so that their numbers line up. */
typedef struct {
    ft_dtype type;
    size_t elements;
    size_t width;   /* of the sketches; `elements` if the blocks are whole */
    size_t samples; /* `elements`, or at most width / FT_CELLS_PER_SAMPLE */
} ft_block_view;

/* Both arrays must be zeroed, and have FT_RUN numbers to spare. */
ft_nonfinite ft_block_read(const ft_block_store *store, const ft_tensor_block *block, const ft_block_view *view,
                           float *cells, float *samples);

#endif
