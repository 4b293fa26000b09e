/* What one row of an inventory's table says about nodes and about a job. */
#include "input/inventory/reader.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/date.h"
#include "input/table/values.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_MEMBERSHIPS = 1 << 24, MAX_RAILS = 64, SQUEUE_NAME_BYTES = 8 };

/* The kinds of key in `jobs_by_key`. An entry is a row that describes a job by its name alone, without nodes. */
enum { KEY_ENTRY, KEY_JOB, KEY_CUT_NAME, KEY_SHARED_CUT_NAME };

static bool is_given(const char *cell) { return !ft_is_missing(cell) && strcmp(cell, "(null)") != 0; }

/* Slurm writes GPUs as gpu:8, gres/gpu:h100:8(IDX:0-7), or cpu=96,gres/gpu=8,node=1. */
static uint32_t gpus_among_resources(const char *resources) {
    for (const char *gpu = resources; (gpu = strstr(gpu, "gpu")); gpu++) {
        if (gpu[3] != ':' && gpu[3] != '=') continue;
        const char *end = gpu + strcspn(gpu, ",("), *count = end;
        while (count[-1] >= '0' && count[-1] <= '9') count--;
        if (count < end && (count[-1] == ':' || count[-1] == '=')) return (uint32_t)strtoul(count, NULL, 10);
    }
    return 0;
}

/* A count that cannot be read is only less knowledge, so it gets a note. */
static uint32_t count_in(const ft_inventory_reader *r, const ft_inventory_row *row, int column) {
    enum { MAX_COUNT = 1 << 24 };
    const char *cell = row->cell[column];
    if (!is_given(cell)) return 0;
    const bool is_resources = strpbrk(cell, ":=");
    char *end = "";
    const unsigned long count = is_resources ? gpus_among_resources(cell) : strtoul(cell, &end, 10);
    if (!*end && count <= MAX_COUNT) return (uint32_t)count;
    ft_remark(r->notes, "%.200s, line %" PRIu64 ": a count of GPUs, ranks or rails is no whole number, and was ignored",
              r->rows.text.stream->name, r->rows.line);
    return 0;
}

static ft_status read_dtype(const ft_inventory_reader *r, const char *cell, const char **dtype, ft_error *err) {
    static const char *const TYPES[][2] = {
        {"fp32", "fp32 float32 f32"}, {"bf16", "bf16 bfloat16"}, {"fp16", "fp16 float16 f16"}, {"fp8", "fp8 float8"}};
    const ft_word word = ft_word_of(cell);
    for (size_t i = 0; i < FT_COUNT(TYPES); i++)
        if (ft_place_among(TYPES[i][1], word.text, strlen(word.text))) *dtype = TYPES[i][0];
    return *dtype || !is_given(cell)
               ? FT_OK
               : ft_rows_fail(&r->rows, err, "the dtype '%.60s' is not fp32, bf16, fp16 or fp8", cell);
}

static ft_status read_known(ft_inventory_reader *r, const ft_inventory_row *row, ft_known *known, ft_error *err) {
    const char *tenant = row->cell[FT_COLUMN_TENANT];
    *known = (ft_known){.tenant = is_given(tenant) ? ft_arena_print(&r->inventory->arena, "%s", tenant) : NULL,
                        .gpus_per_node = count_in(r, row, FT_COLUMN_GPUS_PER_NODE),
                        .rails = count_in(r, row, FT_COLUMN_RAILS),
                        .world_size = count_in(r, row, FT_COLUMN_WORLD_SIZE)};
    /* A row about a job counts the GPUs of all its nodes, as Slurm does. A row about nodes counts those of each. */
    const uint32_t gpus = count_in(r, row, FT_COLUMN_GPUS);
    const bool is_total = *row->cell[FT_COLUMN_JOB] && *row->cell[FT_COLUMN_NODE_LIST];
    const size_t nodes = is_total ? r->listed_count : 1;
    if (gpus && !known->gpus_per_node && (!r->listed_count || gpus % nodes) && !row->is_from_slurm)
        return ft_rows_fail(&r->rows, err,
                            "%u GPUs cannot be shared out evenly among the row's %zu nodes; if they are those of each "
                            "node, call the column gpus_per_node",
                            gpus, r->listed_count);
    if (!known->gpus_per_node && nodes && gpus % nodes == 0) known->gpus_per_node = (uint32_t)(gpus / nodes);
    return read_dtype(r, row->cell[FT_COLUMN_DTYPE], &known->dtype, err);
}

/* Slurm writes local time with no zone, and Unix time under SLURM_TIME_FORMAT=%s. It has words for a time to come. */
static ft_status read_time(const ft_inventory_reader *r, const ft_inventory_row *row, int column, int64_t *time_ns,
                           ft_error *err) {
    const char *cell = row->cell[column];
    if (!is_given(cell) || strcmp(cell, "Unknown") == 0) return FT_OK;
    uint64_t seconds;
    uint32_t fraction_ns;
    const char *end = ft_parse_plain(cell, &seconds, &fraction_ns);
    if (end && !*end && seconds < (uint64_t)(FT_END_OF_TIME_NS / FT_NS_PER_S)) {
        *time_ns = (int64_t)seconds * FT_NS_PER_S + fraction_ns;
        return FT_OK;
    }
    if (!ft_parse_date(cell, time_ns))
        return ft_rows_fail(&r->rows, err, "'%.60s' is not Unix time or a date such as 2025-03-01T12:00:00", cell);
    struct tm local;
    if (row->is_from_slurm && strlen(cell) == strlen("2025-03-01T12:00:00") &&
        gmtime_r(&(time_t){*time_ns / FT_NS_PER_S}, &local)) {
        local.tm_isdst = -1;
        *time_ns = mktime(&local) * FT_NS_PER_S;
    }
    return FT_OK;
}

/* Rows with the same name, identifier and times are one job, such as the rows of its nodes. */
static ft_status add_job(ft_inventory_reader *r, const ft_inventory_row *row, const ft_known *known, ft_error *err) {
    ft_inventory *inventory = r->inventory;
    ft_arena *arena = &inventory->arena;
    ft_inventory_job job = {.end_ns = INT64_MAX};
    FT_TRY(read_time(r, row, FT_COLUMN_START, &job.start_ns, err));
    FT_TRY(read_time(r, row, FT_COLUMN_END, &job.end_ns, err));
    uint64_t key = ft_hash_text(r->listed_count ? KEY_JOB : KEY_ENTRY, row->cell[FT_COLUMN_JOB]);
    if (r->listed_count) key = ft_hash_text(key + (uint64_t)job.start_ns, row->cell[FT_COLUMN_JOB_ID]);
    const uint32_t number = ft_map_intern(&r->jobs_by_key, key, (uint32_t)inventory->jobs.count);
    if (number == FT_NONE) return ft_out_of_memory(err);
    if (number == inventory->jobs.count) {
        job.name = ft_arena_print(arena, "%s", row->cell[FT_COLUMN_JOB]);
        FT_PUSH(arena, inventory->jobs, job);
    }
    ft_known_complete(&inventory->jobs.at[number].known, known);
    if ((r->memberships += r->listed_count) > MAX_MEMBERSHIPS)
        return ft_rows_fail(&r->rows, err,
                            "the nodes of all jobs add up to more than 16 million; ask for a shorter span of time");
    for (size_t i = 0; i < r->listed_count; i++) {
        ft_inventory_node *node = &inventory->nodes.at[r->listed[i]];
        if (node->jobs.count && node->jobs.at[node->jobs.count - 1] == number) continue;
        FT_PUSH(arena, node->jobs, number);
        inventory->jobs.at[number].node_count++;
    }
    return FT_OK;
}

static void add_rail(ft_inventory_node *node, const char *rail, ft_arena *arena) {
    const uint64_t name = ft_hash_text(0, rail);
    FT_EACH (other, node->rail_names)
        if (*other == name) return;
    if (node->rail_names.count < MAX_RAILS) FT_PUSH(arena, node->rail_names, name);
}

static ft_status list_nodes(ft_inventory_reader *r, const ft_inventory_row *row, ft_error *err) {
    const char *node = row->cell[FT_COLUMN_NODE], *list = row->cell[FT_COLUMN_NODE_LIST];
    if (!*row->cell[FT_COLUMN_ADDRESS]) return ft_expand_host_list(r, *list ? list : node, err);
    if (!FT_RESERVE(r->listed, r->listed_capacity, 1)) return ft_out_of_memory(err);
    r->listed[0] = ft_inventory_add_node(r->inventory, *node ? node : row->cell[FT_COLUMN_ADDRESS]); /* not a list */
    r->listed_count = 1;
    return FT_OK;
}

ft_status ft_add_inventory_row(ft_inventory_reader *r, const ft_inventory_row *row, ft_error *err) {
    static const int NAMES[] = {FT_COLUMN_NODE, FT_COLUMN_NODE_LIST, FT_COLUMN_JOB, FT_COLUMN_TENANT};
    for (size_t i = 0; i < FT_COUNT(NAMES); i++)
        if (strstr(row->cell[NAMES[i]], FT_UNDECODABLE)) return ft_rows_fail(&r->rows, err, "a name cannot be read");
    ft_known known;
    FT_TRY(list_nodes(r, row, err));
    FT_TRY(read_known(r, row, &known, err));
    const bool has_job = is_given(row->cell[FT_COLUMN_JOB]);
    for (size_t i = 0; i < r->listed_count; i++) {
        ft_inventory_node *node = &r->inventory->nodes.at[r->listed[i]];
        if (is_given(row->cell[FT_COLUMN_RAIL])) add_rail(node, row->cell[FT_COLUMN_RAIL], &r->inventory->arena);
        if (!has_job) ft_known_complete(&node->known, &known);
    }
    return has_job ? add_job(r, row, &known, err) : FT_OK;
}

/* The one entry whose name starts with the eight bytes to which squeue cut a name; or NULL. */
static const ft_inventory_job *uncut(const ft_inventory_reader *r, const char *name) {
    const uint32_t number =
        strlen(name) == SQUEUE_NAME_BYTES ? ft_map_get(&r->jobs_by_key, ft_hash_text(KEY_CUT_NAME, name)) : FT_NONE;
    const bool is_shared = ft_map_get(&r->jobs_by_key, ft_hash_text(KEY_SHARED_CUT_NAME, name)) != FT_NONE;
    return number == FT_NONE || is_shared ? NULL : &r->inventory->jobs.at[number];
}

void ft_join_job_entries(ft_inventory_reader *r) {
    ft_inventory *inventory = r->inventory;
    ft_map *keys = &r->jobs_by_key;
    for (uint32_t i = 0; i < inventory->jobs.count; i++) {
        const ft_inventory_job *entry = &inventory->jobs.at[i];
        if (entry->node_count || strlen(entry->name) <= SQUEUE_NAME_BYTES) continue;
        const char *start = ft_arena_print(&inventory->arena, "%.*s", SQUEUE_NAME_BYTES, entry->name);
        if (ft_map_intern(keys, ft_hash_text(KEY_CUT_NAME, start), i) != i)
            ft_map_intern(keys, ft_hash_text(KEY_SHARED_CUT_NAME, start), i);
    }
    FT_EACH (job, inventory->jobs) {
        const uint32_t same = ft_map_get(keys, ft_hash_text(KEY_ENTRY, job->name));
        const ft_inventory_job *entry = same != FT_NONE ? &inventory->jobs.at[same] : uncut(r, job->name);
        if (!job->node_count || !entry) continue;
        ft_known known = entry->known; /* the user's own words outrank the scheduler's */
        ft_known_complete(&known, &job->known);
        job->known = known;
        job->name = entry->name;
    }
    FT_EACH (node, inventory->nodes)
        if (!node->known.rails) node->known.rails = (uint32_t)node->rail_names.count;
}
