/* Seeded properties of the analysis, through its public interface. */
#include "support/test.h"

#include "base/error.h"
#include "base/random.h"

#include <fabtap/analysis.h>

#include <ctype.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    ft_trace *trace;
    ft_random random;
} builder;

static double between(builder *b, double low, double high) {
    return low * pow(high / low, ft_random_uniform(&b->random));
}

static void add(builder *b, uint32_t src, uint32_t dst, double start_s, double end_s, double bytes, uint16_t flags) {
    uint32_t ends[] = {src, dst};
    for (size_t i = 0; i < 2; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "h%u", ends[i]);
        assert_ok(ft_trace_host(b->trace, name, &ends[i], NULL));
    }
    ft_transfer t = {(int64_t)(start_s * 1e9),
                     (int64_t)(end_s * 1e9),
                     (uint64_t)bytes,
                     (uint64_t)bytes,
                     .src = ends[0],
                     .dst = ends[1],
                     .samples = flags & FT_TRANSFER_SAMPLED ? 1 : 0,
                     .flags = flags};
    assert_ok(ft_trace_add(b->trace, &t, NULL));
}

static ft_analysis *analyze(builder *b) {
    ft_analysis *analysis;
    assert_ok(ft_trace_finish(b->trace, NULL));
    assert_ok(ft_analyze(b->trace, &(ft_analysis_options){sizeof(ft_analysis_options), .dtype = FT_DTYPE_FP32},
                         &analysis, NULL));
    return analysis;
}

static void finish(builder *b, ft_analysis *analysis) {
    ft_analysis_free(analysis);
    ft_trace_free(b->trace);
}

typedef struct {
    uint32_t hosts;
    size_t steps;
    double parameters, period_s, jitter;
    double sampled_bytes; /* that one sample stands for; 0 to see everything */
    double frame_bytes;   /* on a link so slow that each frame is a transfer; or 0 */
} ring_job;

static void add_bucket(builder *b, const ring_job *job, double start_s, double end_s, double bytes) {
    for (uint32_t host = 0; host < job->hosts; host++) {
        uint32_t next = (host + 1) % job->hosts;
        if (job->sampled_bytes == 0 && job->frame_bytes == 0) add(b, host, next, start_s, end_s, bytes, 0);
        for (size_t frame = 0; job->frame_bytes > 0 && (double)frame * job->frame_bytes < bytes; frame++) {
            const double sent = (double)frame * job->frame_bytes,
                         lag = job->frame_bytes * ft_random_uniform(&b->random) / 4;
            const double at_s = start_s + (sent + lag) / bytes * (end_s - start_s);
            add(b, host, next, at_s, at_s, fmin(job->frame_bytes, bytes - sent), 0);
        }
        for (double at = 0;
             job->sampled_bytes > 0 && (at -= job->sampled_bytes * log(1 - ft_random_uniform(&b->random))) < bytes;) {
            double at_s = start_s + at / bytes * (end_s - start_s);
            add(b, host, next, at_s, at_s, job->sampled_bytes, FT_TRANSFER_SAMPLED);
        }
    }
}

/* DDP with buckets of random sizes. It drifts, it pauses once, and the capture begins with the last bucket of a step.
 */
static void add_ring_job(builder *b, const ring_job *job) {
    double shares[8], sum = 0, now_s = 0;
    size_t buckets = 2 + ft_random_below(&b->random, FT_COUNT(shares) - 1);
    for (size_t i = 0; i < buckets; i++) sum += shares[i] = between(b, 1, 5);
    for (size_t step = 0; step <= job->steps; step++) {
        double period_s = job->period_s * (0.95 + 0.1 * (double)step / (double)job->steps);
        now_s += period_s * (0.4 + (step == job->steps / 2 ? 7 : 0)) * exp(job->jitter * ft_random_normal(&b->random));
        for (size_t i = step ? 0 : buckets - 1; i < buckets; i++) {
            double start_s = now_s + 0.3 * period_s / (double)buckets * exp(job->jitter * ft_random_normal(&b->random));
            now_s = start_s + 0.3 * period_s * shares[i] / sum;
            add_bucket(b, job, start_s, now_s, 8 * job->parameters * shares[i] / sum * (job->hosts - 1) / job->hosts);
        }
    }
}

static const ft_job *only_job(const ft_analysis *analysis, const ring_job *truth) {
    assert_int_equal(ft_analysis_job_count(analysis), 1);
    const ft_job *job = ft_analysis_job(analysis, 0);
    assert_int_equal(job->parallelism->dp, truth->hosts);
    assert_near(job->period_s.value, truth->period_s, 0.05 + truth->jitter / 2);
    assert_true(job->model->parameters.low <= truth->parameters && truth->parameters <= job->model->parameters.high);
    return job;
}

TEST(every_step_is_cut_at_any_scale) {
    for (uint64_t seed = 0; seed < 200; seed++) {
        builder b = {ft_trace_new(), {seed}};
        ring_job truth = {(uint32_t)between(&b, 2, 20),
                          (size_t)between(&b, 12, 100),
                          between(&b, 1e6, 1e11),
                          between(&b, 0.005, 1800),
                          between(&b, 0.001, 0.3),
                          0,
                          0};
        add_ring_job(&b, &truth);
        ft_analysis *analysis = analyze(&b);
        const ft_job *job = only_job(analysis, &truth);
        assert_int_equal(job->step_count, truth.steps);
        assert_near(job->model->parameters.value, truth.parameters, 1e-4);
        finish(&b, analysis);
    }
}

/* From steps of three frames to steps of thousands, and from gaps between frames that are left out to ones too long. */
TEST(gaps_between_frames_hide_no_step) {
    for (uint64_t seed = 0; seed < 100; seed++) {
        builder b = {ft_trace_new(), {seed}};
        ring_job truth = {(uint32_t)between(&b, 2, 6), 0, between(&b, 4e4, 2e6),   between(&b, 0.005, 2),
                          between(&b, 0.01, 0.2),      0, between(&b, 4096, 65536)};
        truth.steps = (size_t)fmax(12, 1000 * truth.frame_bytes / truth.parameters);
        add_ring_job(&b, &truth);
        ft_analysis *analysis = analyze(&b);
        assert_int_equal(ft_analysis_job_count(analysis), 1);
        assert_int_equal(ft_analysis_job(analysis, 0)->step_count, truth.steps);
        finish(&b, analysis);
    }
}

TEST(sampling_error_is_inside_the_interval) {
    for (uint64_t seed = 0; seed < 40; seed++) {
        builder b = {ft_trace_new(), {seed}};
        ring_job truth = {(uint32_t)between(&b, 3, 9), 60, 1e9, 1, 0.03, 8e9 / between(&b, 20, 500), 0};
        add_ring_job(&b, &truth);
        ft_analysis *analysis = analyze(&b);
        assert_near(only_job(analysis, &truth)->model->parameters.value, truth.parameters, 0.1);
        finish(&b, analysis);
    }
}

TEST(requests_and_backups_are_no_job) {
    for (uint64_t seed = 0; seed < 200; seed++) {
        builder b = {ft_trace_new(), {seed}};
        uint32_t hosts = (uint32_t)between(&b, 2, 12);
        for (int i = 0, count = (int)between(&b, 20, 2000); i < count; i++) {
            uint32_t client = (uint32_t)ft_random_below(&b.random, hosts),
                     server = (uint32_t)ft_random_below(&b.random, hosts);
            double at_s = 60 * ft_random_uniform(&b.random);
            add(&b, client, server, at_s, at_s, between(&b, 300, 3e3), 0);
            add(&b, server, client, at_s + 0.001, at_s + 0.002, between(&b, 1e4, 1e6), 0);
        }
        for (int i = 0; i < 20; i++) add(&b, 0, hosts, 3.0 * i, 3.0 * i + 1, 1e8, 0);
        ft_analysis *analysis = analyze(&b);
        assert_int_equal(ft_analysis_job_count(analysis), 0);
        finish(&b, analysis);
    }
}

/* Any graph that repeats is taken for a job, so this reaches the odd corners of every study and every report. */
TEST(any_repeating_graph_gets_a_sound_report) {
    static const uint16_t FLAGS[] = {0, 0, 0, FT_TRANSFER_COUNTER, FT_TRANSFER_SAMPLED, FT_TRANSFER_ENCRYPTED};
    for (uint64_t seed = 0; seed < 1500; seed++) {
        builder b = {ft_trace_new(), {seed}};
        uint32_t hosts = (uint32_t)between(&b, 2, 9);
        for (int edge = 0, steps = (int)between(&b, 1, 20), edges = (int)between(&b, 1, 40); edge < edges; edge++) {
            uint32_t src = (uint32_t)ft_random_below(&b.random, hosts),
                     dst = (uint32_t)ft_random_below(&b.random, hosts);
            double at_s = (double)ft_random_below(&b.random, 8) / 8, bytes = 1e5 * floor(between(&b, 1, 4)),
                   takes_s = (double)ft_random_below(&b.random, 3) / 20;
            double back_s = (double)ft_random_below(&b.random, 3) / 8, skipped = seed % 4 ? 0 : 0.3;
            for (int step = 0; step < steps; step++) {
                if (ft_random_uniform(&b.random) < skipped) continue;
                add(&b, src, dst, step + at_s, step + at_s + takes_s, bytes, FLAGS[seed % FT_COUNT(FLAGS)]);
                if (edge % 5)
                    add(&b, dst, src, step + at_s + back_s, step + at_s + back_s + takes_s, bytes,
                        FLAGS[seed % FT_COUNT(FLAGS)]);
                if (edge % 3) add(&b, dst, src, step + at_s, step + at_s, 48, FT_TRANSFER_CONTROL);
            }
        }
        ft_analysis *analysis = analyze(&b);
        const ft_job *job;
        for (size_t i = 0; (job = ft_analysis_job(analysis, i)); i++) {
            ft_estimate size = job->model->parameters;
            assert_true(isnan(size.value)
                            ? size.reason != NULL
                            : 0 < size.low && size.low <= size.value && size.value <= size.high && isfinite(size.high));
            for (size_t k = 1; k < job->step_count; k++)
                assert_true(ft_job_step(job, k)->start_s >= ft_job_step(job, k - 1)->end_s - 1e-9);
        }
        for (ft_analysis_form form = FT_REPORT_TEXT; form <= FT_TABLE_SPECTRUM; form++) {
            test_output output;
            ft_sink sink = test_sink(&output);
            assert_ok(ft_analysis_write(
                analysis, b.trace,
                &(ft_analysis_report_options){sizeof(ft_analysis_report_options), form, .explain = 1}, &sink, NULL));
            for (const char *at = output.text; (at = strstr(at, "nan")); at++)
                assert_true(at > output.text && isalpha((unsigned char)at[-1])); /* as in "tenant" */
            assert_null(strstr(output.text, "(null)"));
            test_output_free(&output);
        }
        finish(&b, analysis);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_step_is_cut_at_any_scale), cmocka_unit_test(gaps_between_frames_hide_no_step),
        cmocka_unit_test(sampling_error_is_inside_the_interval), cmocka_unit_test(requests_and_backups_are_no_job),
        cmocka_unit_test(any_repeating_graph_gets_a_sound_report)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
