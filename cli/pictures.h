/* --html and --perfetto. Without them, these do nothing. */
#ifndef CLI_PICTURES_H
#define CLI_PICTURES_H

#include "cli.h"

#include <fabtap/page.h>

/* targets.c. Whether the input, or a file under it, is the file at `path`. A report in a directory of captures does not
 * count as an input. */
bool cli_input_holds(const char *input, const char *path);

static inline bool cli_draws(const cli_args *args) {
    return args->option[OPT_HTML].given || args->option[OPT_PERFETTO].given;
}

/* pictures.c */
ft_status cli_draw_analysis(const cli_args *args, const ft_input *input, const ft_analysis *analysis, ft_error *err);
ft_status cli_draw_audit(const cli_args *args, const ft_input *input, const ft_analysis *analysis,
                         const ft_audit *audit, ft_error *err);
ft_status cli_draw_gradients(const cli_args *args, const ft_gradients *gradients, ft_error *err);
ft_status cli_draw_score(const cli_args *args, const ft_input *before, const ft_input *const *after, size_t after_count,
                         const ft_score *score, ft_error *err);
ft_status cli_draw_leakage(const cli_args *args, const ft_leakage *leakage, const ft_leakage_options *options,
                           ft_error *err);

#endif
