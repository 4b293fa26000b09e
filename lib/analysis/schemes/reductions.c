/* What ZeRO and FSDP have in common: parameters are gathered, and gradients are reduced in one of a few ways. */
#include "analysis/schemes/scheme.h"

static const ft_reduction REDUCTIONS[FT_REDUCTIONS] = {{FT_OP_REDUCE_SCATTER, false, 1, 1},
                                                       {FT_OP_REDUCE_SCATTER, true, 1, 2},
                                                       {FT_OP_ALL_REDUCE, false, 2, 2},
                                                       {FT_OP_ALL_REDUCE, true, 2, 4}};

const ft_reduction *ft_reduction_at(size_t index) { return &REDUCTIONS[index]; }

double ft_reduction_share(const ft_reduction *reduction, const ft_backend *backend, double by_choice) {
    const double whole = 1 - (1 - by_choice) * (1 - backend->scatters_by_all_reduce);
    if (reduction->operation == FT_OP_REDUCE_SCATTER)
        return (1 - whole) * (reduction->narrow_parameters ? backend->mixed_precision : 1 - backend->mixed_precision);
    const double narrow = backend->mixed_precision / 5; /* libraries that all-reduce mostly keep to one type */
    return whole * (reduction->narrow_parameters ? narrow : 1 - narrow);
}

void ft_lay_out_shards(ft_layout *layout, const ft_reduction *reduction, double gathers, double reductions) {
    const double all = gathers + reductions * reduction->gathers;
    layout->volume[FT_OP_ALL_GATHER] = gathers / all;
    layout->volume[reduction->operation] = 1 - gathers / all;
    layout->gradient_pass = ft_exactly(reduction->gathers / reduction->passes / all);
    layout->narrow_parameters = reduction->narrow_parameters;
    layout->has_sequence = true;
}
