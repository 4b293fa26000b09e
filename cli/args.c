/* Parses a command line against the option table. */
#include "table.h"

#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const ft_unit UNIT_OF[] = {[COUNT] = FT_UNIT_NUMBER, [NUMBER] = FT_UNIT_NUMBER,   [SECONDS] = FT_UNIT_SECONDS,
                                  [BYTES] = FT_UNIT_BYTES,  [BITRATE] = FT_UNIT_BITRATE, [SHARE] = FT_UNIT_SHARE};

enum { FIRST_LONG = 256 }; /* getopt_long() gives this plus the option's index, clear of every letter */

enum { MIN_DOUBTFUL_SHARE = 5 }; /* from here on, a bare number is more likely a percentage without its sign */

static bool append(cli_list *list, const char *item) {
    const char **items = reallocarray(list->items, list->count + 1, sizeof *items);
    if (!items) return false;
    items[list->count++] = item;
    list->items = items;
    return true;
}

static int out_of_memory(void) { return cli_fail(&(ft_error){FT_ERR_MEMORY, "out of memory"}); }

/* The index of `text` in "a|b|c", or -1. */
static int find_choice(const char *choices, const char *text) {
    for (int index = 0;; index++) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(text) && strncasecmp(choices, text, length) == 0) return index;
        if (!choices[length]) return -1;
        choices += length + 1;
    }
}

static int set_option(cli_args *args, size_t index, const char *text) {
    const cli_option_row *row = &CLI_OPTIONS[index];
    cli_value *value = &args->option[index];
    value->given = true;
    if (row->kind == FLAG) return EXIT_DONE;
    value->text = text;
    if (!append(&value->all, text)) return out_of_memory();
    if (row->kind == TEXT) return EXIT_DONE;
    if (row->kind == CHOICE) {
        value->number = find_choice(row->value, text);
        return value->number < 0 ? cli_usage(args, "--%s takes %s, not '%s'", row->name, row->value, text) : EXIT_DONE;
    }
    ft_error err;
    if (ft_parse_quantity(text, UNIT_OF[row->kind], &value->number, &err) != FT_OK)
        return cli_usage(args, "--%s: %s", row->name, err.message);
    if (row->kind == SHARE && value->number >= MIN_DOUBTFUL_SHARE && !strchr(text, '%'))
        return cli_usage(args, "--%s: write %g%% or %g%%, whichever you mean", row->name, value->number,
                         100 * value->number);
    if (row->kind == COUNT && (value->number != floor(value->number) || value->number > UINT32_MAX))
        return cli_usage(args, "--%s takes a whole number up to %u, not '%s'", row->name, UINT32_MAX, text);
    return EXIT_DONE;
}

static size_t index_of(int found, unsigned groups) {
    if (found >= FIRST_LONG) return (size_t)(found - FIRST_LONG);
    size_t index = 0;
    while (index + 1 < OPTION_COUNT && !(CLI_OPTIONS[index].group & groups && CLI_OPTIONS[index].letter == found))
        index++;
    return index;
}

static int reject(const cli_args *args, int found, const char *typed) {
    if (found == ':') return cli_usage(args, "%s needs a value", typed);
    if (optopt >= FIRST_LONG) return cli_usage(args, "--%s takes no value", CLI_OPTIONS[optopt - FIRST_LONG].name);
    if (optopt) return cli_usage(args, "%s has no option -%c", args->command, optopt);
    return cli_usage(args, "%s has no option %s", args->command, typed);
}

/* getopt_long() accepts any unambiguous prefix, which a later option could make ambiguous and so break a script. */
static bool is_abbreviated(const cli_option_row *row, char **argv) {
    const char *typed = argv[optind - 1] == optarg ? argv[optind - 2] : argv[optind - 1];
    return strcspn(typed + 2, "=") != strlen(row->name);
}

int cli_parse(int argc, char **argv, unsigned groups, cli_args *args) {
    struct option longs[OPTION_COUNT + 1] = {0}, *next_long = longs;
    char letters[2 * OPTION_COUNT + 3] = "-:", *next_letter = letters + 2;
    for (int i = 0; i < OPTION_COUNT; i++) {
        const cli_option_row *row = &CLI_OPTIONS[i];
        if (!(row->group & groups)) continue;
        *next_long++ = (struct option){row->name, row->kind != FLAG, NULL, FIRST_LONG + i};
        if (row->letter) *next_letter++ = row->letter;
        if (row->letter && row->kind != FLAG) *next_letter++ = ':';
    }
    *args = (cli_args){.command = argv[0]};
    for (int found; (found = getopt_long(argc, argv, letters, longs, NULL)) != -1;) {
        if (found == '?' || found == ':') return reject(args, found, argv[optind - 1]);
        if (found == 1) {
            if (!append(&args->operands, optarg)) return out_of_memory();
            continue;
        }
        size_t index = index_of(found, groups);
        if (found >= FIRST_LONG && is_abbreviated(&CLI_OPTIONS[index], argv))
            return cli_usage(args, "write --%s in full", CLI_OPTIONS[index].name);
        int code = set_option(args, index, optarg);
        if (code != EXIT_DONE) return code;
    }
    for (; optind < argc; optind++) /* after "--" */
        if (!append(&args->operands, argv[optind])) return out_of_memory();
    return EXIT_DONE;
}

void cli_args_free(cli_args *args) {
    for (size_t i = 0; i < OPTION_COUNT; i++) free(args->option[i].all.items);
    free(args->operands.items);
}

bool cli_any_given(const cli_args *args, const cli_option *options, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (args->option[options[i]].given) return true;
    return false;
}

bool cli_any_zero(const cli_args *args, const cli_option *options, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (args->option[options[i]].given && args->option[options[i]].number == 0) return true;
    return false;
}
