/* Sequence tracking against a plain model that remembers every position. */
#include "support/test.h"

#include "base/random.h"
#include "input/flow/sequence.h"

#include <string.h>

enum { POSITIONS = 4000, PACKETS = 600, SEEDS = 500 };

static uint64_t add(ft_sequence *s, const ft_packet *p, ft_tally *tally) {
    ft_advance advance;
    assert_true(ft_sequence_add(s, p, 0, tally, &advance));
    return advance.new_bytes;
}

TEST(tcp_payload_is_the_span_whatever_is_lost_repeated_or_reordered) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        ft_random random = {seed};
        ft_sequence s = {0};
        ft_tally tally = {0};
        bool seen[POSITIONS + 64] = {0};
        uint64_t total = 0, highest = 0;
        for (uint64_t i = 0; i < PACKETS; i++) {
            const uint64_t near = i * POSITIONS / PACKETS, back = ft_random_below(&random, near < 300 ? near + 1 : 300);
            const uint32_t first = (uint32_t)(near - (i % 3 ? 0 : back)),
                           size = 1 + (uint32_t)ft_random_below(&random, 12);
            const ft_packet p = {.key.protocol = FT_PROTOCOL_TCP, .sequence = first - 2000, .payload_bytes = size};
            assert_int_equal(ft_sequence_has_seen(&s, &p), memchr(seen + first, 0, size) == NULL);
            total += add(&s, &p, &tally);
            memset(seen + first, 1, size);
            if (first + size > highest) highest = first + size;
            assert_int_equal(total, highest);
        }
        ft_sequence_close(&s, &tally.losses);
        uint64_t unseen = 0;
        for (size_t i = 0; i < highest; i++) unseen += !seen[i];
        assert_int_equal(tally.losses.missed.bytes, unseen);
    }
}

TEST(rdma_payload_is_exact_once_every_packet_has_come) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        ft_random random = {seed};
        ft_packet packets[PACKETS];
        uint64_t sent = 0, total = 0;
        for (uint32_t i = 0; i < PACKETS; i++) {
            packets[i] = (ft_packet){.key.protocol = FT_PROTOCOL_ROCE2,
                                     .sequence = (i - 300) & 0xFFFFFF,
                                     .payload_bytes = (uint32_t)ft_random_below(&random, 4096),
                                     .is = FT_IS_FIRST | FT_IS_LAST};
            sent += packets[i].payload_bytes;
        }
        ft_sequence s = {0};
        ft_tally tally = {0};
        for (uint64_t i = 0; i < PACKETS - 40; i++)
            total += add(&s, &packets[i + ft_random_below(&random, 40)], &tally);
        for (uint64_t i = 0; i < PACKETS; i++) total += add(&s, &packets[i], &tally);
        ft_sequence_close(&s, &tally.losses);
        assert_int_equal(total - s.owed_bytes, sent);
        assert_int_equal(tally.losses.missed.packets, 0);
    }
}

TEST(holes_past_the_limit_are_given_up_and_still_counted) {
    ft_sequence s = {0};
    ft_tally tally = {0};
    const uint32_t holes = 5 * FT_MAX_HOLES;
    for (uint32_t i = 0; i <= holes; i++)
        add(&s, &(ft_packet){.key.protocol = FT_PROTOCOL_TCP, .sequence = 20 * i, .payload_bytes = 10}, &tally);
    assert_true(s.holes->capacity <= 2 * FT_MAX_HOLES);
    ft_sequence_close(&s, &tally.losses);
    assert_int_equal(tally.losses.missed.packets, holes);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(tcp_payload_is_the_span_whatever_is_lost_repeated_or_reordered),
                                       cmocka_unit_test(rdma_payload_is_exact_once_every_packet_has_come),
                                       cmocka_unit_test(holes_past_the_limit_are_given_up_and_still_counted)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
