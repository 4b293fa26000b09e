/* `fabtap deploy` */
#include "cli.h"

#include <fabtap/defend.h>

static const uint32_t TARGETS[] = {FT_DEPLOY_TC, FT_DEPLOY_SHAPER, FT_DEPLOY_TORCH}; /* in the order of --for */

int cli_deploy(const cli_args *args) {
    const cli_value *option = args->option;
    if (args->operands.count) return cli_usage(args, "deploy reads no input, but got '%s'", args->operands.items[0]);
    if (option[OPT_DEPLOY_DEFENSE].all.count != 1)
        return cli_usage(args, "give one --defense, and join several with +");
    if (cli_any_zero(args, (cli_option[]){OPT_SHAPER_CLASS}, 1)) return cli_usage(args, "--class counts from 1");
    const ft_deploy_options options = {
        .size = sizeof options,
        .device = option[OPT_DEPLOY_DEV].text,
        .target = option[OPT_DEPLOY_FOR].given ? TARGETS[(size_t)option[OPT_DEPLOY_FOR].number] : 0,
        .size_class = (uint32_t)option[OPT_SHAPER_CLASS].number};
    ft_error err;
    ft_defense *defense;
    ft_status status = ft_defense_parse(option[OPT_DEPLOY_DEFENSE].text, &defense, &err);
    if (status == FT_OK) status = ft_deploy_write(defense, &options, option[OPT_JSON].given, &cli_report, &err);
    if (status == FT_OK && options.target && ft_defense_means(defense, false) != options.target)
        cli_note(args, "this is only a part of the chain; the last line says what else it takes");
    ft_defense_free(defense);
    return status == FT_OK ? EXIT_DONE : cli_fail(&err);
}
