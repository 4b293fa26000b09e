/* What to run or install for one target. */
#ifndef FT_OUTPUT_DEPLOY_RECIPES_H
#define FT_OUTPUT_DEPLOY_RECIPES_H

#include "base/writer.h"
#include "sim/defense/defense.h"

/* `part` holds only defenses of the target. Its SPEC and the device are printable ASCII. */
ft_status ft_put_tc_recipe(ft_writer *w, const ft_defense *part, const ft_deploy_options *o, ft_error *err);
ft_status ft_put_shaper_recipe(ft_writer *w, const ft_defense *part, const ft_deploy_options *o, ft_error *err);
ft_status ft_put_torch_recipe(ft_writer *w, const ft_defense *part, const ft_deploy_options *o, ft_error *err);

#endif
