#include "support/traffic.h"

#include "support/test.h"

#include <stdlib.h>

static void begin_step(test_traffic *t) { t->open = (ft_step_span){t->now_s, INFINITY, t->now_s, t->now_s, 0}; }

test_traffic *test_traffic_new(uint32_t ranks) {
    test_traffic *t = calloc(1, sizeof *t);
    if (!t) abort();
    *t = (test_traffic){ranks, .options = {.size = sizeof t->options}, .random = {1}, .trace = ft_trace_new()};
    t->worker = (ft_worker){&t->arena, &t->scratch, 1};
    for (uint32_t i = 0, host; i <= ranks; i++)
        assert_ok(ft_trace_host(t->trace, ft_arena_print(&t->arena, "h%u", i), &host, NULL));
    begin_step(t);
    return t;
}

void test_traffic_free(test_traffic *t) {
    ft_arena_release(&t->arena, NULL);
    ft_arena_release(&t->scratch, NULL);
    ft_trace_free(t->trace);
    free(t);
}

void add_pause(test_traffic *t, double seconds) {
    seconds *= 0.99 + 0.02 * ft_random_uniform(&t->random);
    if (ft_trace_count(t->trace))
        t->now_s += seconds;
    else
        t->open.start_s -= seconds;
}

static void add_span(test_traffic *t, uint32_t src, uint32_t dst, double bytes, double start_s, double end_s) {
    const ft_transfer transfer = {llround(start_s * 1e9),       llround(end_s * 1e9), (uint64_t)llround(bytes),
                                  (uint64_t)llround(bytes),     .src = src,           .dst = dst,
                                  .flags = FT_TRANSFER_DECLARED};
    assert_ok(ft_trace_add(t->trace, &transfer, NULL));
    t->open.active_s = fmin(t->open.active_s, (double)transfer.start_ns / 1e9);
    t->open.end_s = t->open.until_s = fmax(t->open.end_s, (double)transfer.end_ns / 1e9);
    t->open.bytes += (double)transfer.payload_bytes;
}

void add_transfer(test_traffic *t, uint32_t src, uint32_t dst, double bytes) {
    add_span(t, src, dst, bytes, t->now_s, t->now_s + bytes / LINK_RATE);
}

void await_transfers(test_traffic *t) { t->now_s = fmax(t->now_s, t->open.end_s); }

/* Nobody can finish before the late rank has. */
void add_ring_pass(test_traffic *t, double bytes) {
    const double link_bytes = bytes * (t->ranks - 1) / t->ranks, end_s = t->now_s + t->late_s + link_bytes / LINK_RATE;
    for (uint32_t i = 0; i < t->ranks; i++) {
        const uint32_t next = (i + 1) % t->ranks, src = t->ring ? t->ring[i] : i, dst = t->ring ? t->ring[next] : next;
        add_span(t, src, dst, link_bytes, t->now_s + (src == t->late_rank ? t->late_s : 0), end_s);
    }
    t->late_s = 0;
    await_transfers(t);
}

void add_all_reduce(test_traffic *t, double bytes) { add_ring_pass(t, 2 * bytes); }

void add_broadcast(test_traffic *t, double bytes) {
    for (uint32_t i = 1; i < t->ranks; i++) add_transfer(t, i - 1, i, bytes);
    await_transfers(t);
}

void add_checkpoint(test_traffic *t, double bytes) {
    add_transfer(t, 0, t->ranks, bytes);
    await_transfers(t);
}

void end_step(test_traffic *t) {
    FT_PUSH(&t->arena, t->steps, t->open);
    begin_step(t);
}

void end_break(test_traffic *t) { begin_step(t); }

void add_ddp_step(test_traffic *t) {
    static const double SHARES[DDP_BUCKETS] = {0.13, 0.34, 0.53};
    add_pause(t, 0.2);
    for (size_t i = 0; i < DDP_BUCKETS; i++) {
        add_pause(t, 0.05);
        add_all_reduce(t, SHARES[i] * DDP_BYTES);
    }
    end_step(t);
}

void add_ddp_steps(test_traffic *t, size_t count) {
    while (count--) add_ddp_step(t);
}

/* The root unit stays gathered. Each layer is gathered again one ahead of its backward pass, and reduced after it. */
void add_fsdp_step(test_traffic *t) {
    const double layer_bytes = 12.4e6, root_bytes = FSDP_BYTES - FSDP_LAYERS * layer_bytes;
    add_pause(t, 0.06);
    add_ring_pass(t, root_bytes);
    for (size_t i = 0; i < FSDP_LAYERS; i++) {
        add_pause(t, 0.01);
        add_ring_pass(t, layer_bytes);
    }
    add_pause(t, 0.04);
    add_ring_pass(t, layer_bytes);
    for (size_t i = FSDP_LAYERS; i--;) {
        add_pause(t, 0.005);
        if (i) add_ring_pass(t, layer_bytes);
        add_pause(t, 0.015);
        add_ring_pass(t, layer_bytes);
    }
    add_pause(t, 0.01);
    add_ring_pass(t, root_bytes);
    end_step(t);
}

ft_candidate job_of(test_traffic *t) {
    assert_ok(ft_trace_finish(t->trace, NULL));
    const ft_fabric fabric = ft_fabric_of(t->trace, NULL, &t->worker);
    ft_candidate job = {.cadence = {t->steps, NAN, .score = 1, .coverage = 1}};
    for (uint32_t i = 0; i < t->ranks; i++) FT_PUSH(&t->arena, job.hosts, i);
    ft_links_from(&fabric, job.hosts, &job.links, &job.exits, &t->arena);
    if (!t->steps.count) return job;
    job.cadence.period_s = ft_median_period(t->steps, &t->scratch);
    job.cadence.step_bytes = t->steps.at[0].bytes;
    return job;
}

ft_traffics measure_job(test_traffic *t) {
    const ft_candidate job = job_of(t);
    const ft_job_traffic traffic = {job.links, t->steps, ft_sample_steps(t->steps, job.cadence.period_s, &t->arena),
                                    .arrivals = ft_arrivals_of(t->steps, 0, &t->scratch)};
    const ft_graph graph = ft_measure_graph(job.links, t->steps, &t->worker);
    return ft_measure_group(FT_COPY(&t->arena, &graph, 1), &traffic, &t->worker);
}

ft_study *fit_job(test_traffic *t) {
    ft_study *study = FT_NEW(&t->arena, ft_study, 1);
    const char **names = FT_NEW(&t->arena, const char *, t->ranks + 1);
    *study = (ft_study){.found = job_of(t),
                        .setting = {.options = &t->options, .nics_per_host = 1},
                        .names = names,
                        .arena = &t->arena,
                        .scratch = &t->scratch,
                        .threads = 1};
    for (uint32_t i = 0; i <= t->ranks; i++) names[i] = ft_trace_host_name(t->trace, i);
    study->explanation = ft_explain(&study->found, &study->setting, &t->worker);
    assert_true(study->explanation.fits.count > 0);
    return study;
}

ft_study *answer(ft_study *study) {
    ft_run_stages(study);
    ft_compare_steps(study, 0, NAN);
    return study;
}
