/* Recognises fabtap's own outputs by their content, since a file's name does not say what wrote it. */
#include "output/file/outfile.h"

#include "input/pcap/origin.h"
#include "trace/ftap/ftap.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    char bytes[1024]; /* with a zero byte after the last */
    size_t count;
} head;

static head head_of(FILE *file) {
    head h = {0};
    if (fseek(file, 0, SEEK_SET) == 0) h.count = fread(h.bytes, 1, sizeof h.bytes - 1, file);
    return h;
}

static bool starts_with(const char *text, const char *start) { return strncmp(text, start, strlen(start)) == 0; }

ft_output_kind ft_recognise_output(FILE *file) {
    static const struct {
        ft_output_kind kind;
        const char *start, *mark;
    } MARKS[] = {{FT_OUTPUT_PAGE, "<!doctype html>", "\n<meta name=\"generator\" content=\"fabtap"},
                 {FT_OUTPUT_PERFETTO, "{\"generator\":\"fabtap ", ""},
                 {FT_OUTPUT_FEATURES, "capture,defense,", ""},
                 {FT_OUTPUT_METRICS, "# HELP fabtap_", ""},
                 {FT_OUTPUT_TRUTH, "{\n  \"schema\": 1,\n  \"generated\": true,", ""},
                 {FT_OUTPUT_TABLE, FT_GENERATED_TABLE_HEADER, ""},
                 {FT_OUTPUT_PCAP, "\x4D\x3C\xB2\xA1", ""}};
    const head h = head_of(file);
    for (size_t i = 0; i < FT_COUNT(MARKS); i++)
        if (starts_with(h.bytes, MARKS[i].start) && strstr(h.bytes, MARKS[i].mark)) return MARKS[i].kind;
    return ft_ftap_sniff(h.bytes, h.count) ? FT_OUTPUT_FTAP : FT_OUTPUT_UNKNOWN;
}

ft_output_kind ft_output_kind_of(const char *path) {
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    if (!file) return FT_OUTPUT_UNKNOWN;
    const ft_output_kind kind = ft_recognise_output(file);
    fclose(file);
    return kind;
}

/* Checks every line, because a user may have appended to a text file. */
static bool all_lines(FILE *file, bool (*is_ours)(const char *line)) {
    char *line = NULL;
    size_t room = 0;
    bool all = fseek(file, 0, SEEK_SET) == 0;
    while (all && getline(&line, &room, file) > 0) all = is_ours(line);
    free(line);
    return all && feof(file);
}

static bool is_our_metric(const char *line) {
    return starts_with(line, "fabtap_") || starts_with(line, "# HELP fabtap_") || starts_with(line, "# TYPE fabtap_");
}

static bool is_generated_row(const char *line) {
    const char *last = strrchr(line, ',');
    return (last && strcmp(last, ",generated\n") == 0) || strcmp(line, FT_GENERATED_TABLE_HEADER) == 0;
}

/* The origin that all parts of the file share, or 0. */
static uint32_t origin_of_ftap(FILE *file) {
    ft_parts parts = {0};
    uint32_t origin =
        ft_ftap_read_file(file, FT_FTAP_TOTALS_ONLY, &parts) && parts.count ? parts.at[0]->trace->totals.origin : 0;
    for (size_t i = 1; i < parts.count; i++)
        if (parts.at[i]->trace->totals.origin != origin) origin = 0;
    ft_parts_clear(&parts);
    return origin;
}

/* Other captures may have been joined to it, so every record must be one that fabtap could have written. */
static uint32_t origin_of_pcap(FILE *file) {
    enum { ETHERNET = 1, LONGEST_RECORD = 256 };
    uint32_t header[6], words[4];
    uint8_t frame[LONGEST_RECORD];
    if (fseek(file, 0, SEEK_SET) != 0 || fread(header, sizeof header, 1, file) != 1) return 0;
    const uint32_t origin = ft_origin_of_snap_bytes(le32toh(header[4]));
    ft_record record = {frame, .link_type = (uint16_t)le32toh(header[5])};
    while (origin && fread(words, sizeof words, 1, file) == 1) {
        record.captured_bytes = le32toh(words[2]);
        if (record.captured_bytes > sizeof frame || fread(frame, record.captured_bytes, 1, file) != 1 ||
            (record.link_type == ETHERNET && ft_origin_of_frame(&record) != origin))
            return 0;
    }
    return ferror(file) ? 0 : origin;
}

uint32_t ft_origin_of_output(FILE *file, ft_output_kind kind) {
    uint32_t origin = 0;
    if (kind == FT_OUTPUT_FTAP) origin = origin_of_ftap(file);
    if (kind == FT_OUTPUT_TABLE && all_lines(file, is_generated_row)) origin = FT_ORIGIN_GENERATED;
    if (kind == FT_OUTPUT_PCAP) origin = origin_of_pcap(file);
    return origin & FT_ORIGIN_RECORDED ? 0 : origin;
}

/* A manifest can have the columns capture and defense too, but not the observer's features. */
static bool has_our_features(FILE *file) { return strstr(head_of(file).bytes, ",bytes,byte_rate,packet_rate,"); }

bool ft_can_be_made_again(FILE *file, ft_output_kind kind, uint32_t origin) {
    switch (kind) {
    case FT_OUTPUT_PAGE:
    case FT_OUTPUT_PERFETTO:
    case FT_OUTPUT_TRUTH: return true;
    case FT_OUTPUT_FEATURES: return has_our_features(file);
    case FT_OUTPUT_METRICS: return all_lines(file, is_our_metric);
    default: break;
    }
    /* The output of `defend` on a recording may be the only remaining copy of that job. */
    const uint32_t old = origin ? ft_origin_of_output(file, kind) : 0;
    return old & FT_ORIGIN_GENERATED && (old & FT_ORIGIN_SIMULATED) == (origin & FT_ORIGIN_SIMULATED);
}
