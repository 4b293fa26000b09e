/* Prints the step time and the model size of each job in the captures that are named. */
#include <fabtap/analysis.h>
#include <fabtap/load.h>

#include <stdio.h>

int main(int argc, char **argv) {
    ft_error err;
    ft_input *input = NULL;
    ft_analysis *analysis = NULL;
    if (ft_load((const char *const *)argv + 1, (size_t)argc - 1, NULL, &input, &err) != FT_OK ||
        ft_analyze(ft_input_trace(input), NULL, &analysis, &err) != FT_OK) {
        fprintf(stderr, "%s\n", err.message);
        ft_input_free(input);
        return 1;
    }
    const ft_job *job;
    for (size_t i = 0; (job = ft_analysis_job(analysis, i)); i++) {
        const ft_estimate size = job->model->parameters;
        printf("%zu hosts, %s: ", job->host_count, ft_strategy_name(job->parallelism->strategy));
        if (!job->period_s.reason) printf("a step of %.3f s, ", job->period_s.value);
        if (size.reason)
            printf("size unknown: %s\n", size.reason);
        else
            printf("%.0f parameters (%.0f to %.0f)\n", size.value, size.low, size.high);
    }
    ft_analysis_free(analysis);
    ft_input_free(input);
    return 0;
}
