/* The output of `dcgmi dmon`: a header that starts with #Entity, and then a row such as "GPU 0  1620  2220" for each
 * GPU at each poll. It names neither its node nor any time. */
#include "input/exports/readers.h"

#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_GPUS = 64, MAX_METRICS = 4, ENTITY_FIELDS = 2 };

typedef struct {
    ft_exports *exports;
    ft_cells cells;
    char node[FT_MAX_NAME_BYTES + 1];
    size_t field_count, metric_count;
    int fields[MAX_METRICS];
    ft_metric metrics[MAX_METRICS];
    struct {
        int64_t time_ns; /* of its last row */
        ft_port_series series[MAX_METRICS];
    } gpus[MAX_GPUS];
} dmon_reader;

/* Older releases put a space after the #. */
static size_t rate_header(const ft_rows *rows, bool in_comment, const void *context) {
    (void)context;
    return in_comment && rows->separator == ' ' && rows->count > 1 && strcmp(ft_rows_field(rows, 0), "Entity") == 0;
}

bool ft_is_dmon(ft_text *text) {
    const char *first = text->buffer ? text->buffer + strspn(text->buffer, " \t\r\n") : "";
    return *first == '#' && strncmp(first + 1 + strspn(first + 1, " "), "Entity ", 7) == 0;
}

/* The file's name, less its folder and extensions, stands for the node. */
static void name_node(dmon_reader *r) {
    const char *path = r->cells.rows->text.stream->path, *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    snprintf(r->node, sizeof r->node, "%s", strcmp(path, "-") == 0 ? "node" : name);
    for (char *dot; (dot = strrchr(r->node, '.')) && dot > r->node &&
                    ft_place_among("gz zst txt log out dmon", dot + 1, strlen(dot + 1));)
        *dot = '\0';
}

static ft_status read_header(dmon_reader *r, ft_rows *rows, ft_error *err) {
    ft_rows_find_header(rows, rate_header, NULL, 1);
    r->field_count = rows->count + ENTITY_FIELDS - 1;
    for (int field = 1; (size_t)field < rows->count && r->metric_count < MAX_METRICS; field++) {
        ft_metric *metric = &r->metrics[r->metric_count];
        if (ft_metric_named(ft_rows_field(rows, field), &r->exports->renames, metric))
            r->fields[r->metric_count++] = field + ENTITY_FIELDS - 1;
    }
    if (r->metric_count == 0)
        return ft_rows_fail(
            rows, err,
            "the header has no NVLTX, NVLRX, PCITX or PCIRX column; run 'dcgmi dmon -e 1009,1010,1011,1012'");
    if (r->exports->sample_interval_ns > 0) return FT_OK;
    return ft_fail(err, FT_ERR_ARGUMENT,
                   "%.300s is from 'dcgmi dmon', which prints no times; give the delay that it ran with, as in "
                   "--sample-interval 100ms for -d 100, or 1s without -d",
                   r->exports->file);
}

static ft_status read_row(dmon_reader *r, ft_rows *rows, ft_error *err) {
    const char *id = ft_rows_field(rows, 1);
    char *end;
    const unsigned long gpu = strtoul(id, &end, 10);
    if (rows->count != r->field_count)
        return ft_rows_fail(rows, err, "it has %zu fields, and the header asks for %zu", rows->count, r->field_count);
    if (*end || gpu >= MAX_GPUS) return ft_rows_fail(rows, err, "'%.60s' is not the number of a GPU, below 64", id);
    if (r->gpus[gpu].time_ns > FT_END_OF_TIME_NS) return ft_rows_fail(rows, err, "it is past the year 2096");
    const int64_t time_ns = r->gpus[gpu].time_ns += r->exports->sample_interval_ns;
    for (size_t i = 0; i < r->metric_count; i++) {
        if (ft_is_missing(ft_rows_field(rows, r->fields[i]))) continue;
        ft_port_series *series = &r->gpus[gpu].series[i];
        if (!series->is_open) {
            series->metric = r->metrics[i];
            const ft_series_labels labels = {{[FT_LABEL_HOST] = r->node, [FT_LABEL_GPU] = id}};
            FT_TRY(ft_port_series_open(r->exports, &labels, series, err));
        }
        uint64_t value;
        FT_TRY(ft_cell_bytes(&r->cells, r->fields[i], "the rate", &(ft_byte_unit){series->metric.scale, true}, &value,
                             err));
        FT_TRY(ft_port_series_add(r->exports, series, time_ns, value, err));
    }
    return FT_OK;
}

ft_status ft_read_dmon(ft_exports *e, ft_rows *rows, ft_error *err) {
    dmon_reader r = {e, .cells.rows = rows};
    name_node(&r);
    FT_TRY(read_header(&r, rows, err));
    while (ft_rows_next(rows)) {
        if (strcmp(ft_rows_field(rows, 0), "GPU") != 0) continue; /* the header's second line, or a MIG instance */
        if (rows->text.unfinished && (rows->count < r.field_count || rows->text.stream->failure.code != FT_OK))
            ft_stream_damaged(rows->text.stream, "is cut short in its last line");
        else
            FT_TRY(read_row(&r, rows, err));
    }
    return ft_cells_end(&r.cells, e->notes, err);
}
