/* Building JSON without a check at every step: NULL, which Jansson gives when memory runs out, is passed along.
 *
 * Each of these takes over `value`, and on failure releases both arguments and gives NULL. */
#ifndef FT_BASE_JSON_H
#define FT_BASE_JSON_H

#include <jansson.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

/* Jansson's integers are signed. */
static inline json_t *ft_json_count(uint64_t count) {
    return json_integer(count < INT64_MAX ? (json_int_t)count : INT64_MAX);
}

static inline json_t *ft_json_count_if(bool known, uint64_t count) {
    return known ? ft_json_count(count) : json_null();
}

/* JSON has no NAN, which stands for unknown. */
static inline json_t *ft_json_real(double value) { return isfinite(value) ? json_real(value) : json_null(); }

/* To nine decimals, which for seconds is a nanosecond. */
static inline json_t *ft_json_rounded(double value) { return ft_json_real(round(value * 1e9) / 1e9); }

/* An integer, where one can hold it. */
static inline json_t *ft_json_whole(double value) {
    return fabs(value) < 9e18 ? json_integer(llround(value)) : ft_json_real(value);
}

static inline json_t *ft_json_append(json_t *array, json_t *value) {
    if (json_array_append_new(array, value) == 0) return array;
    json_decref(array);
    return NULL;
}

static inline json_t *ft_json_with(json_t *object, const char *key, json_t *value) {
    if (json_object_set_new(object, key, value) == 0) return object;
    json_decref(object);
    return NULL;
}

#endif
