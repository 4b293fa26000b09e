/* The tensors of a model, from its architecture and dimensions. */
#ifndef FT_ANALYSIS_MODELS_TENSORS_H
#define FT_ANALYSIS_MODELS_TENSORS_H

#include "analysis/models/models.h"

typedef enum { FT_PART_EMBEDDING, FT_PART_ATTENTION, FT_PART_FEED_FORWARD, FT_PART_HEAD, FT_PART_OTHER } ft_model_part;

enum {
    FT_TENSOR_SPLIT = 1 << 0,  /* tensor parallelism divides it; otherwise each rank holds a copy */
    FT_TENSOR_EXPERT = 1 << 1, /* one matrix of all the experts together, which expert parallelism divides */
    FT_TENSOR_FROZEN = 1 << 2, /* it has no gradient */
    FT_TENSOR_TIED = 1 << 3    /* the output layer's use of the embedding: work, but no parameters of its own */
};

typedef struct {
    uint64_t elements;
    double work;    /* multiply-adds of the forward pass, for one token or image */
    uint32_t layer; /* 0 is what precedes the repeated layers, and `layers` + 1 what follows them */
    ft_model_part part;
    unsigned flags;
} ft_tensor;

typedef struct {
    ft_tensor *items; /* in the order of the forward pass; the caller frees it */
    size_t count, capacity;
    uint32_t layers;
    uint64_t parameters, trainable;
    uint64_t statistics, norms; /* running means and variances of batch normalisation, and its layers */
    bool out_of_memory;
} ft_tensors;

/* A `lora_rank` above 0 freezes a transformer and adds adapters to its query and value projections. A model of
 * FT_ARCH_OTHER is taken as equal layers. */
ft_tensors ft_model_tensors(const ft_known_model *model, uint32_t lora_rank);

#endif
