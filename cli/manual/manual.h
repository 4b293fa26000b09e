/* A build-time program that writes the man pages and the completions from the option table. */
#ifndef CLI_MANUAL_H
#define CLI_MANUAL_H

#include "../table.h"

#include <jansson.h>

/* What `defend --list --json` and `synth --list --json` give. */
typedef struct {
    json_t *defenses, *presets, *models, *keys;
} catalogue;

static inline const char *text_of(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

/* values.c. What a shell can offer as the value of an option, or as an operand. */
typedef enum { OFFER_NOTHING, OFFER_FILES, OFFER_WORDS, OFFER_DEFENSES, OFFER_INTERFACES, OFFER_USERS } offer;
offer offer_for_value(const cli_option_row *option, const catalogue *known);
offer offer_for_operands(const cli_command_row *command);
/* Both put spaces between the words, none of which needs quoting. */
void put_words(FILE *out, const cli_option_row *option, const catalogue *known);
void put_parameters(FILE *out, const json_t *defense);

/* man.c */
void put_main_page(FILE *out);
void put_command_page(FILE *out, const cli_command_row *command, const catalogue *known);

/* bash.c and zsh.c. Each writes what stands for the line "# @TABLE@" in its template. */
void put_bash_table(FILE *out, const catalogue *known);
void put_zsh_table(FILE *out, const catalogue *known);

#endif
