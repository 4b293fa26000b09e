/* Reads what the operator knows, for every command that analyses. */
#include "cli.h"

int cli_analysis_options(const cli_args *args, ft_analysis_options *known) {
    const cli_value *option = args->option;
    const cli_option counts[] = {OPT_GPUS_PER_NODE, OPT_WORLD_SIZE, OPT_RAILS};
    if (cli_any_zero(args, counts, sizeof counts / sizeof *counts))
        return cli_usage(args, "--gpus-per-node, --world-size and --rails count from 1");
    *known = (ft_analysis_options){
        .threads = (uint32_t)option[OPT_THREADS].number,
        .size = sizeof *known,
        .changed_at = option[OPT_CHANGED_AT].text,
        .dtype = option[OPT_DTYPE].given ? FT_DTYPE_FP32 + (unsigned)option[OPT_DTYPE].number : FT_DTYPE_UNKNOWN,
        .gpus_per_node = (uint32_t)option[OPT_GPUS_PER_NODE].number,
        .world_size = (uint32_t)option[OPT_WORLD_SIZE].number,
        .rails = (uint32_t)option[OPT_RAILS].number,
        .protocol =
            option[OPT_NCCL_PROTO].given ? FT_NCCL_SIMPLE + (unsigned)option[OPT_NCCL_PROTO].number : FT_NCCL_UNKNOWN};
    return EXIT_DONE;
}
