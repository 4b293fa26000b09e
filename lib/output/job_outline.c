#include "output/job_outline.h"

#include "output/analysis.h"
#include "output/job_summary.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    ft_job_outline *outline;
    const ft_job *job;
    unsigned parts;
} update;

static ft_estimate without_reason(ft_estimate e) { return (ft_estimate){e.value, e.low, e.high, NULL}; }

static void copy_brief(char *text, size_t size, const ft_summary_topic *topic) {
    const ft_phrase *brief = &topic->statements.at[0].brief;
    snprintf(text, size, "%s%s%s", brief->before, brief->value, brief->after);
}

static ft_status update_numbers_and_words(void *context, ft_arena *arena, ft_error *err) {
    (void)err;
    const update *u = context;
    ft_job_outline *o = u->outline;
    const ft_job_summary summary = ft_summarize_job(u->job, false, arena);
    if (u->parts & FT_OUTLINE_TITLE) {
        const char *title = summary.title;
        FT_EACH (s, summary.topics[FT_TOPIC_PARALLELISM].statements)
            title = ft_arena_print(arena, "%s, %s%s%s", title, s->line.before, s->line.value, s->line.after);
        snprintf(o->title, sizeof o->title, "%s", title);
    }
    if (u->parts & FT_OUTLINE_CADENCE) {
        o->period_s = without_reason(u->job->period_s);
        copy_brief(o->cadence, sizeof o->cadence, &summary.topics[FT_TOPIC_STEPS]);
    }
    if (u->parts & FT_OUTLINE_MODEL) {
        o->parameters = without_reason(u->job->model->parameters);
        o->gradient_bytes = without_reason(u->job->model->gradient_bytes);
        copy_brief(o->model, sizeof o->model, &summary.topics[FT_TOPIC_MODEL_SIZE]);
    }
    return FT_OK;
}

static unsigned part_of_field(const char *key) {
    return strcmp(key, "cadence") == 0 ? FT_OUTLINE_CADENCE
           : strcmp(key, "model") == 0 ? FT_OUTLINE_MODEL
                                       : FT_OUTLINE_TITLE;
}

ft_status ft_job_outline_update(ft_job_outline *outline, const ft_job *job, unsigned parts, ft_error *err) {
    json_t *fresh = ft_job_outline_json(job), *value;
    const char *key;
    bool failed = !fresh;
    json_object_foreach(outline->json, key, value) {
        if (!(parts & part_of_field(key))) failed |= json_object_set(fresh, key, value) != 0;
    }
    json_decref(outline->json);
    outline->json = fresh;
    if (failed) return ft_out_of_memory(err);
    return ft_with_scratch(update_numbers_and_words, &(update){outline, job, parts}, err);
}
