/* The table as man(7) pages. */
#include "manual.h"

#include <ctype.h>
#include <string.h>

static const char *const UNITS[] = {[SECONDS] = "A time takes ns, us, ms, s, min, h or d; a bare number is seconds.",
                                    [BYTES] =
                                        "A size takes B, kB, MB, GB, TB, KiB, MiB, GiB or TiB; a bare number is bytes.",
                                    [BITRATE] = "A rate takes bit, kbit, Mbit, Gbit or Tbit, for each second.",
                                    [SHARE] = "A share is written as 0.1 or as 10%."};

/* Hyphens and quotes stay ASCII, so that what is copied from the page works in a shell. */
static void put_text(FILE *out, const char *text) {
    if (*text == '.') fputs("\\&", out);
    for (; *text; text++) switch (*text) {
        case '-': fputs("\\-", out); break;
        case '\'': fputs("\\(aq", out); break;
        case '"': fputs("\\(dq", out); break;
        case '\\': fputs("\\e", out); break;
        case '|': fputs("|\\:", out); break; /* a long list of choices may break here */
        default: fputc(*text, out);
        }
}

static void put_between(FILE *out, const char *before, const char *text, const char *after) {
    fputs(before, out);
    put_text(out, text);
    fputs(after, out);
}

static void put_paragraph(FILE *out, const char *text) { put_between(out, ".PP\n", text, "\n"); }

static void put_title(FILE *out, const char *command, const char *summary) {
    fputs(*command ? ".TH FABTAP\\-" : ".TH FABTAP", out);
    for (const char *at = command; *at; at++) fputc(toupper(*at), out);
    fprintf(out, " 1 \"\" \"fabtap %s\" \"fabtap manual\"\n.nh\n.ad l\n", ft_version());
    fprintf(out, ".SH NAME\nfabtap%s%s \\- ", *command ? "\\-" : "", command);
    put_between(out, "", summary, "\n");
}

static void put_options(FILE *out, const cli_command_row *command, cli_section section) {
    for (const cli_option_row *o = CLI_OPTIONS; o < CLI_OPTIONS + OPTION_COUNT; o++) {
        if (!cli_is_listed(o, command, section)) continue;
        fputs(".TP\n", out);
        if (o->letter) fprintf(out, "\\fB\\-%c\\fR, ", o->letter);
        put_between(out, "\\fB\\-\\-", o->name, "\\fR");
        if (*o->value) put_between(out, o->kind == CHOICE ? " \\fB" : " \\fI", o->value, "\\fR");
        put_between(out, "\n", o->help, "\n");
    }
}

static void put_units(FILE *out, unsigned groups) {
    unsigned kinds = 0;
    for (const cli_option_row *o = CLI_OPTIONS; o < CLI_OPTIONS + OPTION_COUNT; o++)
        if (o->group & groups && UNITS[o->kind]) kinds |= 1U << o->kind;
    if (kinds) fputs(".PP\n", out);
    for (unsigned kind = 0; kind < sizeof UNITS / sizeof *UNITS; kind++)
        if (kinds >> kind & 1) put_between(out, "", UNITS[kind], "\n");
}

static void put_defenses(FILE *out, const catalogue *known) {
    fputs(".SH DEFENSES\nEach is shown with its defaults, and \\fB?\\fR must be given.\n", out);
    size_t i, k;
    const json_t *defense, *parameter;
    json_array_foreach(known->defenses, i, defense) {
        const json_t *parameters = json_object_get(defense, "parameters");
        put_between(out, ".TP\n\\fB", text_of(defense, "name"), "\\fR");
        json_array_foreach(parameters, k, parameter) {
            const char *preset = text_of(parameter, "default");
            put_between(out, k ? ",\\:" : ":", text_of(parameter, "name"), "=");
            put_text(out, preset ? preset : "?");
        }
        put_between(out, "\n", text_of(defense, "summary"), "\n");
        json_array_foreach(parameters, k, parameter) {
            put_between(out, ".br\n\\fI", text_of(parameter, "name"), "\\fR: ");
            put_between(out, "", text_of(parameter, "help"), "\n");
        }
    }
}

static void put_descriptions(FILE *out, const catalogue *known) {
    const char *name;
    const json_t *item;
    fputs(".SH PRESETS\n", out);
    json_object_foreach(known->presets, name, item) {
        put_between(out, ".TP\n\\fB", name, "\\fR\n");
        put_between(out, "", text_of(item, "about"), "\n");
    }
    fputs(".SH KEYS\nEach is shown with its default.\n", out);
    json_object_foreach(known->keys, name, item) {
        put_between(out, ".TP\n\\fB", name, "\\fR=");
        put_between(out, "", text_of(item, "default"), "\n");
        put_between(out, "", text_of(item, "help"), "\n");
    }
}

static void put_exit_codes(FILE *out, unsigned groups) {
    fputs(".SH EXIT STATUS\n", out);
    for (const cli_exit_row *e = CLI_EXITS; e->text; e++) {
        if (!(e->groups & groups)) continue;
        fprintf(out, ".TP\n.B %d\n", e->code);
        put_between(out, "", e->text, "\n");
    }
}

/* Writes one command's examples or, for NULL, the first example of every command. */
static void put_examples(FILE *out, const char *command) {
    const char *heading = ".SH EXAMPLES\n";
    for (const cli_text_row *e = CLI_EXAMPLES; e->command; e++) {
        if (command ? strcmp(e->command, command) != 0 : e > CLI_EXAMPLES && strcmp(e->command, e[-1].command) == 0)
            continue;
        fputs(heading, out);
        put_between(out, ".TP\n\\fB", e->line, "\\fR\n");
        put_between(out, "", e->text, "\n");
        heading = "";
    }
}

static void put_files(FILE *out, const char *schemas) {
    fputs(".SH FILES\nUnder the prefix of the installation, such as \\fI/usr\\fR:\n"
          ".TP\n.I share/doc/fabtap/\nThe full manual, and examples.\n",
          out);
    fprintf(out, ".TP\n.I share/fabtap/schemas/%s.schema.json\nThe fields of \\fB\\-\\-json\\fR.\n", schemas);
}

void put_main_page(FILE *out) {
    put_title(out, "", CLI_PURPOSE);
    fputs(".SH SYNOPSIS\n\\fBfabtap\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR...]\n.br\n"
          "\\fBfabtap help\\fR [\\fICOMMAND\\fR]\n.br\n\\fBfabtap \\-\\-version\\fR\n.SH DESCRIPTION\n",
          out);
    put_between(out, "",
                "Encryption hides gradients, but not the rhythm and volume of collectives. fabtap reads packet headers "
                "from an AI training fabric and shows what they give away, how much of that padding and shaping would "
                "hide, and at what cost. It is passive, and it is for networks that you operate or are permitted to "
                "measure.",
                "\n");
    put_paragraph(out, CLI_ABOUT_INPUT);
    put_paragraph(out, "Results go to standard output, and notes and progress to standard error.");
    fputs(".SH COMMANDS\n", out);
    for (const cli_command_row *c = CLI_COMMANDS; c->name; c++) {
        fprintf(out, ".TP\n.BR fabtap\\-%s (1)\n", c->name);
        put_between(out, "", c->summary, "\n");
    }
    fputs(".SH OPTIONS\nEvery command takes these.\n", out);
    put_options(out, CLI_COMMANDS, COMMON_OPTIONS);
    put_units(out, ~0U);
    put_exit_codes(out, ~0U);
    fputs(".SH ENVIRONMENT\n.TP\n.BR LC_ALL \", \" LC_CTYPE \", \" LANG\n"
          "Reports are plain ASCII if the first of these that is set does not name UTF\\-8.\n",
          out);
    put_files(out, "*");
    put_examples(out, NULL);
    fputs(".SH SEE ALSO\n.BR fabtap\\-shaper (1),\n.BR pcap\\-filter (7),\n.BR tcpdump (1)\n", out);
}

void put_command_page(FILE *out, const cli_command_row *command, const catalogue *known) {
    put_title(out, command->name, command->summary);
    fputs(".SH SYNOPSIS\n\\fB", out);
    put_between(out, "", command->invocation, "\\fR [OPTION...] ");
    put_between(out, "", command->operands, "\n");
    const char *before = ".SH DESCRIPTION\n";
    for (const cli_text_row *p = CLI_PARAGRAPHS; p->command; p++) {
        if (strcmp(p->command, command->name) != 0) continue;
        put_between(out, before, p->text, "\n");
        before = ".PP\n";
    }
    if (command->groups & INPUT) put_between(out, before, CLI_ABOUT_INPUT, "\n");
    fputs(".SH OPTIONS\n", out);
    put_options(out, command, OWN_OPTIONS);
    put_options(out, command, COMMON_OPTIONS);
    if (command->groups & INPUT) fputs(".SS Input options\n", out);
    put_options(out, command, INPUT_OPTIONS);
    put_units(out, command->groups);
    if (command->groups & DEFEND) put_defenses(out, known);
    if (command->groups & SYNTH) put_descriptions(out, known);
    put_exit_codes(out, command->groups);
    if (command->groups & COMMON) put_files(out, command->name);
    put_examples(out, command->name);
    fputs(".SH SEE ALSO\n.BR fabtap (1)", out);
    for (const cli_command_row *c = CLI_COMMANDS; c->name; c++)
        if (c != command) fprintf(out, ",\n.BR fabtap\\-%s (1)", c->name);
    fputc('\n', out);
}
