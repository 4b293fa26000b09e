/* Results to stdout, messages to stderr. */
#include "cli.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int stdout_failure; /* the first, as an errno value */
static bool work_was_stopped;

static int write_report(void *context, const void *bytes, size_t count) {
    (void)context;
    if (!stdout_failure && (fwrite(bytes, 1, count, stdout) != count || fflush(stdout) != 0)) stdout_failure = errno;
    return 0;
}

static int write_stream(void *context, const void *bytes, size_t count) {
    write_report(context, bytes, count);
    work_was_stopped = stdout_failure != 0;
    return stdout_failure;
}

static int write_stderr(void *context, const void *bytes, size_t count) {
    (void)context;
    return fwrite(bytes, 1, count, stderr) == count ? 0 : errno;
}

const ft_sink cli_stdout = {write_stream, NULL}, cli_report = {write_report, NULL};

int cli_finish_output(int code) {
    if (!stdout_failure && fflush(stdout) != 0) stdout_failure = errno;
    if (!stdout_failure || stdout_failure == EPIPE) return code;
    fprintf(stderr, "%s: cannot write to standard output: %s\n", CLI_PROGRAM, strerror(stdout_failure));
    return EXIT_FAILED;
}

bool cli_stdout_is_closed(void) {
    struct pollfd out = {STDOUT_FILENO, POLLOUT, 0};
    return poll(&out, 1, 0) > 0 && out.revents & (POLLERR | POLLHUP);
}

static void say(const char *message) {
    fprintf(stderr, "%s: ", CLI_PROGRAM);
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
    const char *command = args && strcmp(args->command, CLI_PROGRAM) != 0 ? args->command : "";
    fprintf(stderr, " (see '%s %s%s--help')\n", CLI_PROGRAM, command, *command ? " " : "");
    return EXIT_USAGE;
}

int cli_fail(const ft_error *err) {
    if (work_was_stopped && err->code == FT_ERR_IO) return EXIT_DONE; /* cli_finish_output() decides */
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
