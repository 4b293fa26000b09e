#include "audit/gradients/blocks.h"

#include "base/random.h"
#include "base/stats.h"

#include <sodium.h>
#include <stdlib.h>

enum { WIDEST = 1 << 15, NARROWEST = FT_RUN, WHOLE = FT_BLOCK_BYTES, COPIES_SOUGHT = 256 };

ft_status ft_block_store_open(ft_block_store *store, size_t limit_bytes, uint64_t seed, ft_arena *arena,
                              ft_error *err) {
    *store = (ft_block_store){.arena = arena, .limit_bytes = limit_bytes, .width = WHOLE, .seed = ft_mix(seed + 1)};
    if (sodium_init() < 0) return ft_fail(err, FT_ERR_IO, "libsodium cannot start");
    /* Under a key that no sender knows, nobody can alter a block and keep its digest. */
    _Static_assert(sizeof store->digest_key == crypto_onetimeauth_KEYBYTES, "Poly1305's key");
    crypto_onetimeauth_keygen(store->digest_key);
    ft_random random = {store->seed};
    for (size_t i = 0; i < FT_COUNT(store->signs); i++) store->signs[i] = ft_random_bits(&random) & 1 ? 1 : -1;
    return FT_OK;
}

static size_t sketch_floats(size_t width) { return width + width / FT_CELLS_PER_SAMPLE; }

static size_t bytes_held_by(const ft_tensor_block *b) {
    return sizeof *b + (b->whole ? b->bytes : b->cells ? sketch_floats(b->width) * sizeof(float) : 0);
}

/* Each run of elements gets random signs, and is added at a random offset. Two elements thus share a cell with odds of
 * one in `width` at most, and adding the halves of a sketch gives the sketch of half the width. */
static ft_nonfinite sketch(const ft_block_store *store, const uint8_t *bytes, const ft_block_view *view, float *cells) {
    const size_t size = ft_element_bytes(view->type);
    ft_nonfinite nonfinite = {0};
    float run[FT_RUN];
    for (size_t at = 0; at < view->elements; at += FT_RUN) {
        const uint64_t chance = ft_mix(store->seed + at);
        ft_widen(view->type, bytes + at * size, ft_min(FT_RUN, view->elements - at), run, &nonfinite);
        ft_add_signed(cells + (chance & (view->width - 1)), run, store->signs + (chance >> 32) % FT_SIGN_OFFSETS);
    }
    for (size_t i = 0; i < FT_RUN; i++) {
        cells[i] += cells[view->width + i];
        cells[view->width + i] = 0;
    }
    return nonfinite;
}

static ft_nonfinite widen_all(const uint8_t *bytes, const ft_block_view *view, float *out) {
    ft_nonfinite nonfinite = {0};
    for (size_t at = 0; at < view->elements; at += FT_RUN)
        ft_widen(view->type, bytes + at * ft_element_bytes(view->type), ft_min(FT_RUN, view->elements - at), out + at,
                 &nonfinite);
    return nonfinite;
}

/* The first part of a sample is a sample too. */
static void sample(const ft_block_store *store, const uint8_t *bytes, const ft_block_view *view, float *out) {
    uint8_t picked[4 * FT_RUN];
    for (size_t at = 0; at < view->samples; at += FT_RUN) {
        const size_t count = ft_min(FT_RUN, view->samples - at);
        for (size_t i = 0; i < count; i++) {
            const size_t element = ft_spread_evenly((uint32_t)(store->seed + at + i), view->elements);
            if (view->type == FT_DTYPE_FP32)
                memcpy(picked + 4 * i, bytes + 4 * element, 4);
            else
                memcpy(picked + 2 * i, bytes + 2 * element, 2);
        }
        ft_widen(view->type, picked, count, out + at, &(ft_nonfinite){0});
    }
}

static ft_nonfinite read_bytes(const ft_block_store *store, const uint8_t *bytes, const ft_block_view *view,
                               float *cells, float *samples) {
    if (view->samples < view->elements)
        sample(store, bytes, view, samples);
    else
        widen_all(bytes, view, samples);
    return view->width < view->elements ? sketch(store, bytes, view, cells) : widen_all(bytes, view, cells);
}

ft_nonfinite ft_block_read(const ft_block_store *store, const ft_tensor_block *block, const ft_block_view *view,
                           float *cells, float *samples) {
    if (block->is_zero) return (ft_nonfinite){0};
    if (block->whole) return read_bytes(store, block->whole, view, cells, samples);
    for (size_t at = 0; at < block->width; at += view->width)
        for (size_t i = 0; i < view->width; i++) cells[i] += block->cells[at + i];
    memcpy(samples, block->cells + block->width, view->samples * sizeof *samples);
    return block->nonfinite;
}

static bool is_too_large(const ft_block_store *store, const ft_tensor_block *b) {
    if (b->cells) return b->width > store->width;
    return !b->is_zero && b->bytes > sketch_floats(store->width) * sizeof(float);
}

/* Replaces a block's bytes or sketch with a sketch of the store's width. `bytes` is NULL if it is a sketch already. */
static void shrink(ft_block_store *store, ft_tensor_block *b, const uint8_t *bytes) {
    float *cells = NULL;
    if (b->likely != FT_DTYPE_UNKNOWN) {
        const size_t width = store->width, samples = width / FT_CELLS_PER_SAMPLE;
        const ft_block_view view = {b->likely, b->bytes / ft_element_bytes(b->likely), width, samples};
        cells = ft_arena_require(store->arena, calloc(width + ft_max(samples, FT_RUN), sizeof *cells));
        if (bytes) {
            b->nonfinite = sketch(store, bytes, &view, cells);
            sample(store, bytes, &view, cells + width);
        } else {
            ft_block_read(store, b, &view, cells, cells + width);
        }
    }
    store->held_bytes -= bytes_held_by(b);
    free(b->whole);
    free(b->cells);
    b->whole = NULL;
    b->cells = cells;
    b->width = store->width;
    store->held_bytes += bytes_held_by(b);
}

/* Whole blocks get only a quarter of the limit, since they take twice as long to read as sketches. */
static bool is_full(const ft_block_store *store) {
    return store->held_bytes > store->limit_bytes / (store->width == WHOLE ? 4 : 1);
}

void ft_block_store_fit(ft_block_store *store) {
    while (is_full(store) && store->width > NARROWEST) {
        store->width = ft_min(store->width / 2, WIDEST);
        for (ft_tensor_block *b = store->newest; b; b = b->older)
            if ((b->whole || b->cells) && is_too_large(store, b)) shrink(store, b, b->whole);
    }
}

static ft_tensor_block *find_copy(const ft_block_store *store, ft_digest digest, size_t size) {
    ft_tensor_block *b = store->newest;
    for (size_t tried = 0; b && tried < COPIES_SOUGHT; b = b->older, tried++)
        if (ft_same_digest(b->digest, digest) && b->bytes == size) return b;
    return NULL;
}

static ft_dtype likely_type(const ft_tensor_block *b, const ft_dtype_votes *votes) {
    const ft_dtype of_link = ft_sole_dtype(ft_elected_dtypes(votes)), own = ft_sole_dtype(b->possible);
    const bool differs_in_size = own && of_link && ft_element_bytes(own) != ft_element_bytes(of_link);
    return differs_in_size || !of_link ? own : of_link;
}

ft_tensor_block *ft_block_add(ft_block_store *store, const uint8_t *bytes, size_t size, ft_dtype_votes *votes,
                              ft_dtype given) {
    ft_digest digest;
    crypto_onetimeauth((uint8_t *)digest.words, bytes, size, store->digest_key);
    ft_tensor_block *b = find_copy(store, digest, size);
    if (b) {
        ft_dtype_vote(votes, b->possible);
        b->users++;
        return b;
    }
    b = ft_arena_require(store->arena, malloc(sizeof *b));
    *b = (ft_tensor_block){.older = store->newest, .users = 1, .bytes = size, .digest = digest};
    if (b->older) b->older->newer = b;
    store->newest = b;
    store->held_bytes += sizeof *b;

    ft_bit_counts counts = {0};
    ft_count_bits(&counts, bytes, size);
    b->possible = ft_possible_dtypes(&counts);
    ft_dtype_vote(votes, b->possible);
    b->likely = given ? given : likely_type(b, votes);
    b->is_zero = bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
    if (is_too_large(store, b)) {
        shrink(store, b, bytes);
    } else if (!b->is_zero) {
        b->whole = memcpy(ft_arena_require(store->arena, malloc(size)), bytes, size);
        store->held_bytes += size;
    }
    return b;
}

static void free_block(ft_block_store *store, ft_tensor_block *b) {
    store->held_bytes -= bytes_held_by(b);
    if (b->older) b->older->newer = b->newer;
    *(b->newer ? &b->newer->older : &store->newest) = b->older;
    free(b->whole);
    free(b->cells);
    free(b);
}

void ft_block_release(ft_block_store *store, ft_tensor_block *block) {
    if (--block->users) return;
    free_block(store, block);
    if (store->width < WIDEST && store->held_bytes < store->limit_bytes / 4) store->width = WIDEST;
}

void ft_block_store_clear(ft_block_store *store) {
    for (ft_tensor_block *b = store->newest, *older; b; b = older) {
        older = b->older;
        free_block(store, b);
    }
}
