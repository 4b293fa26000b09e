/* An open world: the observer looks for some values of the secret among others that it has never seen. */
#include "leakage/study.h"

#include "leakage/attacker.h"

#include <stdlib.h>
#include <string.h>

enum { MIN_UNMONITORED = 3 /* two folds are held out at a time, and one more must be left to train on */ };

ft_status ft_list_monitored(ft_leakage *study, ft_error *err) {
    const ft_leakage_options *o = &study->options;
    FT_PUSH(&study->arena, study->values, "(unmonitored)");
    for (size_t i = 0; i < o->monitored_count; i++) {
        if (ft_monitored_value(study, o->monitored[i]) != FT_UNMONITORED) continue;
        if (study->values.count == FT_MAX_SECRET_VALUES)
            return ft_fail(err, FT_ERR_ARGUMENT, "at most %d values can be monitored", FT_MAX_SECRET_VALUES - 1);
        FT_PUSH(&study->arena, study->values, ft_arena_print(&study->arena, "%s", o->monitored[i]));
    }
    return FT_OK;
}

uint8_t ft_monitored_value(const ft_leakage *study, const char *text) {
    for (size_t v = FT_UNMONITORED + 1; v < study->values.count; v++)
        if (strcmp(study->values.at[v], text) == 0) return (uint8_t)v;
    return FT_UNMONITORED;
}

static ft_status check_monitored(const ft_leakage *study, ft_error *err) {
    const ft_run_labels *l = &study->labels;
    for (size_t v = FT_UNMONITORED + 1; v < l->values; v++)
        if (!memchr(l->secret, (int)v, l->runs - l->test_runs))
            return ft_fail(err, FT_ERR_FORMAT, "no run in %.200s has %.60s '%.100s', which is to be monitored",
                           study->sheets[0].name, study->secret.name, study->values.at[v]);
    return FT_OK;
}

typedef struct {
    const char *text;
    uint32_t run;
} unmonitored_run;

static int by_text_and_run(const void *left, const void *right) {
    const unmonitored_run *a = left, *b = right;
    const int order = strcmp(a->text, b->text);
    return order ? order : (a->run > b->run) - (a->run < b->run);
}

ft_status ft_number_unmonitored(ft_leakage *study, ft_error *err) {
    FT_TRY(check_monitored(study, err));
    const ft_run_labels *l = &study->labels;
    const size_t trained = l->runs - l->test_runs;
    FT_LIST(unmonitored_run) sorted = {0};
    for (uint32_t run = 0; run < l->runs; run++)
        if (l->secret[run] == FT_UNMONITORED)
            FT_PUSH(&study->arena, sorted, (unmonitored_run){study->run_secrets.at[run], run});
    if (sorted.count) qsort(sorted.at, sorted.count, sizeof *sorted.at, by_text_and_run);

    uint32_t *numbers = FT_NEW(&study->arena, uint32_t, l->runs), count = 0;
    const unmonitored_run *first = NULL;
    FT_EACH (s, sorted) {
        if (!first || strcmp(first->text, s->text) != 0) first = s;
        count += s == first && s->run < trained;
        if (s->run < trained) numbers[s->run] = count;
        if (s->run >= trained && first->run < trained)
            return ft_fail(err, FT_ERR_FORMAT,
                           "both tables have the unmonitored %.60s '%.100s'; an open world is tested on values that "
                           "the attackers have not seen",
                           study->secret.name, s->text);
    }
    if (count < MIN_UNMONITORED)
        return ft_fail(err, FT_ERR_FORMAT,
                       "%.200s has %u unmonitored value%s of %.60s; holding them out takes at least %d",
                       study->sheets[0].name, count, count == 1 ? "" : "s", study->secret.name, MIN_UNMONITORED);
    study->unmonitored_ids = numbers;
    return FT_OK;
}
