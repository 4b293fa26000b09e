#include "support/test.h"

#include "input/flow/dpi.h"

#include <fabtap/load.h>

#include <stdlib.h>

static ft_dpi_licence declared(const char *word) {
    assert_int_equal(word ? setenv("FABTAP_NDPI_LICENSE", word, 1) : unsetenv("FABTAP_NDPI_LICENSE"), 0);
    ft_dpi_licence licence;
    assert_ok(ft_dpi_declared_licence(&licence, NULL));
    return licence;
}

TEST(nothing_is_claimed_until_the_user_declares_it) {
    assert_int_equal(declared(NULL), FT_DPI_LGPL);
    assert_int_equal(declared(""), FT_DPI_LGPL);
    assert_int_equal(declared("lgpl"), FT_DPI_LGPL);
    assert_int_equal(declared("not-for-profit"), FT_DPI_NOT_FOR_PROFIT);
    assert_int_equal(declared("commercial"), FT_DPI_COMMERCIAL);
}

TEST(an_unknown_licence_is_refused_where_flows_are_labelled) {
    assert_int_equal(setenv("FABTAP_NDPI_LICENSE", "academic", 1), 0);
    const char *path = SOURCE_DIR "/datasets/real/no-training.pcap.zst";
    const ft_input_options options = {.size = sizeof options, .label_flows = true};
    ft_input *input;
    ft_error err;
    assert_int_equal(ft_load(&path, 1, &options, &input, &err), FT_ERR_ARGUMENT);
    assert_contains(err.message, "FABTAP_NDPI_LICENSE is 'academic'");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(nothing_is_claimed_until_the_user_declares_it),
                                       cmocka_unit_test(an_unknown_licence_is_refused_where_flows_are_labelled)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
