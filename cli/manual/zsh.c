/* The function of fabtap.zsh that holds the table. */
#include "manual.h"

#include <string.h>

static const char *const ACTIONS[] = {[OFFER_NOTHING] = " ",
                                      [OFFER_FILES] = "_files",
                                      [OFFER_WORDS] = "_fabtap_words ",
                                      [OFFER_DEFENSES] = "_fabtap_defenses",
                                      [OFFER_INTERFACES] = "_fabtap_interfaces",
                                      [OFFER_USERS] = "_users"};

/* Inside single quotes, with a backslash before each of the `special` characters. */
static void put_quoted(FILE *out, const char *text, const char *special) {
    for (; *text; text++)
        if (*text == '\'')
            fputs("'\\''", out);
        else
            fprintf(out, "%s%c", strchr(special, *text) ? "\\" : "", *text);
}

static void put_described(FILE *out, const char *name, const char *description) {
    fprintf(out, "        '%s:", name);
    put_quoted(out, description, "\\");
    fputs("'\n", out);
}

/* As _arguments takes it: see zshcompsys(1). */
static void put_option(FILE *out, const cli_option_row *o, const catalogue *known) {
    const bool valued = o->kind != FLAG;
    if (strstr(o->help, "may be repeated"))
        fputs("        '*'", out);
    else if (o->letter)
        fprintf(out, "        '(-%c --%s)'", o->letter, o->name);
    else
        fputs("        ", out);
    if (o->letter) fprintf(out, "{-%c%s,", o->letter, valued ? "+" : "");
    fprintf(out, "--%s%s%s'[", o->name, valued ? "=" : "", o->letter ? "}" : "");
    put_quoted(out, o->help, "\\[]");
    fputc(']', out);
    if (valued) {
        fputc(':', out);
        put_quoted(out, o->value, "\\:");
        fprintf(out, ":%s", ACTIONS[offer_for_value(o, known)]);
        put_words(out, o, known);
    }
    fputs("'\n", out);
}

void put_zsh_table(FILE *out, const catalogue *known) {
    fputs("    :commands) reply=(\n", out);
    for (const cli_command_row *c = CLI_COMMANDS; c->name; c++) put_described(out, c->name, c->summary);
    for (const cli_command_row *c = CLI_COMMANDS; c->name; c++) {
        fprintf(out, "    ) ;;\n    %s) reply=(\n", c->name);
        for (const cli_option_row *o = CLI_OPTIONS; o < CLI_OPTIONS + OPTION_COUNT; o++)
            if (o->group & c->groups) put_option(out, o, known);
        if (offer_for_operands(c) == OFFER_FILES) fputs("        '*:file:_files'\n", out);
    }

    size_t i;
    const json_t *defense;
    fputs("    ) ;;\n    :defenses) reply=(\n", out);
    json_array_foreach(known->defenses, i, defense)
        put_described(out, text_of(defense, "name"), text_of(defense, "summary"));
    fputs("    ) ;;\n", out);
    json_array_foreach(known->defenses, i, defense) {
        fprintf(out, "    ':defense %s') reply=(", text_of(defense, "name"));
        put_parameters(out, defense);
        fputs(") ;;\n", out);
    }
}
