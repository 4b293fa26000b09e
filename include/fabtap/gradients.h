/* Checks each worker's gradients from a capture with payload. docs/gradients.md gives the method and its limits.
 *
 * Nothing else in the library reads tensors. A result holds statistics of whole gradients, and none of their values.
 * It owns everything that it hands out. Times are seconds after the start of the capture, steps are counted from 0, an
 * unknown number is NAN, and accessors give NULL past the end. Sentences can quote host names: see ft_write_text(). */
#ifndef FABTAP_GRADIENTS_H
#define FABTAP_GRADIENTS_H

#include <fabtap/analysis.h>
#include <fabtap/load.h>

FT_BEGIN_DECLS

typedef struct {
    size_t size;
    ft_dtype dtype;        /* fp32, bf16 or fp16; by default it is read from the bits, which must not contradict it */
    uint32_t buckets;      /* the collectives in one step; by default the traffic tells */
    uint64_t sketch_bytes; /* for the tensors in flight, whole or sketched; 128 MiB by default */
    uint64_t seed;         /* of the sketches and the samples */
} ft_gradient_options;

typedef enum { FT_LAYOUT_GLOO_RING, FT_LAYOUT_RDMA_RING, FT_LAYOUT_PARAMETER_SERVER } ft_gradient_layout;

FT_API const char *ft_gradient_layout_name(ft_gradient_layout layout);

typedef struct {
    ft_gradient_layout layout;
    const char *server; /* NULL on a ring */
    ft_dtype dtype;
    uint64_t parameters;
    size_t buckets; /* in one step */
    size_t worker_count, step_count, steps_read;
    const char *boundary_evidence; /* how the steps were told apart */
    bool is_sketched;              /* otherwise norms and distances are exact, but for rounding */
    uint64_t sampled;              /* the coordinates of a step from which the median and the trimmed mean come */
    double cosine_error;           /* of those two and of the workers' cosines, at 95%; 0 if all were sampled */
    uint64_t messages_checked;     /* that were passed on in a gather */
    const char *const *notes;
    size_t note_count;
} ft_gradient_job;

typedef struct {
    double start_s, end_s;
    const char *reason; /* why it could not be read, and what to do; or NULL */
} ft_gradient_step;

typedef enum { FT_WORKER_UNJUDGED, FT_WORKER_CONSISTENT, FT_WORKER_SUSPECT } ft_worker_verdict;

FT_API const char *ft_worker_verdict_name(ft_worker_verdict verdict);

/* Each array has one number for each step of the job. */
typedef struct {
    const char *host;
    ft_worker_verdict verdict;
    const char *evidence;
    const char *symptom; /* of a suspect: "nonfinite", "large", "small", "opposed", "divergent" or "unrelated" */
    size_t first_step, flagged_steps;
    const bool *flagged; /* the steps on which a suspect's verdict rests */

    const double *norms;       /* of the buffer that it handed to the reduction */
    const double *norm_errors; /* either way, at 95% */
    const double *cosines;     /* to the coordinate-wise median */
    const double *krum_scores;
    const double *nans, *infinities; /* counts of coordinates */
} ft_gradient_worker;

/* What an aggregation rule would have made of the gradients, against the mean of the workers that are not suspect. The
 * estimates are medians over the steps in which a suspect was flagged, or over all steps if there is none. */
typedef struct {
    const char *name;     /* "mean", "median", "trimmed-mean", "krum", "multi-krum" or "geometric-median" */
    size_t tolerates;     /* faulty workers, in a job of this size */
    ft_estimate distance; /* as a share of that mean's norm */
    ft_estimate cosine;
    const double *distances, *cosines; /* in each step */
} ft_gradient_rule;

/* Gathered data that changed after it was seen going from `from` to `at`, and before it was seen going on to `to`. */
typedef struct {
    const char *from, *at, *to;
    size_t first_step; /* SIZE_MAX if it happened outside every step */
    uint64_t altered, passed_on;
} ft_tampered_hop;

typedef struct ft_gradients ft_gradients;

/* Reads captures as ft_load() does. A capture without readable gradients does not fail the call: see
 * ft_gradients_unread(). Both options may be NULL. */
FT_API ft_status ft_gradients_read(const char *const *paths, size_t path_count, const ft_input_options *input_options,
                                   const ft_gradient_options *options, ft_gradients **gradients, ft_error *err);
FT_API void ft_gradients_free(ft_gradients *gradients);

/* For its notes and its damage. Its trace is only an outline. */
FT_API const ft_input *ft_gradients_input(const ft_gradients *gradients);

/* Jobs are in the order of their first steps, and workers in the order of their names. */
FT_API const ft_gradient_job *ft_gradients_job(const ft_gradients *gradients, size_t job);
FT_API const ft_gradient_step *ft_gradients_step(const ft_gradients *gradients, size_t job, size_t index);
FT_API const ft_gradient_worker *ft_gradients_worker(const ft_gradients *gradients, size_t job, size_t index);
FT_API const ft_gradient_rule *ft_gradients_rule(const ft_gradients *gradients, size_t job, size_t index);
FT_API const ft_tampered_hop *ft_gradients_tampering(const ft_gradients *gradients, size_t job, size_t index);

/* Sentences on traffic that may hold gradients and gave no job: why, and what to do. With no job there is at least one.
 */
FT_API const char *ft_gradients_unread(const ft_gradients *gradients, size_t index);

typedef enum { FT_GRADIENTS_TEXT, FT_GRADIENTS_JSON } ft_gradients_form;

FT_API ft_status ft_gradients_write(const ft_gradients *gradients, ft_gradients_form form, const ft_sink *sink,
                                    ft_error *err);

FT_END_DECLS
#endif
