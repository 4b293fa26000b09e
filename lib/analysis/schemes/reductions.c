/* What ZeRO and FSDP have in common: parameters are gathered, and gradients are reduced in one of a few ways. */
#include "analysis/schemes/scheme.h"

static const ft_gradient_reduction REDUCTIONS[FT_REDUCTIONS] = {{FT_OP_REDUCE_SCATTER, false, 1, 1, 1},
                                                                {FT_OP_REDUCE_SCATTER, true, 1, 2, 1},
                                                                {FT_OP_ALL_REDUCE, false, 2, 2, 1},
                                                                {FT_OP_ALL_REDUCE, true, 2, 4, 1}};

ft_gradient_reduction ft_reduction_at(const ft_proposal *p, size_t index) {
    ft_gradient_reduction r = REDUCTIONS[index];
    const double n = p->traffic->ranks;
    if (r.operation == FT_OP_ALL_REDUCE && p->backend->pair_is_a_tree &&
        (n == 2 || ft_pattern_share(p, FT_PATTERN_TREE) > 0.4))
        r.by_tree = (n - 1) / n / ((n * p->gpus - 1) / (n * p->gpus));
    return r;
}

double ft_reduction_share(const ft_gradient_reduction *reduction, const ft_backend *backend, double by_choice) {
    const double whole = 1 - (1 - by_choice) * (1 - backend->scatters_by_all_reduce);
    if (reduction->operation == FT_OP_REDUCE_SCATTER)
        return (1 - whole) * (reduction->narrow_parameters ? backend->mixed_precision : 1 - backend->mixed_precision);
    const double narrow = backend->mixed_precision / 5; /* libraries that all-reduce mostly keep to one type */
    return whole * (reduction->narrow_parameters ? narrow : 1 - narrow);
}

void ft_lay_out_shards(ft_layout *layout, const ft_gradient_reduction *reduction, double gathers, double reductions) {
    const double all = gathers + reductions * reduction->gathers;
    layout->volume[FT_OP_ALL_GATHER] = gathers / (gathers + reductions * reduction->gathers * reduction->by_tree);
    layout->volume[reduction->operation] = 1 - layout->volume[FT_OP_ALL_GATHER];
    layout->gradient_pass = ft_exactly(reduction->gathers / reduction->passes / all);
    layout->narrow_parameters = reduction->narrow_parameters;
    layout->has_sequence = true;
}
