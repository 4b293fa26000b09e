/* The table as --help shows it. */
#include "table.h"

#include <string.h>
#include <sys/ioctl.h>

enum { HELP_COLUMN = 30, MIN_COLUMNS = 60, MAX_COLUMNS = 110 };

static int columns_of(FILE *out) {
    struct winsize size;
    if (ioctl(fileno(out), TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_col > MAX_COLUMNS) return MAX_COLUMNS;
    return size.ws_col < MIN_COLUMNS ? MIN_COLUMNS : size.ws_col;
}

/* Ends a line that has reached the column `indent` with `text`, broken between words. */
static void print_wrapped(FILE *out, int indent, const char *text) {
    const int columns = columns_of(out);
    for (int column = indent; *text; text += strspn(text, " ")) {
        const int length = (int)strcspn(text, " ");
        if (column > indent && column + 1 + length >= columns) column = fprintf(out, "\n%*s", indent, "") - 1;
        column += fprintf(out, "%s%.*s", column > indent ? " " : "", length, text);
        text += length;
    }
    fputc('\n', out);
}

void cli_print_overview(FILE *out) {
    fprintf(out, "fabtap %s.\n\nUsage: fabtap COMMAND [OPTION...]\n\n", CLI_PURPOSE);
    for (const cli_command_row *c = CLI_COMMANDS; c->name; c++)
        print_wrapped(out, fprintf(out, "  %-9s ", c->name), c->summary);
    fputs("\nStart with 'fabtap analyze FILE'.\n", out);
    print_wrapped(out, 0, "'fabtap COMMAND --help' gives options and examples, and 'fabtap --version' the version.");
}

static void print_options(const cli_command_row *command, cli_section section) {
    for (const cli_option_row *o = CLI_OPTIONS; o < CLI_OPTIONS + OPTION_COUNT; o++) {
        if (!cli_is_listed(o, command, section)) continue;
        int width = o->letter ? printf("  -%c, ", o->letter) : printf("      ");
        width += printf("--%s%s%s", o->name, *o->value ? " " : "", o->value);
        if (width >= HELP_COLUMN - 1) {
            printf("\n");
            width = 0;
        }
        printf("%*s", HELP_COLUMN - width, "");
        print_wrapped(stdout, HELP_COLUMN, o->help);
    }
}

static void print_examples(const cli_command_row *command) {
    const char *heading = "\nExamples:\n";
    for (const cli_text_row *example = CLI_EXAMPLES; example->command; example++) {
        if (strcmp(example->command, command->name) != 0) continue;
        printf("%s  %s\n", heading, example->line);
        print_wrapped(stdout, printf("      "), example->text);
        heading = "";
    }
}

void cli_print_help(const cli_command_row *command) {
    printf("%s: %s.\n\nUsage: %s [OPTION...] %s\n", command->invocation, command->summary, command->invocation,
           command->operands);
    if (command->groups & INPUT) {
        printf("\n");
        print_wrapped(stdout, 0, CLI_ABOUT_INPUT);
    }
    printf("\nOptions:\n");
    print_options(command, OWN_OPTIONS);
    print_options(command, COMMON_OPTIONS);
    if (command->groups & INPUT) {
        printf("\nInput options:\n");
        print_options(command, INPUT_OPTIONS);
    }
    print_examples(command);
    printf("\nExit codes:");
    for (const cli_exit_row *e = CLI_EXITS; e->text; e++)
        if (e->groups & command->groups) printf("%s %d %s", e == CLI_EXITS ? "" : ",", e->code, e->brief);
    printf(".\n");
}
