/* Writes the files of --html and --perfetto. */
#include "pictures.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    const cli_args *args;
    const char *path;
    ft_outfile *file;
    const ft_sink *sink;
    ft_page_options options;
    char title[320];
} picture;

/* Pages get passed around, so they name a file and not the folders that lead to it. */
static void entitle(picture *p) {
    if (p->args->option[OPT_ANONYMIZE].given) {
        snprintf(p->title, sizeof p->title, "anonymised traffic");
        return;
    }
    const cli_list *lists[] = {&p->args->operands, &p->args->option[OPT_READ].all, &p->args->option[OPT_FEATURES].all};
    const char *path = "";
    size_t count = 0;
    for (size_t i = 0; i < sizeof lists / sizeof(cli_list *); count += lists[i++]->count)
        if (count == 0 && lists[i]->count) path = lists[i]->items[0];
    const char *name = strcmp(path, "-") == 0 ? "standard input" : path;
    for (const char *at = path; *at; at++)
        if (at[0] == '/' && at[1] && at[1] != '/') name = at + 1;
    snprintf(p->title, sizeof p->title, count > 1 ? "%.256s and %zu more" : "%.256s", name, count - 1);
}

static ft_status begin(picture *p, const cli_args *args, cli_option which, const ft_input *input, ft_error *err) {
    *p = (picture){args, args->option[which].text,
                   .options = {.size = sizeof p->options,
                               .title = p->title,
                               .input = input,
                               .job = (uint32_t)args->option[OPT_JOB].number,
                               .explain = args->option[OPT_EXPLAIN].given}};
    entitle(p);
    const ft_outfile_options how = cli_output_options(args, which == OPT_HTML ? FT_OUTPUT_PAGE : FT_OUTPUT_PERFETTO);
    const ft_status status = ft_outfile_create(p->path, &how, &p->file, err);
    if (status == FT_OK) p->sink = ft_outfile_sink(p->file);
    return status;
}

static ft_status end(picture *p, ft_status status, ft_error *err) {
    status = status == FT_OK ? ft_outfile_commit(p->file, err) : ft_outfile_result(p->file, status, err);
    ft_outfile_free(p->file);
    if (status == FT_OK) cli_note(p->args, "wrote %s", p->path);
    return status;
}

ft_status cli_draw_analysis(const cli_args *args, const ft_input *input, const ft_analysis *analysis, ft_error *err) {
    ft_status status = FT_OK;
    for (cli_option which = OPT_HTML; which <= OPT_PERFETTO && status == FT_OK; which++) {
        if (!args->option[which].given) continue;
        picture p;
        status = begin(&p, args, which, input, err);
        if (status == FT_OK)
            status = (which == OPT_HTML ? ft_analysis_write_page : ft_analysis_write_perfetto)(
                analysis, ft_input_trace(input), &p.options, p.sink, err);
        status = end(&p, status, err);
    }
    return status;
}

ft_status cli_draw_audit(const cli_args *args, const ft_input *input, const ft_analysis *analysis,
                         const ft_audit *audit, ft_error *err) {
    if (!args->option[OPT_HTML].given) return FT_OK;
    picture p;
    ft_status status = begin(&p, args, OPT_HTML, input, err);
    if (status == FT_OK) status = ft_audit_write_page(audit, analysis, ft_input_trace(input), &p.options, p.sink, err);
    return end(&p, status, err);
}

ft_status cli_draw_gradients(const cli_args *args, const ft_gradients *gradients, ft_error *err) {
    if (!args->option[OPT_HTML].given) return FT_OK;
    picture p;
    ft_status status = begin(&p, args, OPT_HTML, ft_gradients_input(gradients), err);
    if (status == FT_OK) status = ft_gradients_write_page(gradients, &p.options, p.sink, err);
    return end(&p, status, err);
}

ft_status cli_draw_score(const cli_args *args, const ft_input *before, const ft_input *const *after, size_t after_count,
                         const ft_score *score, ft_error *err) {
    if (!args->option[OPT_HTML].given) return FT_OK;
    picture p;
    ft_status status = begin(&p, args, OPT_HTML, before, err);
    p.options.defended_inputs = after;
    p.options.defended_count = after_count;
    if (status == FT_OK)
        status = ft_score_write_page(score, ft_input_trace(before), after_count ? ft_input_trace(*after) : NULL,
                                     &p.options, p.sink, err);
    return end(&p, status, err);
}

ft_status cli_draw_leakage(const cli_args *args, const ft_leakage *leakage, const ft_leakage_options *options,
                           ft_error *err) {
    if (!args->option[OPT_HTML].given) return FT_OK;
    const char *capture; /* the captures that a manifest lists are known only to the leakage study */
    for (size_t i = 0; (capture = ft_leakage_capture(leakage, i)); i++) {
        if (!cli_input_holds(capture, args->option[OPT_HTML].text)) continue;
        snprintf(err->message, sizeof err->message, "--html would overwrite the input %.300s", capture);
        return err->code = FT_ERR_ARGUMENT;
    }
    picture p;
    ft_status status = begin(&p, args, OPT_HTML, NULL, err);
    if (status == FT_OK) status = ft_leakage_write_page(leakage, options, &p.options, p.sink, err);
    return end(&p, status, err);
}
