/* Results to stdout, messages to stderr. */
#include "cli.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static int write_stdout(void *context, const void *bytes, size_t count) {
    (void)context;
    return fwrite(bytes, 1, count, stdout) == count && fflush(stdout) == 0 ? 0 : errno;
}

static int write_stderr(void *context, const void *bytes, size_t count) {
    (void)context;
    return fwrite(bytes, 1, count, stderr) == count ? 0 : errno;
}

static int report_failure;

static int write_report(void *context, const void *bytes, size_t count) {
    if (!report_failure) report_failure = write_stdout(context, bytes, count);
    return 0;
}

const ft_sink cli_stdout = {write_stdout, NULL}, cli_report = {write_report, NULL};

int cli_finish_output(int code) {
    const int failure = fflush(stdout) == 0 ? report_failure : errno;
    if (!failure || code == EXIT_FAILED) return code;
    fprintf(stderr, "fabtap: cannot write to standard output: %s\n", strerror(failure));
    return EXIT_FAILED;
}

static void say(const char *message) {
    fputs("fabtap: ", stderr);
    ft_write_text(&(ft_sink){write_stderr, NULL}, message, NULL);
}

static void say_formatted(const char *format, va_list values) {
    char message[1024];
    vsnprintf(message, sizeof message, format, values);
    say(message);
}

void cli_note(const cli_args *args, const char *format, ...) {
    if (args->option[OPT_QUIET].given) return;
    va_list values;
    va_start(values, format);
    say_formatted(format, values);
    va_end(values);
    fputs("\n", stderr);
}

void cli_warn(const char *format, ...) {
    va_list values;
    va_start(values, format);
    say_formatted(format, values);
    va_end(values);
    fputs("\n", stderr);
}

int cli_usage(const cli_args *args, const char *format, ...) {
    va_list values;
    va_start(values, format);
    say_formatted(format, values);
    va_end(values);
    fprintf(stderr, " (see 'fabtap %s%s--help')\n", args ? args->command : "", args ? " " : "");
    return EXIT_USAGE;
}

int cli_fail(const ft_error *err) {
    say(err->message);
    fputs("\n", stderr);
    return err->code == FT_ERR_ARGUMENT ? EXIT_USAGE : EXIT_FAILED;
}

/* A locale that names another character set cannot show the sparkline's blocks. With none named, UTF-8 is the norm. */
bool cli_lacks_unicode(void) {
    const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *locale = getenv(variables[i]);
        if (locale && *locale) return !strcasestr(locale, "utf-8") && !strcasestr(locale, "utf8");
    }
    return false;
}

bool cli_same_file(const char *a, const char *b) {
    struct stat x, y;
    if (!a || !b || strcmp(a, "-") == 0) return false;
    return strcmp(a, b) == 0 || (stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino);
}
