#include "analysis/models/models.h"

#include "base/error.h"

#include <strings.h>

#define RESNET(name, parameters, layers, features)                                                                     \
    { name, FT_FAMILY_CONVOLUTIONAL, FT_ARCH_RESNET, parameters, layers, features, .vocabulary = 1000 }
#define OTHER(name, family, parameters, layers, hidden)                                                                \
    { name, family, FT_ARCH_OTHER, parameters, layers, hidden, .vocabulary = 1000 }
#define DENSE(name, architecture, parameters, layers, hidden, feed_forward, heads, kv_heads, words, positions, tied)   \
    {                                                                                                                  \
        name, FT_FAMILY_TRANSFORMER, architecture, parameters, layers, hidden, feed_forward, heads, kv_heads, words,   \
            positions, .tied_embeddings = (tied)                                                                       \
    }
#define MIXTRAL(name, parameters, layers, hidden, feed_forward, heads)                                                 \
    { name, FT_FAMILY_EXPERTS, FT_ARCH_LLAMA, parameters, layers, hidden, feed_forward, heads, 8, 32000, 4096, 8, 2, 0 }

static const ft_known_model MODELS[] = {
    OTHER("mobilenet-v2", FT_FAMILY_CONVOLUTIONAL, 3504872, 53, 1280),
    RESNET("resnet-18", 11689512, 18, 512),
    RESNET("resnet-34", 21797672, 34, 512),
    RESNET("resnet-50", 25557032, 50, 2048),
    RESNET("resnet-101", 44549160, 101, 2048),
    RESNET("resnet-152", 60192808, 152, 2048),
    OTHER("vgg-16", FT_FAMILY_CONVOLUTIONAL, 138357544, 16, 4096),
    OTHER("vit-base", FT_FAMILY_TRANSFORMER, 86567656, 12, 768),
    OTHER("vit-large", FT_FAMILY_TRANSFORMER, 304326632, 24, 1024),
    DENSE("bert-base", FT_ARCH_BERT, 109482240, 12, 768, 3072, 12, 12, 30522, 512, true),
    DENSE("bert-large", FT_ARCH_BERT, 335141888, 24, 1024, 4096, 16, 16, 30522, 512, true),
    DENSE("gpt-2", FT_ARCH_GPT, 124439808, 12, 768, 3072, 12, 12, 50257, 1024, true),
    DENSE("gpt-2-medium", FT_ARCH_GPT, 354823168, 24, 1024, 4096, 16, 16, 50257, 1024, true),
    DENSE("gpt-2-large", FT_ARCH_GPT, 774030080, 36, 1280, 5120, 20, 20, 50257, 1024, true),
    DENSE("gpt-2-xl", FT_ARCH_GPT, 1557611200, 48, 1600, 6400, 25, 25, 50257, 1024, true),
    DENSE("gpt-3", FT_ARCH_GPT, 174604259328, 96, 12288, 49152, 96, 96, 50257, 2048, true),
    DENSE("llama-1b", FT_ARCH_LLAMA, 1235814400, 16, 2048, 8192, 32, 8, 128256, 8192, true),
    DENSE("llama-3b", FT_ARCH_LLAMA, 3212749824, 28, 3072, 8192, 24, 8, 128256, 8192, true),
    DENSE("llama-7b", FT_ARCH_LLAMA, 6738415616, 32, 4096, 11008, 32, 32, 32000, 4096, false),
    DENSE("mistral-7b", FT_ARCH_LLAMA, 7241732096, 32, 4096, 14336, 32, 8, 32000, 8192, false),
    DENSE("llama-8b", FT_ARCH_LLAMA, 8030261248, 32, 4096, 14336, 32, 8, 128256, 8192, false),
    DENSE("llama-13b", FT_ARCH_LLAMA, 13015864320, 40, 5120, 13824, 40, 40, 32000, 4096, false),
    DENSE("llama-70b", FT_ARCH_LLAMA, 68976648192, 80, 8192, 28672, 64, 8, 32000, 4096, false),
    DENSE("llama-3-70b", FT_ARCH_LLAMA, 70553706496, 80, 8192, 28672, 64, 8, 128256, 8192, false),
    DENSE("llama-405b", FT_ARCH_LLAMA, 405853388800, 126, 16384, 53248, 128, 8, 128256, 8192, false),
    MIXTRAL("mixtral-8x7b", 46702792704, 32, 4096, 14336, 32),
    MIXTRAL("mixtral-8x22b", 140620634112, 56, 6144, 16384, 48),
};

const ft_known_model *ft_known_model_at(size_t index) { return index < FT_COUNT(MODELS) ? &MODELS[index] : NULL; }

const ft_known_model *ft_known_model_named(const char *name) {
    for (size_t i = 0; i < FT_COUNT(MODELS); i++)
        if (strcasecmp(MODELS[i].name, name) == 0) return &MODELS[i];
    return NULL;
}
