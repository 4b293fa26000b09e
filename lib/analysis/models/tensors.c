#include "analysis/models/tensors.h"

#include "base/array.h"

typedef struct {
    ft_tensors list;
    const ft_known_model *model;
    uint32_t lora_rank;
    ft_model_part part;
    uint32_t layer;
} builder;

static void append(builder *b, uint64_t elements, double uses, unsigned flags) {
    ft_tensors *list = &b->list;
    if (!FT_RESERVE(list->items, list->capacity, list->count + 1)) {
        list->out_of_memory = true;
        return;
    }
    list->items[list->count++] = (ft_tensor){elements, uses * (double)elements, b->layer, b->part, flags};
    if (flags & FT_TENSOR_TIED) return;
    list->parameters += elements;
    if (!(flags & FT_TENSOR_FROZEN)) list->trainable += elements;
}

/* `uses` is how many multiply-adds each element takes part in. */
static void add(builder *b, uint64_t elements, double uses, unsigned flags) {
    append(b, elements, uses, flags | (b->lora_rank ? FT_TENSOR_FROZEN : 0));
}

static bool has_biases(const builder *b) { return b->model->architecture != FT_ARCH_LLAMA; }

static void add_norm(builder *b) {
    add(b, b->model->hidden, 0, 0);
    if (has_biases(b)) add(b, b->model->hidden, 0, 0);
}

static void add_linear(builder *b, uint64_t inputs, uint64_t outputs, unsigned bias_flags) {
    add(b, inputs * outputs, 1, FT_TENSOR_SPLIT);
    if (has_biases(b)) add(b, outputs, 0, bias_flags);
}

static void add_adapter(builder *b, uint64_t inputs, uint64_t outputs) {
    if (!b->lora_rank) return;
    append(b, inputs * b->lora_rank, 1, 0);
    append(b, outputs * b->lora_rank, 1, FT_TENSOR_SPLIT);
}

static void add_attention(builder *b) {
    const ft_known_model *m = b->model;
    uint64_t hidden = m->hidden, keys = hidden / m->heads * m->kv_heads;
    if (m->architecture == FT_ARCH_GPT) {
        add_linear(b, hidden, hidden + 2 * keys, FT_TENSOR_SPLIT);
    } else {
        add_linear(b, hidden, hidden, FT_TENSOR_SPLIT);
        add_linear(b, hidden, keys, FT_TENSOR_SPLIT);
        add_linear(b, hidden, keys, FT_TENSOR_SPLIT);
    }
    add_adapter(b, hidden, hidden);
    add_adapter(b, hidden, keys);
    add_linear(b, hidden, hidden, 0);
}

static void add_feed_forward(builder *b) {
    const ft_known_model *m = b->model;
    uint64_t hidden = m->hidden, inner = m->feed_forward;
    int matrices = m->architecture == FT_ARCH_LLAMA ? 3 : 2; /* the third is the gate */
    if (m->experts) {
        add(b, hidden * m->experts, 1, 0); /* the router */
        for (int i = 0; i < matrices; i++)
            add(b, hidden * inner * m->experts, (double)m->experts_per_token / m->experts,
                FT_TENSOR_SPLIT | FT_TENSOR_EXPERT);
        return;
    }
    for (int i = 1; i < matrices; i++) add_linear(b, hidden, inner, FT_TENSOR_SPLIT);
    add_linear(b, inner, hidden, 0);
}

static void add_transformer(builder *b) {
    const ft_known_model *m = b->model;
    bool bert = m->architecture == FT_ARCH_BERT;
    uint64_t hidden = m->hidden;
    b->part = FT_PART_EMBEDDING;
    add(b, hidden * m->vocabulary, 0, FT_TENSOR_SPLIT);
    if (has_biases(b)) add(b, hidden * m->positions, 0, 0);
    if (bert) {
        add(b, 2 * hidden, 0, 0); /* token types */
        add_norm(b);
    }
    for (b->layer = 1; b->layer <= m->layers; b->layer++)
        for (b->part = FT_PART_ATTENTION; b->part <= FT_PART_FEED_FORWARD; b->part++) {
            if (!bert) add_norm(b);
            (b->part == FT_PART_ATTENTION ? add_attention : add_feed_forward)(b);
            if (bert) add_norm(b);
        }
    b->part = FT_PART_HEAD;
    if (bert) {
        add_linear(b, hidden, hidden, 0); /* the pooler */
    } else {
        add_norm(b);
        add(b, hidden * m->vocabulary, 1, FT_TENSOR_SPLIT | (m->tied_embeddings ? FT_TENSOR_TIED : 0));
    }
}

/* With its batch normalisation. `side` is that of the output, in pixels. */
static void add_convolution(builder *b, uint64_t inputs, uint64_t outputs, uint64_t kernel, unsigned side) {
    add(b, inputs * outputs * kernel * kernel, side * side, 0);
    add(b, outputs, 0, 0);
    add(b, outputs, 0, 0);
    b->list.statistics += 2 * outputs;
    b->list.norms++;
}

/* He et al., "Deep Residual Learning for Image Recognition", table 1. */
static void add_resnet(builder *b) {
    uint32_t depth = b->model->layers;
    unsigned blocks[] = {3, depth == 152 ? 8 : 4, depth == 152 ? 36 : depth == 101 ? 23 : 6, 3};
    uint64_t inputs = 64;
    add_convolution(b, 3, inputs, 7, 112);
    for (unsigned stage = 0; stage < 4; stage++) {
        unsigned side = 56U >> stage;
        uint64_t width = 64U << stage, outputs = depth >= 50 ? 4 * width : width;
        for (unsigned block = 0; block < (depth == 18 ? 2 : blocks[stage]); block++, inputs = outputs) {
            b->layer++;
            add_convolution(b, inputs, width, depth >= 50 ? 1 : 3, side);
            add_convolution(b, width, width, 3, side);
            if (depth >= 50) add_convolution(b, width, outputs, 1, side);
            if (inputs != outputs) add_convolution(b, inputs, outputs, 1, side);
        }
    }
    b->layer++;
    add(b, inputs * b->model->vocabulary, 1, 0);
    add(b, b->model->vocabulary, 0, 0);
}

static void add_equal_layers(builder *b) {
    enum { PATCHES = 197 }; /* a vision transformer uses each weight this often; a fair guess for the others too */
    uint64_t total = b->model->parameters, layers = b->model->layers;
    for (b->layer = 1; b->layer <= layers; b->layer++)
        add(b, total / layers + (b->layer <= total % layers), PATCHES, 0);
}

ft_tensors ft_model_tensors(const ft_known_model *model, uint32_t lora_rank) {
    builder b = {.model = model, .lora_rank = lora_rank, .part = FT_PART_OTHER};
    if (model->architecture == FT_ARCH_RESNET)
        add_resnet(&b);
    else if (model->architecture == FT_ARCH_OTHER)
        add_equal_layers(&b);
    else
        add_transformer(&b);
    b.list.layers = b.layer - 1;
    return b.list;
}
