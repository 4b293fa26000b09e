/* Building JSON without a check at every step: NULL, which Jansson gives when memory runs out, is passed along.
 *
 * Each of these takes over `value`, and on failure releases both arguments and gives NULL. */
#ifndef FT_BASE_JSON_H
#define FT_BASE_JSON_H

#include <jansson.h>
#include <math.h>

/* JSON has no NAN, which stands for unknown. */
static inline json_t *ft_json_real(double value) { return isfinite(value) ? json_real(value) : json_null(); }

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
