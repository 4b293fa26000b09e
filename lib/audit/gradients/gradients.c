/* The public interface: reads the captures once, and then reports on what was recorded. */
#include "audit/gradients/reader.h"
#include "audit/gradients/result.h"
#include "base/memory.h"
#include "base/stats.h"
#include "base/units.h"
#include "input/load/loader.h"

#include <stdlib.h>

enum { LEAST_SKETCH_BYTES = 1 << 16, DEFAULT_SKETCH_BYTES = 128 << 20 };

static const char *name_of(ft_gradients *g, const ft_recorded_host *host) {
    const ft_hosts *hosts = &g->input->hosts;
    const ft_address_text address = ft_hosts_address(hosts, host->family, host->address, host->tenant);
    const char *name = ft_hosts_name_of(hosts, address.text);
    const ft_key *key = &g->input->reduced.key;
    return ft_arena_print(&g->arena, "%s", key->id ? ft_pseudonym_of(key, name).text : name);
}

typedef struct {
    ft_gradients *gradients;
    ft_tensor_reader reader;
} reading;

static ft_status conclude(void *context, ft_arena *arena, ft_error *err) {
    (void)err;
    reading *r = context;
    ft_gradients *g = r->gradients;
    ft_tensor_reader_finish(&r->reader);
    g->names = FT_NEW(arena, const char *, g->recording.hosts.count);
    for (size_t i = 0; i < g->recording.hosts.count; i++) g->names[i] = name_of(g, &g->recording.hosts.at[i]);
    ft_find_gradient_jobs(g);
    return FT_OK;
}

static ft_status read_all(reading *r, const char *const *paths, size_t path_count, ft_input_options how,
                          ft_error *err) {
    ft_gradients *g = r->gradients;
    if (g->options.dtype > FT_DTYPE_FP16)
        return ft_fail(err, FT_ERR_ARGUMENT, "gradients can be read in fp32, bf16 and fp16 only");
    if (g->options.sketch_bytes && g->options.sketch_bytes < LEAST_SKETCH_BYTES)
        return ft_fail(err, FT_ERR_ARGUMENT, "the sketches need 64 KiB or more");
    if (!g->options.sketch_bytes) g->options.sketch_bytes = DEFAULT_SKETCH_BYTES;
    const uint64_t limit_bytes = ft_memory_limit(how.max_memory_bytes);
    const uint64_t spare_bytes = limit_bytes - ft_min(limit_bytes, FT_FIXED_MEMORY_BYTES);
    g->options.sketch_bytes = ft_min(g->options.sketch_bytes, ft_max(spare_bytes / 2, LEAST_SKETCH_BYTES));
    FT_TRY(ft_tensor_reader_open(&r->reader, &g->recording, &g->options, limit_bytes, &g->arena, err));
    how.outline_only = true;
    how.keep_facts = false;
    const ft_loader loader = {.compares_all = true, .observer = ft_tensor_reader_hook(&r->reader)};
    const ft_status status = ft_load_with(loader, paths, path_count, &how, &g->input, err);
    if (status == FT_ERR_MEMORY && ft_tensor_reader_is_over_limit(&r->reader))
        return ft_fail(err, status,
                       "reading the gradients passed the memory limit of %s after %s of payload; give a larger "
                       "--max-memory, or a shorter capture",
                       ft_show_bytes((double)limit_bytes).text, ft_show_bytes((double)g->recording.payload_bytes).text);
    FT_TRY(status);
    g->input->meter->observer = (ft_packet_hook){0}; /* the meter outlives the reader */
    return ft_arena_guard(&g->arena, conclude, r, err);
}

ft_status ft_gradients_read(const char *const *paths, size_t path_count, const ft_input_options *input_options,
                            const ft_gradient_options *options, ft_gradients **gradients, ft_error *err) {
    *gradients = NULL;
    ft_input_options how;
    ft_gradient_options own;
    FT_TRY(ft_load_options(input_options, &how, sizeof how, err));
    FT_TRY(ft_load_options(options, &own, sizeof own, err));
    how.size = sizeof how;
    ft_gradients *g = calloc(1, sizeof *g);
    if (!g) return ft_out_of_memory(err);
    g->options = own;
    reading r = {.gradients = g};
    const ft_status status = read_all(&r, paths, path_count, how, err);
    ft_tensor_reader_clear(&r.reader);
    if (status == FT_OK)
        *gradients = g;
    else
        ft_gradients_free(g);
    return status;
}

void ft_gradients_free(ft_gradients *gradients) {
    if (!gradients) return;
    ft_input_free(gradients->input);
    ft_arena_release(&gradients->arena, NULL);
    free(gradients);
}

const char *ft_gradient_layout_name(ft_gradient_layout layout) {
    static const char *const NAMES[] = {"gloo-ring", "rdma-ring", "parameter-server"};
    return (unsigned)layout < FT_COUNT(NAMES) ? NAMES[layout] : "unknown";
}

const char *ft_worker_verdict_name(ft_worker_verdict verdict) {
    return verdict == FT_WORKER_SUSPECT ? "suspect" : verdict == FT_WORKER_CONSISTENT ? "consistent" : "unjudged";
}

const ft_input *ft_gradients_input(const ft_gradients *gradients) { return gradients->input; }

static const ft_gradient_report *report_of(const ft_gradients *g, size_t job) {
    return job < g->reports.count ? &g->reports.at[job] : NULL;
}

const ft_gradient_job *ft_gradients_job(const ft_gradients *gradients, size_t job) {
    const ft_gradient_report *r = report_of(gradients, job);
    return r ? &r->job : NULL;
}

const ft_gradient_step *ft_gradients_step(const ft_gradients *gradients, size_t job, size_t index) {
    const ft_gradient_report *r = report_of(gradients, job);
    return r && index < r->job.step_count ? &r->steps[index] : NULL;
}

const ft_gradient_worker *ft_gradients_worker(const ft_gradients *gradients, size_t job, size_t index) {
    const ft_gradient_report *r = report_of(gradients, job);
    return r && index < r->job.worker_count ? &r->workers[index] : NULL;
}

const ft_gradient_rule *ft_gradients_rule(const ft_gradients *gradients, size_t job, size_t index) {
    const ft_gradient_report *r = report_of(gradients, job);
    return r && index < FT_RULE_COUNT ? &r->rules[index] : NULL;
}

const ft_tampered_hop *ft_gradients_tampering(const ft_gradients *gradients, size_t job, size_t index) {
    const ft_gradient_report *r = report_of(gradients, job);
    return r && index < r->tampering.count ? &r->tampering.at[index] : NULL;
}

const char *ft_gradients_unread(const ft_gradients *gradients, size_t index) {
    return index < gradients->unread.count ? gradients->unread.at[index] : NULL;
}
