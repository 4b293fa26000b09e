/* Checks that no output overwrites an input or another output of the same command. */
#include "pictures.h"

#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_open_as(int fd, const char *path) {
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && S_ISREG(opened.st_mode) && stat(path, &named) == 0 && is_same(&opened, &named);
}

/* Any number of outputs can share /dev/null. */
bool cli_is_stdout(const char *path) {
    struct stat opened, named;
    if (!path || strcmp(path, "-") == 0) return path != NULL;
    return fstat(STDOUT_FILENO, &opened) == 0 && (!S_ISCHR(opened.st_mode) || isatty(STDOUT_FILENO)) &&
           stat(path, &named) == 0 && is_same(&opened, &named);
}

static bool is_own_report(const char *path) {
    const ft_output_kind kind = ft_output_kind_of(path);
    return kind == FT_OUTPUT_PAGE || kind == FT_OUTPUT_PERFETTO || kind == FT_OUTPUT_METRICS;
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
    const cli_option reading[] = {OPT_READ,     OPT_HOSTS_FILE, OPT_ANONYMIZE,  OPT_DEFENDED,    OPT_SCORE_WITH,
                                  OPT_FEATURES, OPT_TEST,       OPT_WATCH_READ, OPT_WATCH_HOSTS, OPT_FROM_PROFILE};
    for (size_t i = 0; i < sizeof reading / sizeof *reading; i++)
        if (any_holds(&args->option[reading[i]].all, path)) return true;
    return any_holds(&args->operands, path);
}

static const char *split_name(const char *path, char folder[PATH_MAX]) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    snprintf(folder, PATH_MAX, "%.*s.", (int)(name - path), path);
    return name;
}

bool cli_same_target(const char *a, const char *b) {
    struct stat file;
    if (!a || !b || (stat(a, &file) == 0 && S_ISCHR(file.st_mode))) return false;
    char folder_a[PATH_MAX], folder_b[PATH_MAX];
    return cli_same_file(a, b) ||
           (strcmp(split_name(a, folder_a), split_name(b, folder_b)) == 0 && cli_same_file(folder_a, folder_b));
}

ft_outfile_options cli_output_options(const cli_args *args, ft_output_kind kind) {
    return (ft_outfile_options){
        .size = sizeof(ft_outfile_options), .kind = kind, .overwrite = args->option[OPT_OVERWRITE].given};
}

static const struct {
    cli_option option;
    ft_output_kind kind;
    const char *flag;
} OUTPUTS[] = {{OPT_HTML, FT_OUTPUT_PAGE, "--html"},
               {OPT_PERFETTO, FT_OUTPUT_PERFETTO, "--perfetto"},
               {OPT_EXPORT_FEATURES, FT_OUTPUT_FEATURES, "--export-features"},
               {OPT_METRICS_FILE, FT_OUTPUT_METRICS, "--metrics"}};

static int check_output(const cli_args *args, size_t index) {
    const char *path = args->option[OUTPUTS[index].option].text, *flag = OUTPUTS[index].flag;
    if (!path) return EXIT_DONE;
    if (cli_is_stdout(path))
        return cli_usage(args, "%s needs a file of its own, as the report goes to standard output", flag);
    if (cli_is_input(args, path)) return cli_usage(args, "%s would overwrite the input %s", flag, path);
    for (size_t i = 0; i < index; i++)
        if (cli_same_target(path, args->option[OUTPUTS[i].option].text))
            return cli_usage(args, "two outputs cannot both go to %s", path);

    ft_error err;
    const ft_outfile_options how = cli_output_options(args, OUTPUTS[index].kind);
    if (ft_outfile_check(path, &how, &err) == FT_OK) return EXIT_DONE;
    return err.code == FT_ERR_IO ? cli_fail(&err) : cli_usage(args, "%s: %s", flag, err.message);
}

int cli_check_outputs(const cli_args *args) {
    int code = EXIT_DONE;
    for (size_t i = 0; i < sizeof OUTPUTS / sizeof *OUTPUTS && code == EXIT_DONE; i++) code = check_output(args, i);
    return code;
}
