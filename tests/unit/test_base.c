#include "support/test.h"

#include "base/arena.h"
#include "base/map.h"
#include "base/units.h"
#include "base/writer.h"

#include <errno.h>
#include <string.h>

static double parsed(const char *text, ft_unit unit) {
    double value = -1;
    return ft_parse_quantity(text, unit, &value, NULL) == FT_OK ? value : -1;
}

TEST(quantities_take_units) {
    assert_near(parsed("200Mbit", FT_UNIT_BITRATE), 2e8, 0);
    assert_near(parsed("1.5 Gbit/s", FT_UNIT_BITRATE), 1.5e9, 0);
    assert_near(parsed("4KiB", FT_UNIT_BYTES), 4096, 0);
    assert_near(parsed("20ms", FT_UNIT_SECONDS), 0.02, 1e-12);
    assert_near(parsed("7B", FT_UNIT_NUMBER), 7e9, 0);
    assert_near(parsed("10%", FT_UNIT_SHARE), 0.1, 1e-12);
}

TEST(bad_quantities_are_refused) {
    const char *bad[] = {"", "ms", "-1s", "nan", "inf", "1e999", "3 parsecs", "1,5s"};
    for (size_t i = 0; i < FT_COUNT(bad); i++) assert_true(parsed(bad[i], FT_UNIT_SECONDS) < 0);
    assert_true(parsed("200", FT_UNIT_BITRATE) < 0); /* bits or bytes? */
}

TEST(numbers_are_shown_with_three_digits) {
    assert_string_equal(ft_show_bytes(999.7e3).text, "1.00 MB");
    assert_string_equal(ft_show_bytes(52).text, "52 B");
    assert_string_equal(ft_show_seconds(0.01234).text, "12.3 ms");
    assert_string_equal(ft_show_number(6.738e9).text, "6.74 B");
    assert_string_equal(ft_show_count(1234567).text, "1,234,567");
}

TEST(text_stays_text) {
    test_output out;
    ft_sink sink = test_sink(&out);
    ft_writer w = {.sink = &sink};
    ft_put_text(&w, "é\033[2J\xC2\x9B\xFF|");
    ft_put_csv(&w, "=1+\"1\"");
    ft_put_csv(&w, "plain");
    ft_put_json(&w, json_pack("[o]", ft_json_text("a\xFF")));
    assert_ok(ft_writer_finish(&w, NULL));
    assert_string_equal(out.text, "é\\x1B[2J\\xC2\\x9B\\xFF|\"'=1+\"\"1\"\"\"plain[\n  \"a\\uFFFD\"\n]\n");
    test_output_free(&out);
}

static int refuse(void *context, const void *bytes, size_t count) {
    (void)context, (void)bytes, (void)count;
    return ENOSPC;
}

TEST(a_failed_write_names_its_cause) {
    ft_error err;
    assert_int_equal(ft_write_text(&(ft_sink){refuse, NULL}, "x", &err), FT_ERR_IO);
    assert_contains(err.message, "No space left");
}

TEST(options_of_other_versions_load) {
    struct {
        size_t size, first, second;
    } newer = {sizeof newer, 1, 0};
    struct {
        size_t size, first;
    } ours;
    assert_ok(ft_load_options(&newer, &ours, sizeof ours, NULL));
    assert_int_equal(ours.first, 1);
    newer.second = 2;
    assert_int_equal(ft_load_options(&newer, &ours, sizeof ours, NULL), FT_ERR_ARGUMENT);
    newer.size = sizeof newer.size;
    assert_ok(ft_load_options(&newer, &ours, sizeof ours, NULL));
    assert_int_equal(ours.first, 0);
}

TEST(a_map_keeps_the_first_value) {
    ft_map map = {0};
    for (uint32_t i = 0; i < 1000; i++) assert_int_equal(ft_map_intern(&map, ft_pair_key(i, 0), i), i);
    for (uint32_t i = 0; i < 1000; i++) assert_int_equal(ft_map_intern(&map, ft_pair_key(i, 0), 5000), i);
    assert_int_equal(ft_map_get(&map, 1), FT_NONE);
    ft_map_clear(&map);
}

TEST(an_arena_keeps_one_list_and_gives_back_the_rest) {
    ft_arena arena = {0};
    for (size_t count = 0; count < 5000; count = 3 * count + 1) {
        const size_t *earlier = FT_COPY(&arena, &count, 1);
        const void *mark = arena.last;
        FT_LIST(size_t) list = {0};
        for (size_t i = 0; i < count; i++) FT_PUSH(&arena, list, i);
        FT_KEEP_ONLY(&arena, mark, list);
        for (size_t size = 1; size < 100000; size *= 4) memset(FT_ROOM(&arena, char, size), 0xFF, size);
        for (size_t i = 0; i < count; i++) assert_int_equal(list.at[i], i);
        assert_int_equal(*earlier, count);
    }
    ft_arena_release(&arena, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantities_take_units),
        cmocka_unit_test(bad_quantities_are_refused),
        cmocka_unit_test(numbers_are_shown_with_three_digits),
        cmocka_unit_test(text_stays_text),
        cmocka_unit_test(a_failed_write_names_its_cause),
        cmocka_unit_test(options_of_other_versions_load),
        cmocka_unit_test(a_map_keeps_the_first_value),
        cmocka_unit_test(an_arena_keeps_one_list_and_gives_back_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
