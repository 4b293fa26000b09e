/* Keeps each output off the other files that a command reads or writes. */
#include "pictures.h"

#include <fabtap/outfile.h>

#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_open_as(int fd, const char *path) {
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && S_ISREG(opened.st_mode) && stat(path, &named) == 0 && is_same(&opened, &named);
}

bool cli_is_occupied(const char *path) {
    struct stat old;
    return path && stat(path, &old) == 0 && S_ISREG(old.st_mode) && old.st_size > 0;
}

bool cli_head_holds(const char *path, const char *text) {
    char head[512] = "";
    FILE *file = cli_is_occupied(path) ? fopen(path, "rb") : NULL;
    if (!file) return false;
    head[fread(head, 1, sizeof head - 1, file)] = '\0';
    fclose(file);
    return strstr(head, text);
}

int cli_refuse_to_replace(const char *path) {
    cli_warn("%.300s exists; choose another name, or give --overwrite", path);
    return EXIT_FAILED;
}

/* Metrics, a page, or a trace for Perfetto. */
static bool is_own_report(const char *path) {
    return cli_head_holds(path, "# HELP fabtap_") || cli_head_holds(path, "name=\"generator\" content=\"fabtap") ||
           cli_head_holds(path, "{\"generator\":\"fabtap");
}

bool cli_input_holds(const char *input, const char *path) {
    if (strcmp(input, "-") == 0) return is_open_as(STDIN_FILENO, path);
    if (cli_same_file(input, path)) return true;
    struct stat target;
    if (stat(path, &target) != 0 || !S_ISREG(target.st_mode) || is_own_report(path)) return false;
    FTS *tree = fts_open((char *[]){(char *)input, NULL}, FTS_LOGICAL, NULL);
    bool found = false;
    for (const FTSENT *entry; tree && !found && (entry = fts_read(tree));)
        found = entry->fts_info == FTS_F && is_same(entry->fts_statp, &target);
    if (tree) fts_close(tree);
    return found;
}

static bool any_holds(const cli_list *inputs, const char *path) {
    for (size_t i = 0; i < inputs->count; i++)
        if (cli_input_holds(inputs->items[i], path)) return true;
    return false;
}

bool cli_is_input(const cli_args *args, const char *path) {
    const cli_option reading[] = {OPT_READ,     OPT_HOSTS_FILE, OPT_ANONYMIZE,  OPT_DEFENDED,
                                  OPT_FEATURES, OPT_TEST,       OPT_WATCH_READ, OPT_WATCH_HOSTS};
    for (size_t i = 0; i < sizeof reading / sizeof *reading; i++)
        if (any_holds(&args->option[reading[i]].all, path)) return true;
    return any_holds(&args->operands, path);
}

int cli_check_replaceable(const cli_args *args, const char *flag, const char *path, const char *ending) {
    if (!cli_is_occupied(path) || is_own_report(path)) return EXIT_DONE;
    const char *dot = strrchr(path, '.');
    if (dot && ending && strcasecmp(dot, ending) == 0) return EXIT_DONE;
    return cli_usage(args, "%s: %s exists and holds something else; name a new file%s%s", flag, path,
                     ending ? ", or one that ends in " : "", ending ? ending : "");
}

static const char *split_name(const char *path, char folder[PATH_MAX]) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    snprintf(folder, PATH_MAX, "%.*s.", (int)(name - path), path);
    return name;
}

bool cli_same_target(const char *a, const char *b) {
    if (!a || !b) return false;
    char folder_a[PATH_MAX], folder_b[PATH_MAX];
    return cli_same_file(a, b) ||
           (strcmp(split_name(a, folder_a), split_name(b, folder_b)) == 0 && cli_same_file(folder_a, folder_b));
}

static int check_target(const cli_args *args, const char *flag, const char *path, const char *ending,
                        const char *other_output) {
    if (!path) return EXIT_DONE;
    if (strcmp(path, "-") == 0 || is_open_as(STDOUT_FILENO, path))
        return cli_usage(args, "%s needs a file of its own, as the report goes to standard output", flag);
    if (cli_is_input(args, path)) return cli_usage(args, "%s would overwrite the input %s", flag, path);
    if (cli_same_target(path, other_output)) return cli_usage(args, "two outputs cannot both go to %s", path);

    const int code = cli_check_replaceable(args, flag, path, ending);
    if (code != EXIT_DONE) return code;

    struct stat old;
    if (stat(path, &old) == 0 && S_ISFIFO(old.st_mode)) return EXIT_DONE; /* a trial would end its reader's wait */
    ft_error err;
    ft_outfile *trial;
    const ft_status status = ft_outfile_open(path, &trial, &err);
    ft_outfile_free(trial);
    return status == FT_OK ? EXIT_DONE : cli_fail(&err);
}

int cli_check_pictures(const cli_args *args) {
    const cli_value *option = args->option;
    const int code = check_target(args, "--html", option[OPT_HTML].text, ".html", option[OPT_EXPORT_FEATURES].text);
    return code == EXIT_DONE ? check_target(args, "--perfetto", option[OPT_PERFETTO].text, NULL, option[OPT_HTML].text)
                             : code;
}
