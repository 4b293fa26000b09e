/* Declarations shared by all commands. */
#ifndef CLI_H
#define CLI_H

#include <fabtap/analysis.h>
#include <fabtap/load.h>
#include <fabtap/outfile.h>

enum {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_PARTIAL = 3, /* an input ended early or was damaged; the result covers what was read */
    EXIT_MATCHED = 4, /* a finding met --fail-on */
    EXIT_UNJUDGED = 5 /* the input could not show what --fail-on or --require asks about */
};

typedef enum {
#define OPTION(id, ...) OPT_##id,
#include "options.def"
    OPTION_COUNT
} cli_option;

/* Groups of options, as bits. */
enum {
    COMMON = 1 << 0,
    INPUT = 1 << 1,
    ANALYZE = 1 << 2,
    FLOWS = 1 << 3,
    AUDIT = 1 << 20,
    EXPECT = 1 << 21,
    GRADIENTS = 1 << 22,
    DEFEND = 1 << 12,
    SYNTH = 1 << 4,
    LEAKAGE = 1 << 8,
    SCORE = 1 << 9,
    LIVE = 1 << 16,
    CAPTURE = 1 << 17,
    WATCH = 1 << 18,
    REDUCE = 1 << 24,
    SHAPER = 1 << 26,
    DEPLOY = 1 << 27,
    STUDY = 1 << 10
};

typedef struct {
    const char **items;
    size_t count;
} cli_list;

typedef struct {
    bool given;
    const char *text; /* the last value as it was typed, or NULL */
    double number;    /* a quantity in its base unit, or the index of a choice; 0 when not given */
    cli_list all;     /* every value, for an option that may be repeated */
} cli_value;

/* A size that may have been typed far too large. */
static inline uint64_t cli_whole(double number) { return number < 0x1p63 ? (uint64_t)number : UINT64_MAX; }

typedef struct {
    const char *command;
    cli_value option[OPTION_COUNT];
    cli_list operands;
} cli_args;

#define COMMAND(name, ...) int cli_##name(const cli_args *args);
#include "options.def"

/* The name that starts each message. The file that holds main() defines it. */
extern const char CLI_PROGRAM[];

/* args.c. Parsing returns EXIT_DONE, or says what is wrong and returns another exit code. Free `args` either way. */
int cli_parse(int argc, char **argv, unsigned groups, cli_args *args);
void cli_args_free(cli_args *args);
/* Whether any of these options was given, and whether any was given as 0. */
bool cli_any_given(const cli_args *args, const cli_option *options, size_t count);
bool cli_any_zero(const cli_args *args, const cli_option *options, size_t count);

/* output.c. Messages go to stderr as one line that starts with CLI_PROGRAM. The functions that end a command return its
 * exit code. */
/* Standard output for streamed results. A failed write stops the work, and cli_fail() then reports it. */
extern const ft_sink cli_stdout;
/* Standard output for a report. Writes to it never fail, so that `| head` does not stop other output files.
 * cli_finish_output() reports a write error and returns the final exit code. A closed pipe is not an error for either
 * sink. */
extern const ft_sink cli_report;
int cli_finish_output(int code);
/* Whether the reader of standard output has gone. */
bool cli_stdout_is_closed(void);
__attribute__((format(printf, 2, 3))) void cli_note(const cli_args *args, const char *format, ...);
__attribute__((format(printf, 2, 3))) int cli_usage(const cli_args *args, const char *format, ...);
__attribute__((format(printf, 1, 2))) void cli_warn(const char *format, ...); /* even with --quiet */
int cli_fail(const ft_error *err);
bool cli_lacks_unicode(void);
/* Whether writing one would destroy the other. Either may be NULL. */
bool cli_same_file(const char *a, const char *b);

/* targets.c. Whether the command reads the file at `path`, by name or in a directory. */
bool cli_is_input(const cli_args *args, const char *path);
/* Whether two outputs would go to one file, which need not exist yet. Either may be NULL. */
bool cli_same_target(const char *a, const char *b);
/* Whether `path` is "-" or another name of standard output, such as /dev/stdout. It may be NULL. */
bool cli_is_stdout(const char *path);
/* How the command writes an output of this kind. */
ft_outfile_options cli_output_options(const cli_args *args, ft_output_kind kind);
/* Checks, before any work, that the output files can be written and would destroy nothing. Returns an exit code.
 */
int cli_check_outputs(const cli_args *args);

/* input.c. Reads the operands under the INPUT options. `*input` is set on EXIT_DONE and on EXIT_PARTIAL. */
int cli_load(const cli_args *args, bool label_flows, ft_input **input);
/* Shows the notes and the damage. Returns EXIT_DONE or EXIT_PARTIAL. */
int cli_report_remarks(const cli_args *args, const ft_input *input);
/* Reads the operands a second time, for their header facts. If it cannot, it says why and returns NULL. */
ft_input *cli_load_facts(const cli_args *args);

/* known.c. Reads the options that describe the jobs, such as --dtype. */
int cli_analysis_options(const cli_args *args, ft_analysis_options *known);

/* leakage.c. Reads --observer: `*interval_s` is left alone for one that sees packets. */
int cli_observer(const cli_args *args, double *interval_s, uint64_t *per_port);

/* progress.c. A bar on stderr, drawn only on a terminal and only once the work has taken a moment. */
typedef struct {
    const char *doing;
    bool enabled, drawn;
    double next_draw_s;
} cli_progress;

cli_progress cli_progress_start(const cli_args *args, const char *doing);
/* `progress` is a cli_progress, so that this serves as the library's callback. `total` is 0 when unknown. */
void cli_progress_update(void *progress, uint64_t done_bytes, uint64_t total_bytes);
void cli_progress_end(cli_progress *progress);

/* stopwatch.c. Shows the elapsed seconds on stderr during work of unknown length. NULL if nothing is drawn. */
typedef struct cli_stopwatch cli_stopwatch;
cli_stopwatch *cli_stopwatch_start(const cli_args *args, const char *doing);
void cli_stopwatch_end(cli_stopwatch *stopwatch);

/* memory.c. From this call on, the process ends with a message if its resident memory nears --max-memory. */
void cli_bound_memory(const cli_args *args);

/* heap.c. cli_trim_heap() gives back what was freed, if the run is large enough for memory to count more than time. */
void cli_prepare_heap(uint64_t limit_bytes);
void cli_trim_heap(void);

/* input.c. The paths and the options that cli_load() gives to the library. Free `paths->items` either way. */
int cli_input_paths(const cli_args *args, cli_list *paths);
ft_input_options cli_input_options(const cli_args *args, cli_progress *progress);

#endif
