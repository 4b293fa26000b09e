/* A job in words. The text report, the page, Perfetto and `watch` all render this summary and word nothing about a job
 * themselves. To say something new, add a topic here, and a row and a function in job_summary.c.
 *
 * The strings may hold names from the input, so a renderer must escape them. */
#ifndef FT_OUTPUT_JOB_SUMMARY_H
#define FT_OUTPUT_JOB_SUMMARY_H

#include "base/arena.h"

#include <fabtap/analysis.h>

/* In the order of a report. */
typedef enum {
    FT_TOPIC_WORKLOAD,
    FT_TOPIC_STEPS,
    FT_TOPIC_PACE,
    FT_TOPIC_PARALLELISM,
    FT_TOPIC_GROUPS,
    FT_TOPIC_COLLECTIVES,
    FT_TOPIC_MODEL_SIZE,
    FT_TOPIC_REDUCED,
    FT_TOPIC_FAMILY,
    FT_TOPIC_NEAREST_MODELS,
    FT_TOPIC_ACTIVATIONS,
    FT_TOPIC_RIVALS,
    FT_TOPIC_UNEXPLAINED,
    FT_TOPIC_PHASES,
    FT_TOPIC_CHECKPOINTS,
    FT_TOPIC_STRAGGLERS,
    FT_TOPIC_HYPOTHESES,
    FT_TOPIC_COUNT
} ft_topic;

typedef enum {
    FT_LAYOUT_CARD,   /* a main finding, which has a card at the top of the page */
    FT_LAYOUT_REMARK, /* background, which the page puts at its end */
    FT_LAYOUT_ROWS    /* a listing that is never wrapped, and that the page draws as a figure instead */
} ft_topic_layout;

/* Three parts that read as one. A renderer may stress `value`. */
typedef struct {
    const char *before, *value, *after;
} ft_phrase;

typedef struct {
    ft_phrase line;  /* follows the topic's label: "40 of 499 ms (470 ms to 530 ms)" */
    ft_phrase brief; /* needs no label: "a step every 499 ms". Only the chief statements have one; else it is zeroed. */
    bool unknown;    /* the line gives the reason why there is no value */
    const double *sparkline; /* FT_PROFILE_BINS values, or NULL */
    ft_support support;      /* its evidence is NULL if there is none */
    FT_LIST(const char *) notes;
} ft_statement;

typedef struct {
    const char *label;
    ft_topic_layout layout;
    FT_LIST(ft_statement) statements; /* none if there is nothing to say */
} ft_summary_topic;

typedef struct {
    const char *title; /* "training on 4 hosts" */
    ft_summary_topic topics[FT_TOPIC_COUNT];
} ft_job_summary;

/* `explain` adds the hypotheses that were weighed. The summary needs both the arena and the job's analysis. */
ft_job_summary ft_summarize_job(const ft_job *job, bool explain, ft_arena *arena);

/* "sure", "likely" or "unsure". */
const char *ft_confidence_word(double confidence);

/* A clause that says why an analysis of this trace has no job. */
const char *ft_why_no_job(const ft_trace *trace);

#endif
