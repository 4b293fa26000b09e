/* Results as pictures: one self-contained HTML page, or a trace for Perfetto. docs/report.md describes both.
 *
 * A page makes no network request, and its size is bounded whatever the size of the job. `options` may be NULL. */
#ifndef FABTAP_PAGE_H
#define FABTAP_PAGE_H

#include <fabtap/audit.h>
#include <fabtap/gradients.h>
#include <fabtap/leakage.h>
#include <fabtap/score.h>

FT_BEGIN_DECLS

typedef struct {
    size_t size;
    const char *title;              /* what was read, such as the name of a file */
    const ft_input *input;          /* its damage and notes go on the page; may be NULL */
    const ft_input *defended_input; /* likewise, for the second capture of ft_score_deployed() */
    uint32_t job;                   /* of an analysis, counted from 1; 0 for all */
    uint32_t explain;               /* 1 adds the hypotheses that an analysis weighed */
    /* For a score of several deployments, the input of each in their order, in place of `defended_input`. */
    const ft_input *const *defended_inputs;
    size_t defended_count;
} ft_page_options;

/* The other arguments are those that the result was made from. The transfers are read again, so an analysis must come
 * from ft_analyze(), and not from ft_analyze_input(). */
FT_API ft_status ft_analysis_write_page(const ft_analysis *analysis, const ft_trace *trace,
                                        const ft_page_options *options, const ft_sink *sink, ft_error *err);
FT_API ft_status ft_audit_write_page(const ft_audit *audit, const ft_analysis *analysis, const ft_trace *trace,
                                     const ft_page_options *options, const ft_sink *sink, ft_error *err);
/* `after` is NULL unless the defense was deployed; of several, it is the first, and `defended_inputs` has all. Each
 * simulated defense is replayed once more, and the leading ones are scored with two more windows, which can take as
 * long as the score did. */
FT_API ft_status ft_score_write_page(const ft_score *score, const ft_trace *trace, const ft_trace *after,
                                     const ft_page_options *options, const ft_sink *sink, ft_error *err);
/* The first capture of the manifest is read again, to be drawn under each defense. */
FT_API ft_status ft_leakage_write_page(const ft_leakage *leakage, const ft_leakage_options *made_with,
                                       const ft_page_options *options, const ft_sink *sink, ft_error *err);

FT_API ft_status ft_gradients_write_page(const ft_gradients *gradients, const ft_page_options *options,
                                         const ft_sink *sink, ft_error *err);

/* Chrome trace JSON, on the clock of PyTorch's profiler. Of the options it reads `job`. */
FT_API ft_status ft_analysis_write_perfetto(const ft_analysis *analysis, const ft_trace *trace,
                                            const ft_page_options *options, const ft_sink *sink, ft_error *err);

FT_END_DECLS
#endif
