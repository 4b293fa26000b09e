/* The arms of the `case` in fabtap.bash. */
#include "manual.h"

static const char *const KINDS[] = {
    [OFFER_NOTHING] = "nothing",   [OFFER_FILES] = "files",           [OFFER_WORDS] = "words",
    [OFFER_DEFENSES] = "defenses", [OFFER_INTERFACES] = "interfaces", [OFFER_USERS] = "users"};

static void put_command(FILE *out, const cli_command_row *command, const catalogue *known) {
    fprintf(out, "    %s) kind=%s words='", command->name, KINDS[offer_for_operands(command)]);
    for (const cli_option_row *o = CLI_OPTIONS; o < CLI_OPTIONS + OPTION_COUNT; o++)
        if (o->group & command->groups) fprintf(out, " --%s", o->name);
    fputs("' ;;\n", out);
    for (const cli_option_row *o = CLI_OPTIONS; o < CLI_OPTIONS + OPTION_COUNT; o++) {
        if (!(o->group & command->groups) || o->kind == FLAG) continue;
        fprintf(out, "    '%s --%s'", command->name, o->name);
        if (o->letter) fprintf(out, " | '%s -%c'", command->name, o->letter);
        fprintf(out, ") kind=%s words='", KINDS[offer_for_value(o, known)]);
        put_words(out, o, known);
        fputs("' ;;\n", out);
    }
}

void put_bash_table(FILE *out, const catalogue *known) {
    fputs("    :commands) kind=words words='", out);
    for (const cli_command_row *c = CLI_COMMANDS; c->name; c++) fprintf(out, " %s", c->name);
    fputs("' ;;\n", out);
    for (const cli_command_row *c = CLI_COMMANDS; c->name; c++) put_command(out, c, known);

    size_t i;
    const json_t *defense;
    fputs("    :defenses) words='", out);
    json_array_foreach(known->defenses, i, defense) fprintf(out, " %s", text_of(defense, "name"));
    fputs("' ;;\n", out);
    json_array_foreach(known->defenses, i, defense) {
        fprintf(out, "    ':defense %s') words='", text_of(defense, "name"));
        put_parameters(out, defense);
        fputs("' ;;\n", out);
    }
}
