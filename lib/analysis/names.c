#include "base/error.h"

#include <fabtap/analysis.h>

#define NAME_OF(value, ...)                                                                                            \
    static const char *const NAMES[] = {"unknown", __VA_ARGS__};                                                       \
    return NAMES[(size_t)(value) < FT_COUNT(NAMES) ? (value) : 0]

const char *ft_dtype_name(ft_dtype dtype) { NAME_OF(dtype, "fp32", "bf16", "fp16", "fp8"); }

const char *ft_workload_name(ft_workload workload) { NAME_OF(workload, "training", "inference"); }

const char *ft_strategy_name(ft_strategy strategy) {
    NAME_OF(strategy, "data", "sharded-data", "tensor", "pipeline", "expert", "parameter-server", "hybrid");
}

const char *ft_topology_name(ft_topology topology) {
    NAME_OF(topology, "pair", "ring", "tree", "star", "chain", "all-to-all", "gossip", "hierarchical");
}

const char *ft_phase_name(ft_phase_kind phase) { NAME_OF(phase, "init", "train", "eval", "checkpoint", "idle"); }

const char *ft_operation_name(ft_operation operation) {
    NAME_OF(operation, "all-reduce", "all-gather", "reduce-scatter", "gather-and-reduce", "broadcast", "all-to-all",
            "send", "barrier");
}
