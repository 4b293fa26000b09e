/* Derives the shell completions of an option's value from its name in the option table, such as FILE. */
#include "manual.h"

#include <string.h>

static bool names_a_path(const char *text) {
    static const char *const NAMES[] = {"FILE", "FOLDER", "INPUT", "OUT", "MANIFEST", "TABLE", "AFTER", ".json"};
    for (size_t i = 0; i < sizeof NAMES / sizeof *NAMES; i++)
        if (strstr(text, NAMES[i])) return true;
    return false;
}

/* "a|b|c", up to a colon or the end, or NULL. An option of `synth` can be short for a key that has alternatives. */
static const char *alternatives(const cli_option_row *option, const catalogue *known) {
    if (option->kind == CHOICE) return option->value;
    const char *help = option->group & SYNTH ? text_of(json_object_get(known->keys, option->name), "help") : NULL;
    return help && help[strcspn(help, "| ")] == '|' ? help : NULL;
}

/* An object whose keys are the values to offer, or NULL. */
static json_t *listed(const cli_option_row *option, const catalogue *known) {
    switch (option - CLI_OPTIONS) {
    case OPT_PRESET: return known->presets;
    case OPT_SYNTH_MODEL: return known->models;
    case OPT_SET: return known->keys;
    default: return NULL;
    }
}

offer offer_for_value(const cli_option_row *option, const catalogue *known) {
    if (strcmp(option->value, "SPEC") == 0) return OFFER_DEFENSES;
    if (strcmp(option->value, "IFACE") == 0) return OFFER_INTERFACES;
    if (strcmp(option->value, "USER") == 0) return OFFER_USERS;
    if (names_a_path(option->value)) return OFFER_FILES;
    return alternatives(option, known) || listed(option, known) ? OFFER_WORDS : OFFER_NOTHING;
}

/* A synopsis starts with the operands, if they are files. */
offer offer_for_operands(const cli_command_row *command) {
    return *command->operands != '-' && names_a_path(command->operands) ? OFFER_FILES : OFFER_NOTHING;
}

void put_words(FILE *out, const cli_option_row *option, const catalogue *known) {
    for (const char *at = alternatives(option, known); at && *at && *at != ':'; at++)
        fputc(*at == '|' ? ' ' : *at, out);
    json_t *object = listed(option, known);
    const char *space = "";
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at), space = " ")
        fprintf(out, "%s%s%s", space, json_object_iter_key(at), object == known->keys ? "=" : "");
}

void put_parameters(FILE *out, const json_t *defense) {
    const json_t *parameters = json_object_get(defense, "parameters");
    for (size_t i = 0; i < json_array_size(parameters); i++)
        fprintf(out, "%s%s=", i ? " " : "", text_of(json_array_get(parameters, i), "name"));
}
