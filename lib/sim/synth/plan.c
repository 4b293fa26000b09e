/* Reads a plan, such as "init, train 10, checkpoint, idle 2s". */
#include "sim/synth/spec.h"

#include "base/array.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_COUNT = 1000000 };

typedef enum { TAKES_NOTHING, TAKES_COUNT, TAKES_TIME } argument;

static const struct {
    const char *word;
    ft_synth_phase phase;
    argument takes;
} WORDS[] = {{"init", PHASE_INIT, TAKES_NOTHING}, {"train", PHASE_TRAIN, TAKES_COUNT},
             {"eval", PHASE_EVAL, TAKES_COUNT},   {"checkpoint", PHASE_CHECKPOINT, TAKES_NOTHING},
             {"idle", PHASE_IDLE, TAKES_TIME},    {"restart", PHASE_RESTORE, TAKES_TIME},
             {"serve", PHASE_SERVE, TAKES_COUNT}};

static ft_status append(ft_job_spec *job, ft_plan_item item, ft_error *err) {
    if (!FT_RESERVE(job->items, job->item_capacity, job->item_count + 1)) return ft_out_of_memory(err);
    job->items[job->item_count++] = item;
    if (item.phase == PHASE_TRAIN) job->train_steps += item.count;
    return FT_OK;
}

static char *trimmed(char *text) {
    while (isspace((unsigned char)*text)) text++;
    for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);) text[--length] = '\0';
    return text;
}

static ft_status read_item(ft_job_spec *job, char *text, ft_error *err) {
    const char *word = strsep(&text, " \t"), *rest = text ? trimmed(text) : "";
    size_t i = 0;
    while (i < FT_COUNT(WORDS) && strcmp(WORDS[i].word, word) != 0) i++;
    if (i == FT_COUNT(WORDS))
        return ft_fail(err, FT_ERR_ARGUMENT,
                       "plan: '%.100s' is not init, train, eval, checkpoint, idle, restart or serve", word);
    ft_plan_item item = {WORDS[i].phase, .count = 1};
    if (WORDS[i].takes == TAKES_COUNT) {
        double count;
        if (ft_parse_quantity(rest, FT_UNIT_NUMBER, &count, NULL) != FT_OK || count < 1 || count > MAX_COUNT ||
            count != floor(count))
            return ft_fail(err, FT_ERR_ARGUMENT, "plan: %s takes a count from 1 to %d, not '%.100s'", word, MAX_COUNT,
                           rest);
        item.count = (uint32_t)count;
    } else if (WORDS[i].takes == TAKES_TIME) {
        if (ft_parse_quantity(rest, FT_UNIT_SECONDS, &item.seconds, NULL) != FT_OK)
            return ft_fail(err, FT_ERR_ARGUMENT, "plan: %s takes a time such as 30s, not '%.100s'", word, rest);
    } else if (*rest) {
        return ft_fail(err, FT_ERR_ARGUMENT, "plan: %s takes nothing, not '%.100s'", word, rest);
    }
    if (item.phase == PHASE_RESTORE) FT_TRY(append(job, (ft_plan_item){PHASE_IDLE, 1, item.seconds}, err));
    return append(job, item, err);
}

ft_status ft_read_plan(ft_job_spec *job, ft_error *err) {
    if (!*job->plan) {
        if (!job->measured) FT_TRY(append(job, (ft_plan_item){PHASE_INIT, .count = 1}, err));
        return append(job, (ft_plan_item){PHASE_TRAIN, .count = job->steps}, err);
    }
    if (json_object_get(job->given, "steps"))
        return ft_fail(err, FT_ERR_ARGUMENT, "give either steps or a plan, not both");
    char *copy = strdup(job->plan), *rest = copy;
    ft_status status = copy ? FT_OK : ft_out_of_memory(err);
    while (status == FT_OK && rest) status = read_item(job, trimmed(strsep(&rest, ",")), err);
    free(copy);
    return status;
}
