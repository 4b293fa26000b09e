/* fabtap gradients */
#include "pictures.h"

#include <fabtap/gradients.h>

#include <math.h>
#include <stdlib.h>

enum { ON_SUSPECT = 1, ON_TAMPERING = 2 }; /* each choice of --fail-on is its index plus one */

/* Which of the two were found, and which could not be ruled out. A parameter server has no hops to check. Either can
 * hide in a step that was not read, though any capture may cut its first step and its last. */
static void weigh_job(const ft_gradients *gradients, size_t index, unsigned *found, unsigned *unjudged) {
    const ft_gradient_job *job = ft_gradients_job(gradients, index);
    for (size_t i = 0; i < job->worker_count; i++) {
        const ft_worker_verdict verdict = ft_gradients_worker(gradients, index, i)->verdict;
        if (verdict != FT_WORKER_CONSISTENT) *(verdict == FT_WORKER_SUSPECT ? found : unjudged) |= ON_SUSPECT;
    }
    if (ft_gradients_tampering(gradients, index, 0)) *found |= ON_TAMPERING;
    if (job->messages_checked == 0 && !job->server) *unjudged |= ON_TAMPERING;
    for (size_t step = 1; step + 1 < job->step_count; step++)
        if (ft_gradients_step(gradients, index, step)->reason)
            *unjudged |= ON_SUSPECT | (job->server ? 0 : ON_TAMPERING);
}

static int verdict_on(const cli_value *fail_on, const ft_gradients *gradients) {
    if (!fail_on->given) return EXIT_DONE;
    const unsigned asked = (unsigned)fail_on->number + 1;
    unsigned found = 0, unjudged = ft_gradients_unread(gradients, 0) ? asked : 0;
    for (size_t job = 0; ft_gradients_job(gradients, job); job++) weigh_job(gradients, job, &found, &unjudged);
    if (found & asked) return EXIT_MATCHED;
    if (!(unjudged & asked)) return EXIT_DONE;
    cli_warn("--fail-on %s: this input cannot rule that out, and the report says why", fail_on->text);
    return EXIT_UNJUDGED;
}

static int read_gradients(const cli_args *args, ft_gradients **gradients) {
    const cli_value *option = args->option;
    if (cli_any_zero(args, (cli_option[]){OPT_BUCKETS, OPT_SKETCH_MEMORY}, 2))
        return cli_usage(args, "--buckets and --sketch-memory must be above 0");
    cli_list paths;
    const int code = cli_input_paths(args, &paths);
    if (code != EXIT_DONE) return code;
    const cli_value *dtype = &option[OPT_ELEMENT_TYPE];
    const ft_gradient_options options = {
        sizeof options, dtype->given ? FT_DTYPE_FP32 + (unsigned)dtype->number : FT_DTYPE_UNKNOWN,
        (uint32_t)option[OPT_BUCKETS].number, (uint64_t)fmin(option[OPT_SKETCH_MEMORY].number, 0x1p62),
        (uint64_t)option[OPT_SKETCH_SEED].number};
    cli_progress progress = cli_progress_start(args, "Reading");
    const ft_input_options input_options = cli_input_options(args, &progress);
    ft_error err;
    const ft_status status = ft_gradients_read(paths.items, paths.count, &input_options, &options, gradients, &err);
    cli_progress_end(&progress);
    free(paths.items);
    return status == FT_OK ? cli_report_remarks(args, ft_gradients_input(*gradients)) : cli_fail(&err);
}

int cli_gradients(const cli_args *args) {
    ft_gradients *gradients = NULL;
    int code = read_gradients(args, &gradients);
    if (!gradients) return code;
    ft_error err;
    const ft_gradients_form form = args->option[OPT_JSON].given ? FT_GRADIENTS_JSON : FT_GRADIENTS_TEXT;
    if (ft_gradients_write(gradients, form, &cli_report, &err) != FT_OK ||
        cli_draw_gradients(args, gradients, &err) != FT_OK) {
        code = cli_fail(&err);
    } else {
        const int verdict = verdict_on(&args->option[OPT_FAIL_ON_FAULT], gradients);
        if (verdict == EXIT_MATCHED || code == EXIT_DONE) code = verdict;
    }
    ft_gradients_free(gradients);
    return code;
}
