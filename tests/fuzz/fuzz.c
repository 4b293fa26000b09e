#include "fuzz.h"

#include "input/load/input.h"
#include "trace/trace.h"

#include <fabtap/audit.h>
#include <fabtap/page.h>

static int check_output(void *context, const void *bytes, size_t count) {
    (void)context;
    REQUIRE(!memchr(bytes, 0x1B, count) && !memchr(bytes, 0, count));
    return 0;
}

static void check_input(const ft_input *input) {
    const ft_trace *trace = ft_input_trace(input);
    const ft_totals *totals = ft_trace_totals(trace);
    const ft_transfer *transfers = ft_trace_transfers(trace);
    for (size_t i = 0; i < ft_trace_count(trace); i++) {
        const ft_transfer *t = &transfers[i];
        REQUIRE(t->src != t->dst && t->src < ft_trace_host_count(trace) && t->dst < ft_trace_host_count(trace));
        REQUIRE(t->start_ns >= 0 && totals->start_ns <= t->start_ns && t->start_ns <= t->end_ns);
        REQUIRE(t->end_ns <= totals->end_ns && (i == 0 || t[-1].start_ns <= t->start_ns));
    }
    uint64_t accounted = 0;
    for (int fate = 0; fate < FT_FATE_COUNT; fate++) accounted += input->meter->tally.fates[fate].packets;
    REQUIRE(input->traces || accounted == totals->packets);
}

static void check_audit(const ft_input *input, const ft_sink *sink) {
    const ft_trace *trace = ft_input_trace(input);
    ft_analysis *analysis;
    ft_audit *audit;
    if (ft_analyze(trace, NULL, &analysis, NULL) != FT_OK) return;
    REQUIRE(ft_audit_run(trace, analysis, ft_input_facts(input), NULL, &audit, NULL) == FT_OK);
    ft_analysis_free(analysis);
    REQUIRE(ft_audit_write(audit, trace, FT_AUDIT_TEXT, sink, NULL) == FT_OK);
    REQUIRE(ft_audit_write(audit, trace, FT_AUDIT_JSON, sink, NULL) == FT_OK);
    ft_audit_free(audit);
}

static void check_compact(const char *path, const ft_input_options *given, const ft_trace *whole) {
    ft_input_options options = given ? *given : (ft_input_options){.size = sizeof options};
    options.outline_only = true;
    options.keep_facts = false;
    ft_input *input;
    ft_analysis *analysis;
    REQUIRE(ft_load(&path, 1, &options, &input, NULL) == FT_OK);
    const ft_trace *trace = input->trace;
    REQUIRE(!trace->compact || whole->totals.grain_ns || trace->count + trace->omitted == whole->count);
    if (trace->compact && ft_analyze_input(input, NULL, &analysis, NULL) == FT_OK) ft_analysis_free(analysis);
    ft_input_free(input);
}

void fuzz_load(const char *path, const ft_input_options *options) {
    ft_input *input;
    ft_error err = {0};
    if (ft_load(&path, 1, options, &input, &err) != FT_OK) {
        REQUIRE(err.code != FT_ERR_MEMORY && err.message[0]);
        return;
    }
    check_input(input);
    const ft_sink sink = {check_output, NULL};
    for (uint32_t format = FT_FLOWS_TEXT; format <= FT_FLOWS_MATRIX_CSV; format++)
        REQUIRE(ft_flows_write(input, &(ft_flows_options){sizeof(ft_flows_options), format, 0}, &sink, NULL) == FT_OK);
    REQUIRE(ft_input_write_summary(input, &sink, NULL) == FT_OK);
    if (ft_input_facts(input)) check_audit(input, &sink);
    if (input->captures) check_compact(path, options, input->trace);
    ft_input_free(input);
}

static void check_workers(const ft_gradients *gradients, size_t index) {
    const ft_gradient_job *job = ft_gradients_job(gradients, index);
    REQUIRE(job->worker_count >= 2 && job->steps_read >= 1 && job->steps_read <= job->step_count);
    for (size_t i = 0; i < job->worker_count; i++) {
        const ft_gradient_worker *w = ft_gradients_worker(gradients, index, i);
        REQUIRE((w->verdict == FT_WORKER_SUSPECT) == (w->first_step < job->step_count));
        for (size_t step = 0; step < job->step_count; step++) {
            REQUIRE(!(w->norms[step] < 0) && !isinf(w->norms[step]) && !(fabs(w->cosines[step]) > 1));
            REQUIRE(!ft_gradients_step(gradients, index, step)->reason || (isnan(w->norms[step]) && !w->flagged[step]));
        }
    }
}

void fuzz_gradients(const char *path, const ft_gradient_options *options) {
    ft_gradients *gradients;
    const ft_input_options one_thread = {sizeof one_thread, .threads = 1};
    if (ft_gradients_read(&path, 1, &one_thread, options, &gradients, NULL) != FT_OK) return;
    REQUIRE(ft_gradients_job(gradients, 0) || ft_gradients_unread(gradients, 0));
    for (size_t job = 0; ft_gradients_job(gradients, job); job++) check_workers(gradients, job);
    const ft_sink sink = {check_output, NULL};
    REQUIRE(ft_gradients_write(gradients, FT_GRADIENTS_TEXT, &sink, NULL) == FT_OK);
    REQUIRE(ft_gradients_write(gradients, FT_GRADIENTS_JSON, &sink, NULL) == FT_OK);
    REQUIRE(ft_gradients_write_page(gradients, NULL, &sink, NULL) == FT_OK);
    ft_gradients_free(gradients);
}
