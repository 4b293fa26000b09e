/* The quick ways to find pauses, against plain ones, on random traffic. */
#include "support/test.h"

#include "analysis/links/fabric.h"
#include "analysis/steps/pauses.h"
#include "base/random.h"

#include <stdio.h>

/* Times and sizes lie on a coarse grid, so that there are ties of every kind. */
static ft_trace *random_trace(ft_random *random, uint64_t most) {
    ft_trace *trace = ft_trace_new();
    const uint32_t hosts = 2 + (uint32_t)ft_random_below(random, 5);
    for (uint32_t i = 0, host; i < hosts; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "h%u", i);
        assert_ok(ft_trace_host(trace, name, &host, NULL));
    }
    for (uint64_t i = 0, count = 1 + ft_random_below(random, most); i < count; i++) {
        const uint32_t src = (uint32_t)ft_random_below(random, hosts);
        ft_transfer t = {.start_ns = 1000000 * (int64_t)ft_random_below(random, 5 * most / 2),
                         .payload_bytes = 10000 * (1 + ft_random_below(random, 3)),
                         .src = src,
                         .dst = (uint32_t)ft_random_below(random, hosts - 1)};
        t.dst += t.dst >= src;
        t.end_ns = t.start_ns + 1000000 * (int64_t)ft_random_below(random, 4);
        assert_ok(ft_trace_add(trace, &t, NULL));
    }
    assert_ok(ft_trace_finish(trace, NULL));
    return trace;
}

static void check_search(ft_link_transfers transfers, ft_random *random) {
    const double at_s = (double)ft_random_below(random, 1100) / 1000 - 0.05;
    size_t first = 0;
    while (first < transfers.count && transfers.at[first].start_s < at_s) first++;
    assert_int_equal(ft_transfers_find(transfers, at_s), first);
    for (size_t near = 0; near <= transfers.count; near++)
        assert_int_equal(ft_transfers_seek(transfers, near, at_s), first);
}

static void check_places(const ft_pauses *pauses, ft_events events) {
    const ft_pause *pause = pauses->all.at;
    double position = 0, busy_until_s = events.at[0].transfer.start_s;
    double shortest_s = INFINITY; /* briefer gaps were left out */
    FT_EACH (index, pauses->longest) shortest_s = fmin(shortest_s, ft_pause_wait(&pauses->all.at[*index]));
    FT_EACH (event, events) {
        if (event->transfer.start_s - busy_until_s >= shortest_s) {
            pause++;
            assert_true(pause->start_s == busy_until_s && pause->end_s == event->transfer.start_s);
            assert_true(pause->position == position);
        }
        position += event->transfer.bytes;
        busy_until_s = fmax(busy_until_s, event->transfer.end_s);
    }
    assert_true(pause[1].edge && pause[1].position == position && pause[1].start_s == busy_until_s);
    for (size_t i = 1; i < pauses->longest.count; i++)
        assert_true(pauses->waits_s[pauses->longest.at[i]] <= 1.00001 * pauses->waits_s[pauses->longest.at[i - 1]]);
}

static bool classes_agree(const ft_pause *from, const ft_pause *to, const ft_byte_period *period) {
    double total = 0;
    for (size_t link_class = 0; link_class < FT_LINK_CLASSES; link_class++) {
        const double expected = period->classes.bytes[link_class],
                     off = fabs(to->classes.bytes[link_class] - from->classes.bytes[link_class] - expected);
        if (expected > 4096 && off > 16 * period->slack / period->bytes * expected + 4096 + 0.1 * period->slack)
            return false;
        total += off;
    }
    return total <= 2 * period->slack;
}

/* Returns whether there was a pause to find. */
static bool check_recurrence(const ft_pauses *pauses, ft_random *random) {
    const ft_pause *all = pauses->all.at, *best = NULL;
    const size_t count = pauses->all.count, first = ft_random_below(random, count - 1);
    const ft_pause *model = &all[1 + ft_random_below(random, count - 1)];
    const ft_byte_period period = {model->position, 0.3 * ft_random_uniform(random) * model->position, model->classes,
                                   ft_random_below(random, 2)};
    const double target = all[first].position + period.bytes;
    for (size_t i = first + 1; i < count; i++) {
        if (fabs(all[i].position - target) > period.slack) continue;
        if (period.has_classes && !classes_agree(&all[first], &all[i], &period)) continue;
        if (!best || all[i].edge || pauses->waits_s[i] > pauses->waits_s[best - all]) best = &all[i];
    }
    assert_ptr_equal(ft_pause_after(pauses, &all[first], &period, 1), best);
    return best != NULL;
}

TEST(pauses_are_where_a_plain_walk_finds_them) {
    size_t found = 0;
    for (uint64_t seed = 0; seed < 300; seed++) {
        ft_random random = {seed};
        ft_arena arena = {0}, scratch = {0};
        ft_trace *trace = random_trace(&random, seed % 50 ? 400 : 60000);
        const ft_fabric fabric = ft_fabric_of(trace, NULL, &(ft_worker){&arena, &scratch, 1});
        ft_view view = {0};
        FT_EACH (link, fabric.links) {
            FT_PUSH(&arena, view, link);
            check_search(link->data, &random);
        }
        const ft_events events = ft_view_events(view, -INFINITY, INFINITY, &arena);
        assert_int_equal(events.count, ft_trace_count(trace));
        const ft_pauses pauses = ft_pauses_of(view, -INFINITY, seed % 3 ? 0 : 0.0025, &arena);
        check_places(&pauses, events);
        for (int i = 0; i < 200; i++) found += check_recurrence(&pauses, &random);
        ft_arena_release(&arena, NULL);
        ft_trace_free(trace);
    }
    assert_true(found > 10000);
}

static void check_sums(const ft_link *link, ft_random *random) {
    const size_t count = link->data.count;
    double bytes = ft_bytes_before(link, 0);
    for (size_t i = 0; i < count; i++) assert_true(ft_bytes_before(link, i + 1) == (bytes += link->data.at[i].bytes));
    assert_true(bytes - ft_bytes_before(link, 0) == link->bytes);
    for (int turn = 0; turn < 50; turn++) {
        const size_t first = ft_random_below(random, count + 1),
                     last = first + ft_random_below(random, count + 1 - first);
        const double sought = ft_bytes_before(link, ft_random_below(random, count + 1)) + turn % 3 - 1;
        size_t index = first;
        while (index < last && ft_bytes_before(link, index) < sought) index++;
        assert_int_equal(ft_index_at_bytes(link, first, last, sought), index);
    }
}

TEST(the_running_sums_hold_in_a_link_and_in_its_parts) {
    size_t unaligned = 0;
    for (uint64_t seed = 0; seed < 100; seed++) {
        ft_random random = {seed};
        ft_arena arena = {0}, scratch = {0};
        ft_trace *trace = random_trace(&random, 400);
        const ft_fabric whole = ft_fabric_of(trace, NULL, &(ft_worker){&arena, &scratch, 1});
        for (const ft_fabric *f = &whole; f->links.count && f->links.at[0].data.count > 3;) {
            FT_EACH (link, f->links) check_sums(link, &random), unaligned += link->unsummed > 0;
            const ft_link_transfers data = f->links.at[0].data;
            f = ft_fabric_part(f, f->hosts, f->host_count, data.at[data.count / 3].start_s + 1e-9, INFINITY, &arena);
        }
        ft_arena_release(&arena, NULL);
        ft_trace_free(trace);
    }
    assert_true(unaligned > 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(pauses_are_where_a_plain_walk_finds_them),
                                       cmocka_unit_test(the_running_sums_hold_in_a_link_and_in_its_parts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
