/* Usage: fabtap_manual TEMPLATES, in a folder that has man1/, bash/ and zsh/ for the output. */
#include "manual.h"

#include <fabtap/defend.h>
#include <fabtap/synth.h>

#include <err.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static int write_file(void *file, const void *bytes, size_t count) {
    return fwrite(bytes, 1, count, file) == count ? 0 : errno;
}

static json_t *read_list(ft_status (*write)(bool json, const ft_sink *sink, ft_error *err)) {
    FILE *file = tmpfile();
    if (!file) err(EXIT_FAILURE, "cannot make a temporary file");
    ft_error failure;
    if (write(true, &(ft_sink){write_file, file}, &failure) != FT_OK) errx(EXIT_FAILURE, "%s", failure.message);
    json_t *list = fseek(file, 0, SEEK_SET) == 0 ? json_loadf(file, 0, NULL) : NULL;
    if (!list) errx(EXIT_FAILURE, "cannot read back a catalogue");
    fclose(file);
    return list;
}

static FILE *open_file(const char *path, const char *mode) {
    FILE *file = fopen(path, mode);
    if (!file) err(EXIT_FAILURE, "%s", path);
    return file;
}

static void close_file(FILE *file, const char *path) {
    if (ferror(file) || fclose(file) != 0) err(EXIT_FAILURE, "%s", path);
}

static void write_page(const cli_command_row *command, const catalogue *known) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "man1/fabtap%s%s.1", command ? "-" : "", command ? command->name : "");
    FILE *out = open_file(path, "w");
    if (command)
        put_command_page(out, command, known);
    else
        put_main_page(out);
    close_file(out, path);
}

static void write_completion(const char *path, const char *templates, const char *shell,
                             void (*put_table)(FILE *, const catalogue *), const catalogue *known) {
    char template[PATH_MAX], line[LINE_MAX];
    snprintf(template, sizeof template, "%s/fabtap.%s", templates, shell);
    FILE *in = open_file(template, "r"), *out = open_file(path, "w");
    while (fgets(line, sizeof line, in))
        if (strstr(line, "# @TABLE@"))
            put_table(out, known);
        else
            fputs(line, out);
    close_file(in, template);
    close_file(out, path);
}

int main(int argc, char **argv) {
    if (argc != 2) errx(EXIT_USAGE, "give the folder of the templates");
    json_t *defend = read_list(ft_defense_write_catalogue), *synth = read_list(ft_synth_write_catalogue);
    const catalogue known = {json_object_get(defend, "defenses"), json_object_get(synth, "presets"),
                             json_object_get(synth, "models"), json_object_get(synth, "keys")};
    write_page(NULL, &known);
    for (const cli_command_row *command = CLI_COMMANDS; command->name; command++) write_page(command, &known);
    write_page(&CLI_SHAPER, &known);
    write_completion("bash/fabtap", argv[1], "bash", put_bash_table, &known);
    write_completion("zsh/_fabtap", argv[1], "zsh", put_zsh_table, &known);
    json_decref(defend);
    json_decref(synth);
    return EXIT_SUCCESS;
}
