/* The parts of `gradients` that a capture cannot single out: reassembly, element types, sketches and sorting. */
#include "support/test.h"

#include "audit/gradients/blocks.h"
#include "audit/gradients/reassembly.h"
#include "base/random.h"
#include "base/stats.h"

enum { STREAM_BYTES = 20000, ELEMENTS = 1 << 16 };

typedef struct {
    uint8_t bytes[STREAM_BYTES];
    size_t count, skipped;
} received;

static void receive(void *context, const ft_payload_piece *piece, uint32_t skipped) {
    received *r = context;
    r->skipped += skipped;
    memcpy(r->bytes + r->count + skipped, piece->captured.at, piece->captured.left);
    r->count += skipped + piece->bytes;
}

static void offer(ft_reassembly *r, const uint8_t *stream, size_t at, size_t size, int64_t time_ns,
                  const ft_piece_sink *sink) {
    const ft_payload_piece piece = {
        (uint32_t)at - 7000, (uint32_t)size, (uint32_t)size, {stream + at, size}, .time_ns = time_ns};
    assert_true(ft_reassembly_add(r, piece, sink));
}

TEST(overlapping_pieces_in_any_order_give_the_stream) {
    static uint8_t stream[STREAM_BYTES];
    for (uint64_t seed = 0; seed < 20; seed++) {
        ft_random random = {seed};
        for (size_t i = 0; i < STREAM_BYTES; i++) stream[i] = (uint8_t)ft_random_bits(&random);
        received got = {.count = 0};
        size_t waiting = 0;
        const ft_piece_sink sink = {receive, &got, &waiting};
        ft_reassembly r = {0};
        offer(&r, stream, 0, 500, 0, &sink);
        while (got.count < STREAM_BYTES) {
            const size_t at = ft_random_below(&random, STREAM_BYTES);
            offer(&r, stream, at, ft_min(1 + ft_random_below(&random, 900), STREAM_BYTES - at), 0, &sink);
        }
        assert_memory_equal(got.bytes, stream, STREAM_BYTES);
        assert_int_equal(got.skipped + waiting, 0);
    }
}

TEST(a_hole_is_given_up_once_it_is_acknowledged_and_no_tap_can_lag) {
    static const uint8_t stream[STREAM_BYTES];
    received got = {.count = 0};
    size_t waiting = 0;
    const ft_piece_sink sink = {receive, &got, &waiting};
    ft_reassembly r = {0};
    offer(&r, stream, 0, 100, 0, &sink);
    offer(&r, stream, 300, 100, 0, &sink);
    ft_reassembly_acknowledge(&r, 400U - 7000, 1000, &sink);
    ft_reassembly_acknowledge(&r, 100U - 7000, 900000000, &sink);
    assert_int_equal(got.count, 100);
    ft_reassembly_acknowledge(&r, 400U - 7000, 900000000, &sink);
    assert_int_equal(got.count, 400);
    assert_int_equal(got.skipped, 200);
}

static double value_of_fp16(unsigned half) {
    const int exponent = (int)(half >> 10 & 31);
    return ldexp((half & 1023) + (exponent ? 1024 : 0), (exponent ? exponent : 1) - 25) * (half >> 15 ? -1 : 1);
}

TEST(every_fp16_is_widened_exactly) {
    ft_nonfinite nonfinite = {0};
    for (unsigned first = 0; first < 1 << 16; first += FT_RUN) {
        uint16_t halves[FT_RUN];
        float out[FT_RUN];
        for (unsigned i = 0; i < FT_RUN; i++) halves[i] = (uint16_t)(first + i);
        ft_widen(FT_DTYPE_FP16, (const uint8_t *)halves, FT_RUN, out, &nonfinite);
        for (unsigned i = 0; i < FT_RUN; i++)
            assert_true(out[i] == ((first >> 10 & 31) == 31 ? 0 : value_of_fp16(first + i)));
    }
    assert_int_equal(nonfinite.infinities, 2);
    assert_int_equal(nonfinite.nans, 2046);
}

static size_t encode(ft_dtype type, float value, uint8_t *at) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    const int exponent = (int)fmax(-14, ilogbf(value));
    if (type == FT_DTYPE_FP16)
        bits =
            (bits >> 16 & 0x8000) | (((uint32_t)(exponent + 14) << 10) + (uint32_t)ldexp(fabsf(value), 10 - exponent));
    if (type == FT_DTYPE_BF16) bits >>= 16;
    memcpy(at, &bits, ft_element_bytes(type));
    return ft_element_bytes(type);
}

TEST(the_true_type_is_never_ruled_out_and_is_mostly_the_only_one_left) {
    static uint8_t bytes[4 * 4096];
    ft_random random = {1};
    size_t trials = 0, settled = 0;
    for (ft_dtype type = FT_DTYPE_FP32; type <= FT_DTYPE_FP16; type++) {
        for (int trial = 0; trial < 300; trial++, trials++) {
            const double scale = ldexp(1, -(trial % 21)), spread = trial % 3, zeros = trial % 5 / 5.0;
            size_t size = 0;
            for (int i = 0; i < 4096; i++) {
                const double value = scale * ft_random_normal(&random) * exp(spread * ft_random_normal(&random));
                size += encode(type, ft_random_uniform(&random) < zeros ? 0 : (float)value, bytes + size);
            }
            ft_bit_counts counts = {0};
            ft_count_bits(&counts, bytes, size);
            assert_true(ft_possible_dtypes(&counts) >> type & 1);
            settled += ft_sole_dtype(ft_possible_dtypes(&counts)) == type;
        }
    }
    assert_true(settled > trials * 9 / 10);
}

static double energy_of(const float *values, size_t count) {
    double energy = 0;
    for (size_t i = 0; i < count; i++) energy += (double)values[i] * values[i];
    return energy;
}

/* The values have heavy columns, as a weight matrix has, on which a sample or a plain fold would do badly. */
static ft_status check_sketches(void *context, ft_arena *arena, ft_error *err) {
    enum { SEEDS = 300 };
    float *values = FT_NEW(arena, float, ELEMENTS);
    ft_random random = {2};
    for (size_t i = 0; i < ELEMENTS; i++) values[i] = (float)ft_random_normal(&random) * (i % 512 ? 1.0F : 100.0F);
    double squared_error = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        ft_block_store *store = context;
        FT_TRY(ft_block_store_open(store, 40000, seed, arena, err));
        ft_tensor_block *b =
            ft_block_add(store, (uint8_t *)values, sizeof(float) * ELEMENTS, &(ft_dtype_votes){0}, FT_DTYPE_UNKNOWN);
        const ft_block_view view = {FT_DTYPE_FP32, ELEMENTS, 2048, 512};
        float direct[2][2048 + FT_RUN] = {0}, folded[2][2048 + FT_RUN] = {0};
        ft_block_read(store, b, &view, direct[0], direct[1]);
        ft_block_store_fit(store);
        assert_true(store->held_bytes <= 40000 && b->width == 4096);
        ft_block_read(store, b, &view, folded[0], folded[1]);
        for (size_t i = 0; i < 2048; i++)
            assert_true(fabsf(direct[0][i] - folded[0][i]) < 1e-3 && direct[1][i] == folded[1][i]);
        squared_error += pow(energy_of(folded[0], 2048) / energy_of(values, ELEMENTS) - 1, 2) / SEEDS;
        ft_block_release(store, b);
        assert_int_equal(store->held_bytes, 0);
    }
    assert_true(squared_error < 1.3 * 2 / 2048);
    return FT_OK;
}

TEST(a_sketch_narrows_to_fit_and_keeps_its_error) {
    static ft_block_store store;
    assert_ok(ft_with_scratch(check_sketches, &store, NULL));
}

TEST(columns_of_any_height_are_sorted) {
    static float rows[70][FT_TILE];
    ft_random random = {3};
    for (size_t count = 2; count <= 70; count++) {
        for (size_t i = 0; i < count * FT_TILE; i++)
            rows[i / FT_TILE][i % FT_TILE] = (float)ft_random_below(&random, 50);
        const double before = energy_of((const float *)rows, count * FT_TILE);
        ft_sort_columns(rows, count);
        for (size_t i = FT_TILE; i < count * FT_TILE; i++)
            assert_true(rows[i / FT_TILE - 1][i % FT_TILE] <= rows[i / FT_TILE][i % FT_TILE]);
        assert_true(energy_of((const float *)rows, count * FT_TILE) == before);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlapping_pieces_in_any_order_give_the_stream),
        cmocka_unit_test(a_hole_is_given_up_once_it_is_acknowledged_and_no_tap_can_lag),
        cmocka_unit_test(every_fp16_is_widened_exactly),
        cmocka_unit_test(the_true_type_is_never_ruled_out_and_is_mostly_the_only_one_left),
        cmocka_unit_test(a_sketch_narrows_to_fit_and_keeps_its_error),
        cmocka_unit_test(columns_of_any_height_are_sorted)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
