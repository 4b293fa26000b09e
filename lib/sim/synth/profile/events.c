/* Recognises the events of a trace. The names come from PyTorch: torch/csrc/profiler/util.cpp has the arguments of
 * "record_param_comms" and of NCCL's kernels, and ProcessGroupNCCL.cpp has the names of calls and annotations. */
#include "sim/synth/profile/events.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool starts_with(const char *text, const char *start) { return strncasecmp(text, start, strlen(start)) == 0; }

static const char *text_of(const json_t *value) { return json_is_string(value) ? json_string_value(value) : ""; }

static double number_at(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

/* 0 if it is missing or makes no sense. */
static uint32_t count_at(const json_t *object, const char *key) {
    const double count = number_at(object, key);
    return count >= 0 && count <= INT32_MAX ? (uint32_t)count : 0;
}

/* "Float" in the arguments of a call, and "float" or "c10::Half" among the types of an annotation's inputs. */
static uint32_t bytes_of_type(const char *name) {
    static const struct {
        const char *start;
        uint32_t bytes;
    } TYPES[] = {{"float8", 1}, {"float4", 1},      {"float", 4},         {"bfloat16", 2},     {"half", 2},
                 {"double", 8}, {"long", 8},        {"int", 4},           {"short", 2},        {"char", 1},
                 {"byte", 1},   {"signed char", 1}, {"unsigned char", 1}, {"complexfloat", 8}, {"complex<float>", 8},
                 {"bool", 1},   {"uint16", 2},      {"uint32", 4},        {"uint64", 8}};
    if (starts_with(name, "c10::")) name += strlen("c10::");
    for (size_t i = 0; i < FT_COUNT(TYPES); i++)
        if (starts_with(name, TYPES[i].start)) return TYPES[i].bytes;
    return 0;
}

/* Releases spell a collective as "allgather", "_all_gather_base", "allgather_into_tensor_coalesced" and so on. Returns
 * false for a call that moves no data itself, such as "wait". */
static bool name_call(ft_profiled_call *call, const char *name, const char *dtype, ft_arena *arena) {
    static const struct {
        const char *start;
        ft_op_kind kind;
    } KINDS[] = {{"allreduce", OP_ALL_REDUCE}, {"allgather", OP_ALL_GATHER}, {"reducescatter", OP_REDUCE_SCATTER},
                 {"broadcast", OP_BROADCAST},  {"alltoall", OP_DISPATCH},    {"send", OP_COUNT},
                 {"recv", OP_COUNT},           {"reduce", OP_COUNT},         {"gather", OP_COUNT},
                 {"scatter", OP_COUNT},        {"sparseallreduce", OP_COUNT}};
    char letters[32] = "";
    for (size_t i = 0, used = 0; name[i] && used + 1 < sizeof letters; i++)
        if (name[i] != '_') letters[used++] = name[i];
    for (size_t i = 0; i < FT_COUNT(KINDS); i++) {
        if (!starts_with(letters, KINDS[i].start)) continue;
        call->name = ft_arena_print(arena, "%.40s", name);
        call->kind = KINDS[i].kind;
        call->dtype = ft_arena_print(arena, "%.40s", dtype);
        call->element_bytes = bytes_of_type(dtype);
        return true;
    }
    return false;
}

/* The ranks are text such as "[0, 8, 16]". Of a long list, PyTorch writes the first few, "..." and the last. */
static void read_ranks(ft_profiled_call *call, const char *text) {
    long first = 0, stride = 0, index = 0;
    for (char *end; *text; text = end, index++) {
        const char *digits = text + strcspn(text, "0123456789");
        if (!*digits) break;
        if (memchr(text, '.', (size_t)(digits - text))) index = (long)call->group_size - 1;
        const long rank = (long)fmin((double)strtol(digits, &end, 10), INT32_MAX);
        if (index == 0) first = rank;
        if (index == 1) stride = rank - first;
        call->group_is_uneven |= index > 0 && (stride < 1 || rank != first + index * stride);
    }
    if (stride > 0) call->group_stride = (uint32_t)stride;
}

/* "record_param_comms" has these arguments in newer releases, and NCCL's kernels get a copy. */
static bool describe_by_arguments(ft_profiled_call *call, const json_t *args, ft_arena *arena) {
    if (!name_call(call, text_of(json_object_get(args, "Collective name")), text_of(json_object_get(args, "dtype")),
                   arena))
        return false;
    const double in = number_at(args, "In msg nelems"), out = number_at(args, "Out msg nelems");
    call->elements = call->kind == OP_DISPATCH ? in : fmax(in, out);
    call->group_name = ft_arena_print(arena, "%.64s", text_of(json_object_get(args, "Process Group Name")));
    call->group_size = count_at(args, "Group size");
    call->group_stride = count_at(args, "Global rank stride");
    read_ranks(call, text_of(json_object_get(args, "Process Group Ranks")));
    return true;
}

/* An annotation has the shapes of its inputs, if they were recorded. An all-gather's input is one rank's shard. */
static bool describe_by_shapes(ft_profiled_call *call, const char *name, const json_t *args, ft_arena *arena) {
    if (!name_call(call, strchr(name, ':') + 1, text_of(json_array_get(json_object_get(args, "Input type"), 0)), arena))
        return false;
    const json_t *shapes = json_object_get(args, "Input Dims"), *length;
    if (!shapes) shapes = json_object_get(args, "Input dims");
    const json_t *shape = json_array_get(shapes, 0);
    size_t axis;
    call->elements = json_is_array(shape) ? 1 : NAN;
    json_array_foreach(shape, axis, length) call->elements *= json_is_number(length) ? json_number_value(length) : NAN;
    call->is_one_shard = call->kind == OP_ALL_GATHER;
    call->by_gloo = starts_with(name, "gloo:");
    call->group_name = "";
    return true;
}

static void add_gpu_event(ft_profile_events *events, ft_gpu_event event, const char *name, const json_t *args,
                          ft_arena *arena) {
    ft_profiled_call call = {0};
    if (describe_by_arguments(&call, args, arena)) event.call = FT_COPY(arena, &call, 1);
    if (event.call || starts_with(name, "nccl") || strcasestr(name, "rccl") || strcasestr(name, "msccl"))
        FT_PUSH(arena, events->communication, event);
    else
        FT_PUSH(arena, events->compute, event);
}

/* Older traces have the categories "Kernel", "Memcpy" and "Runtime" for "kernel", "gpu_memcpy" and "cuda_runtime". */
bool ft_add_profile_event(ft_profile_events *events, const json_t *event, ft_arena *arena) {
    const char *name = text_of(json_object_get(event, "name")), *category = text_of(json_object_get(event, "cat"));
    const json_t *args = json_object_get(event, "args");
    double duration_us = number_at(event, "dur");
    if (duration_us < 0) duration_us = 0;
    const double start_us = number_at(event, "ts"), end_us = start_us + duration_us,
                 correlation = number_at(args, "correlation");
    if (!isfinite(end_us)) return strcmp(text_of(json_object_get(event, "ph")), "X") != 0;
    if (strcmp(category, "gpu_user_annotation") == 0) return true;

    ft_call_event call = {start_us, end_us, .is_annotation = starts_with(name, "nccl:") || starts_with(name, "gloo:")};
    if (strcasecmp(category, "kernel") == 0 || strcasestr(category, "memcpy") || strcasestr(category, "memset"))
        add_gpu_event(events, (ft_gpu_event){start_us, end_us, .correlation = correlation}, name, args, arena);
    else if ((strcasestr(category, "runtime") || strcasestr(category, "driver")) && isfinite(correlation))
        FT_PUSH(arena, events->launches, (ft_launch_event){correlation, start_us});
    else if (starts_with(name, "ProfilerStep#"))
        FT_PUSH(arena, events->steps, (ft_profile_span){start_us, end_us});
    else if (starts_with(name, "Optimizer.step#"))
        FT_PUSH(arena, events->optimizer_steps, (ft_profile_span){start_us, end_us});
    else if (call.is_annotation ? describe_by_shapes(&call.call, name, args, arena)
                                : describe_by_arguments(&call.call, args, arena))
        FT_PUSH(arena, events->calls, call);
    return true;
}

void ft_add_distributed_info(ft_profile_events *events, const json_t *info) {
    events->world_size = count_at(info, "world_size");
    events->rank = count_at(info, "rank");
    events->group_count = count_at(info, "pg_count");
}
