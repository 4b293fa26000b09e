#include "leakage/extraction.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/stats.h"
#include "leakage/cotenant.h"
#include "sim/defense/replay.h"
#include "trace/trace.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { OBSERVED_BYTES = 400 }; /* the memory that an observer takes for each transfer */

/* A manifest that was written on Windows separates folders with backslashes. */
static bool locate(const ft_sheet *sheet, const char *cell, const char **path, struct stat *file, ft_arena *arena) {
    const char *slash = strrchr(sheet->name, '/');
    const char *folder = *cell == '/' ? ""
                         : slash      ? ft_arena_print(arena, "%.*s/", (int)(slash - sheet->name), sheet->name)
                                      : "./";
    *path = ft_arena_print(arena, "%s%s", folder, cell);
    if (stat(*path, file) == 0) return true;
    char *turned = FT_COPY(arena, *path, strlen(*path) + 1);
    for (char *at = turned + strlen(folder); (at = strchr(at, '\\'));) *at = '/';
    if (stat(turned, file) != 0) return false;
    *path = turned;
    return true;
}

ft_status ft_list_runs(ft_leakage *study, ft_extraction *extraction, ft_error *err) {
    struct stat *files = FT_NEW(&study->arena, struct stat, study->labels.rows);
    for (const ft_sheet *sheet = study->sheets; sheet < study->sheets + study->sheet_count; sheet++) {
        const size_t column = ft_sheet_column(sheet, FT_CAPTURE_COLUMN);
        FT_EACH (row, sheet->rows) {
            ft_listed_run run = {.sheet = sheet, .line = row->line};
            struct stat *file = &files[extraction->runs.count];
            if (!locate(sheet, row->cells[column], &run.path, file, &study->arena))
                return ft_fail(err, FT_ERR_IO, "%.150s, line %lu: cannot open %.250s: %s", sheet->name, run.line,
                               run.path, strerror(errno));
            FT_EACH (other, extraction->runs) {
                const struct stat *known = &files[other - extraction->runs.at];
                if (known->st_ino == file->st_ino && known->st_dev == file->st_dev)
                    return ft_fail(err, FT_ERR_FORMAT,
                                   "%.150s, line %lu names the same capture as %.150s, line %lu; an attacker must not "
                                   "be tested on a run that it trained on",
                                   sheet->name, run.line, other->sheet->name, other->line);
            }
            run.file_bytes = (double)file->st_size;
            FT_PUSH(&study->arena, extraction->runs, run);
            FT_PUSH(&study->arena, study->run_paths, run.path);
        }
    }
    return FT_OK;
}

static void record_costs(ft_run_costs *costs, size_t run, const ft_defended *defended) {
    const char *note;
    costs->slowdown[run] = ft_defended_cost(defended)->slowdown;
    costs->overhead[run] = ft_defended_cost(defended)->bandwidth_overhead;
    for (size_t i = 0; run == 0 && (note = ft_defended_note(defended, i)); i++) ft_remark(&costs->notes, "%s", note);
}

static ft_status observe_defended(const ft_extraction *extraction, size_t run, size_t defense, const ft_trace *open,
                                  const ft_analysis *analysis, ft_error *err) {
    const ft_defend_options how = {.size = sizeof how,
                                   .analysis = analysis,
                                   .seed = ft_random_fork(extraction->options->seed, run).state,
                                   .link_bits_each_s = extraction->options->link_bits_each_s};
    ft_defended *defended = NULL;
    if (extraction->defenses[defense]) FT_TRY(ft_defend(open, extraction->defenses[defense], &how, &defended, err));
    if (defended) record_costs(&extraction->costs[defense], run, defended);
    const ft_trace *seen = defended ? ft_defended_trace(defended) : open;
    ft_status status = FT_OK;
    const ft_cotenant tenant = {how.link_bits_each_s, ft_mix(how.seed)};
    FT_EACH (o, extraction->feature_tables) {
        if (o->defense != defense || status != FT_OK) continue;
        double *rows = o->cells + run * o->observer.windows * FT_FEATURE_COUNT;
        status = extraction->options->cotenant_interval_s > 0 && o->observer.interval_s > 0
                     ? ft_observe_delays(seen, o->observer, tenant, rows, err)
                     : ft_observe(seen, o->observer, rows, err);
    }
    ft_defended_free(defended);
    return status;
}

static ft_status observe(const ft_extraction *extraction, size_t index, const ft_input *input, ft_error *err) {
    ft_listed_run *run = &extraction->runs.at[index];
    const ft_trace *trace = ft_input_trace(input);
    FT_TRY(ft_trace_require_peers(trace, "measuring leakage", err));
    if (ft_trace_count(trace) == 0)
        return ft_fail(err, FT_ERR_FORMAT, "%.300s holds no traffic between hosts", run->path);
    for (const ft_transfer *t = ft_trace_transfers(trace), *end = t + ft_trace_count(trace); t < end; t++)
        run->fingerprint = ft_mix(ft_mix(run->fingerprint + (uint64_t)t->start_ns) + t->wire_bytes);
    run->transfers = ft_trace_count(trace);
    if (extraction->feature_tables.count)
        FT_TRY(ft_trace_check_memory(trace, OBSERVED_BYTES * (double)run->transfers, "observing this run", err));
    run->origin = ft_trace_totals(trace)->origin;
    run->is_counters = ft_trace_transfers(trace)->flags & FT_TRANSFER_COUNTER;
    const ft_span_ns busy = ft_busy_span(trace);
    run->busy_s = ft_seconds_of(busy.to_ns - busy.from_ns);
    if (ft_input_damage(input, 0)) snprintf(run->damage, sizeof run->damage, "%s", ft_input_damage(input, 0));
    if (ft_input_note(input, 0)) snprintf(run->note, sizeof run->note, "%s", ft_input_note(input, 0));
    ft_analysis *analysis = NULL;
    ft_status status = extraction->specs.count > 1 ? ft_analyze(trace, NULL, &analysis, err) : FT_OK;
    for (size_t defense = 0; defense < extraction->specs.count && status == FT_OK; defense++)
        status = observe_defended(extraction, index, defense, trace, analysis, err);
    ft_analysis_free(analysis);
    return status;
}

static ft_status extract_run(void *context, size_t index, ft_error *err) {
    const ft_extraction *extraction = context;
    const ft_listed_run *run = &extraction->runs.at[index];
    ft_input_options reading;
    FT_TRY(ft_load_options(extraction->options->input, &reading, sizeof reading, err));
    reading.size = sizeof reading;
    reading.progress = NULL;
    reading.threads = 1; /* the runs are shared out already */
    ft_input *input;
    ft_error fault;
    ft_status status = ft_load(&run->path, 1, &reading, &input, &fault);
    if (status == FT_OK) status = observe(extraction, index, input, &fault);
    ft_input_free(input);
    return status == FT_OK
               ? FT_OK
               : ft_fail(err, status, "%.100s, line %lu: %.380s", run->sheet->name, run->line, fault.message);
}

static ft_status extract_later_run(void *context, size_t index, ft_error *err) {
    return extract_run(context, index + 1, err);
}

/* The first run is read alone. It shows how much memory a run takes for each byte of its file. */
ft_status ft_extract_runs(ft_extraction *extraction, ft_error *err) {
    if (extraction->runs.count == 0) return FT_OK;
    FT_TRY(extract_run(extraction, 0, err));
    ft_input_options reading;
    FT_TRY(ft_load_options(extraction->options->input, &reading, sizeof reading, err));
    const ft_listed_run *first = extraction->runs.at;
    double growth = 1;
    FT_EACH (run, extraction->runs) growth = fmax(growth, run->file_bytes / first->file_bytes);
    const size_t each_transfer =
        sizeof(ft_transfer) + (extraction->specs.count > 1 ? FT_REPLAYED_TRANSFER_BYTES : OBSERVED_BYTES);
    const uint32_t threads = ft_threads_within(
        extraction->options->threads, (double)ft_memory_limit(reading.max_memory_bytes) - FT_FIXED_MEMORY_BYTES,
        growth * (double)(first->transfers * each_transfer));
    return ft_run_tasks(extract_later_run, extraction, extraction->runs.count - 1, threads, err);
}

ft_status ft_typical_run_s(const ft_extraction *extraction, double *seconds, ft_error *err) {
    enum { SAMPLED = 5 };
    ft_listed_run runs[SAMPLED];
    double lengths_s[SAMPLED];
    for (size_t i = 0; i < SAMPLED; i++)
        runs[i] = extraction->runs.at[(2 * i + 1) * extraction->runs.count / SAMPLED / 2];
    FT_TRY(ft_extract_runs(&(ft_extraction){.options = extraction->options, .runs = {runs, SAMPLED}}, err));
    for (size_t i = 0; i < SAMPLED; i++) lengths_s[i] = runs[i].busy_s;
    *seconds = ft_median(lengths_s, SAMPLED);
    return FT_OK;
}
