/* The page of `analyze`. */
#include "output/page/page.h"

typedef struct {
    const ft_analysis *analysis;
    const ft_trace *trace;
} subject;

static ft_status fill(ft_page *page, const void *context, ft_error *err) {
    const subject *s = context;
    return ft_page_add_jobs(page, s->analysis, s->trace, err);
}

ft_status ft_analysis_write_page(const ft_analysis *analysis, const ft_trace *trace, const ft_page_options *options,
                                 const ft_sink *sink, ft_error *err) {
    return ft_page_write("analyze", fill, &(subject){analysis, trace}, options, sink, err);
}
