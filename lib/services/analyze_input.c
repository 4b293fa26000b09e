/* Joins loading to analysis, neither of which includes the other. */
#include "analysis/study.h"
#include "input/load/input.h"

ft_status ft_analyze_input(ft_input *input, const ft_analysis_options *options, ft_analysis **analysis, ft_error *err) {
    return ft_analyze_and_release(input ? input->trace : NULL, options, analysis, err);
}
