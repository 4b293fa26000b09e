/* Well-known models: the generator builds jobs from them, and inference names the nearest. */
#ifndef FT_ANALYSIS_MODELS_MODELS_H
#define FT_ANALYSIS_MODELS_MODELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { FT_FAMILY_TRANSFORMER, FT_FAMILY_CONVOLUTIONAL, FT_FAMILY_EXPERTS } ft_model_family;

/* Which tensors a model has, and in what order. */
typedef enum {
    FT_ARCH_GPT,    /* biases, layer norms and learned positions */
    FT_ARCH_BERT,   /* the encoder with its pooler */
    FT_ARCH_LLAMA,  /* no biases, gated feed-forward, grouped-query attention; with experts, Mixtral */
    FT_ARCH_RESNET, /* `layers` is 18, 34, 50, 101 or 152 */
    FT_ARCH_OTHER   /* only the size is known */
} ft_architecture;

typedef struct {
    const char *name; /* lower case, as users type it */
    ft_model_family family;
    ft_architecture architecture;
    uint64_t parameters; /* exact; a tied embedding counts once */
    uint32_t layers;
    uint32_t hidden; /* for a convolutional model, the features that enter its classifier */

    uint32_t feed_forward, heads, kv_heads;
    uint32_t vocabulary; /* or classes */
    uint32_t positions;  /* the sequence length of pre-training */
    uint32_t experts, experts_per_token;
    bool tied_embeddings;
} ft_known_model;

/* The table, from index 0. NULL past its end. */
const ft_known_model *ft_known_model_at(size_t index);

/* NULL for a name that is not in the table. Case does not matter. */
const ft_known_model *ft_known_model_named(const char *name);

#endif
