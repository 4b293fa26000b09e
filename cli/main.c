/* Picks the command and runs it. */
#include "table.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

const char CLI_PROGRAM[] = "fabtap";

static int (*const RUN[])(const cli_args *args) = {
#define COMMAND(name, ...) cli_##name,
#include "options.def"
};

static int run(const cli_command_row *command, int argc, char **argv) {
    cli_args args;
    int code = cli_parse(argc, argv, command->groups, &args);
    if (code == EXIT_DONE && args.option[OPT_HELP].given) {
        cli_print_help(command);
    } else if (code == EXIT_DONE && (code = cli_check_outputs(&args)) == EXIT_DONE) {
        if (command->groups & (INPUT | LEAKAGE) && !args.option[OPT_INTERFACE].given) cli_bound_memory(&args);
        code = RUN[command - CLI_COMMANDS](&args);
    }
    cli_args_free(&args);
    return code;
}

static const cli_command_row *find_command(const char *name) {
    for (const cli_command_row *command = CLI_COMMANDS; command->name; command++)
        if (strcmp(name, command->name) == 0) return command;
    return NULL;
}

static bool asks_for_help(const char *word) {
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
}

static int reject(const char *word) {
    if (*word == '-') return cli_usage(NULL, "a command must come before %s", word);
    if (access(word, F_OK) == 0) return cli_usage(NULL, "a command must come first, as in 'fabtap analyze %s'", word);
    return cli_usage(NULL, "there is no command '%s'", word);
}

static int dispatch(int argc, char **argv) {
    if (argc < 2) {
        cli_print_overview(stderr);
        return EXIT_USAGE;
    }
    const cli_command_row *command = find_command(argv[1]);
    if (command) return run(command, argc - 1, argv + 1);
    if (strcmp(argv[1], "--version") == 0)
        printf("fabtap %s\n", ft_version());
    else if (!asks_for_help(argv[1]))
        return reject(argv[1]);
    else if (argc == 2 || asks_for_help(argv[2]))
        cli_print_overview(stdout);
    else if (find_command(argv[2]))
        cli_print_help(find_command(argv[2]));
    else
        return cli_usage(NULL, "there is no command '%s'", argv[2]);
    return EXIT_DONE;
}

int main(int argc, char **argv) {
    /* A closed pipe or a file-size limit then shows as a failed write, and the other outputs are still finished. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return cli_finish_output(dispatch(argc, argv));
}
