/* options.def as arrays, for the parser, the help, the man pages and the completions. */
#ifndef CLI_TABLE_H
#define CLI_TABLE_H

#include "cli.h"

#include <stdio.h>

typedef enum { FLAG, TEXT, CHOICE, COUNT, NUMBER, SECONDS, BYTES, BITRATE, SHARE } cli_value_kind;

typedef struct {
    const char *name, *value, *help;
    cli_value_kind kind;
    unsigned group;
    char letter;
} cli_option_row;

typedef struct {
    const char *name, *operands, *summary;
    unsigned groups;        /* COMMON among them, for a command of fabtap */
    const char *invocation; /* "fabtap analyze" */
} cli_command_row;

/* A paragraph about a command, or an example with its `line`. */
typedef struct {
    const char *command, *line, *text;
} cli_text_row;

typedef struct {
    int code;
    unsigned groups;
    const char *brief, *text;
} cli_exit_row;

/* table.c. All but the first end with a row of zeros. */
extern const cli_option_row CLI_OPTIONS[OPTION_COUNT];
extern const cli_command_row CLI_COMMANDS[];
extern const cli_command_row CLI_SHAPER; /* a program of its own, and a single row */
extern const cli_text_row CLI_PARAGRAPHS[], CLI_EXAMPLES[];
extern const cli_exit_row CLI_EXITS[];
extern const char CLI_PURPOSE[], CLI_ABOUT_INPUT[];

/* Help lists a command's own options, then those of every command, then those of its input. */
typedef enum { OWN_OPTIONS, COMMON_OPTIONS, INPUT_OPTIONS } cli_section;
bool cli_is_listed(const cli_option_row *option, const cli_command_row *command, cli_section section);

/* help.c */
void cli_print_overview(FILE *out);
void cli_print_help(const cli_command_row *command);

#endif
