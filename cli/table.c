#include "table.h"

const cli_option_row CLI_OPTIONS[OPTION_COUNT] = {
#define OPTION(id, name, letter, kind, value, group, help) {name, value, help, kind, group, letter},
#include "options.def"
};

const cli_command_row CLI_COMMANDS[] = {
#define COMMAND(name, operands, groups, summary) {#name, operands, summary, (groups) | COMMON, "fabtap " #name},
#include "options.def"
    {0}};

const cli_command_row CLI_SHAPER = {"shaper", "--defense SPEC --peer ADDRESS=PREFIX,...",
                                    "sends a job's packets to its peers in equal cells, on a fixed timetable", SHAPER,
                                    "fabtap-shaper"};

const cli_text_row CLI_PARAGRAPHS[] = {
#define ABOUT(command, text) {#command, NULL, text},
#include "options.def"
    {0}};

const cli_text_row CLI_EXAMPLES[] = {
#define EXAMPLE(command, arguments, text) {#command, "fabtap " #command " " arguments, text},
#define SHAPER_EXAMPLE(arguments, text) {"shaper", "fabtap-shaper " arguments, text},
#include "options.def"
    {0}};

const cli_exit_row CLI_EXITS[] = {
#define EXIT(code, groups, brief, text) {code, groups, brief, text},
#include "options.def"
    {0}};

const char CLI_PURPOSE[] = "shows what the timing and volume of a training fabric's traffic give away";

const char CLI_ABOUT_INPUT[] = "INPUT is a pcap, pcapng, .ftap or CSV table (plain, gzip or zstd), a directory of "
                               "them, or - for standard input. Several inputs are merged by time.";

bool cli_is_listed(const cli_option_row *option, const cli_command_row *command, cli_section section) {
    const unsigned shared = option->group & command->groups;
    return shared && section == (shared & COMMON ? COMMON_OPTIONS : shared & INPUT ? INPUT_OPTIONS : OWN_OPTIONS);
}
