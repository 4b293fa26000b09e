/* Tables of ports' counters. A long table has a row for each poll of each port. A wide one, as Grafana exports it, has
 * a row for each poll and a column for each series. */
#include "input/exports/readers.h"

#include "base/array.h"
#include "input/exports/legend.h"
#include "input/pcap/reader.h"
#include "trace/origin.h"

#include <stdlib.h>
#include <string.h>

typedef struct ft_value_column {
    int field;
    char *name;
    ft_metric metric;
} value_column;

static bool has(const ft_header *h, int label) { return h->field[label] != FT_NO_FIELD; }
static const char *cell(const ft_table *t, int label) { return ft_rows_field(&t->rows, t->header.field[label]); }

void ft_clear_value_columns(ft_table *t) {
    for (size_t i = 0; i < t->value_column_count; i++) free(t->value_columns[i].name);
    free(t->value_columns);
    free(t->series);
    ft_map_clear(&t->ports_by_labels);
    t->value_columns = NULL;
    t->series = NULL;
    t->value_column_count = t->value_column_capacity = t->series_count = t->series_capacity = 0;
}

static ft_status add_value_column(ft_table *t, int field, ft_metric metric, ft_error *err) {
    if (!FT_RESERVE(t->value_columns, t->value_column_capacity, t->value_column_count + 1))
        return ft_out_of_memory(err);
    value_column *added = &t->value_columns[t->value_column_count++];
    *added = (value_column){field, strdup(ft_rows_field(&t->rows, field)), metric};
    return added->name ? FT_OK : ft_out_of_memory(err);
}

/* Appends one series for each value column. Each is opened at its first value, whose unit may say that it is a rate. */
static ft_status add_series(ft_table *t, ft_error *err) {
    if (!FT_RESERVE(t->series, t->series_capacity, t->series_count + t->value_column_count))
        return ft_out_of_memory(err);
    for (size_t i = 0; i < t->value_column_count; i++) t->series[t->series_count++] = (ft_port_series){0};
    return FT_OK;
}

static ft_header labels_of(const ft_rows *rows, const ft_renames *renames) {
    ft_header header = ft_empty_header();
    for (int field = 0; (size_t)field < rows->count; field++)
        ft_add_label(&header, renames, field, ft_rows_field(rows, field));
    return header;
}

/* Grafana and InfluxDB write Unix time in milliseconds or nanoseconds under a plain "Time". Only one unit puts a number
 * that large before the year 2106. */
static ft_status read_time(ft_table *t, int64_t *time_ns, ft_error *err) {
    double *unit_ns = &t->header.unit_ns[FT_LABEL_TIME];
    ft_numeral n;
    if (*unit_ns == 0 && !t->cells.highest_bare_ns && ft_numeral_parse(cell(t, FT_LABEL_TIME), &n)) {
        const long double number = ft_numeral_value(&n, '.');
        for (*unit_ns = 1e9; *unit_ns > 1 && number * *unit_ns > FT_LATEST_S * FT_NS_PER_S;) *unit_ns /= 1000;
        if (*unit_ns == 1e9) *unit_ns = 0;
    }
    return ft_cell_time(&t->cells, t->header.field[FT_LABEL_TIME], "the time", *unit_ns, time_ns, err);
}

typedef ft_status series_opener(ft_table *t, const value_column *column, ft_port_series *series, ft_error *err);

static ft_status read_value(ft_table *t, const value_column *column, int64_t time_ns, ft_port_series *series,
                            series_opener *open, ft_error *err) {
    const char *text = ft_rows_field(&t->rows, column->field);
    if (series->is_open && series->counter == FT_NONE) return FT_OK;
    if ((*text < '0' || *text > '9') && (ft_is_missing(text) || strcmp(text, "undefined") == 0)) return FT_OK;
    ft_metric *metric = &series->metric;
    ft_byte_unit unit = {metric->scale, metric->unit == FT_READS_RATES};
    uint64_t value;
    FT_TRY(ft_cell_bytes(&t->cells, column->field, column->name, &unit, &value, err));
    if (unit.bytes > metric->scale && !unit.per_second && !t->exports->counters->increments)
        return ft_rows_fail(&t->rows, err,
                            "'%.60s' is rounded too far to be a running total; export the values unformatted, or give "
                            "--increments if each is the bytes of one interval",
                            text);
    if (!series->is_open) {
        if (unit.per_second) metric->unit = FT_READS_RATES;
        FT_TRY(open(t, column, series, err));
    }
    if (value > 0 && unit.per_second != (metric->unit == FT_READS_RATES))
        return ft_rows_fail(&t->rows, err, "%.100s mixes rates and other values, as in '%.60s'", column->name, text);
    return ft_port_series_add(t->exports, series, time_ns, value, err);
}

static const char *why_no_data(const ft_table *t) {
    return strpbrk(cell(t, FT_LABEL_TIME), "0123456789") ? NULL : "it has no time";
}

static bool names_device(const ft_header *h) {
    for (int label = FT_LABEL_HOST; label <= FT_LABEL_DEVICE; label++)
        if (has(h, label)) return true;
    return false;
}

/* A column such as tx_bytes. */
static bool is_metric_column(const ft_rows *rows, int field, const ft_renames *renames, ft_metric *metric) {
    return ft_metric_named(ft_rows_field(rows, field), renames, metric) && metric->direction != FT_PORT_DIRECTIONS &&
           !strchr(ft_rows_field(rows, field), '{');
}

static ft_header_fit fit_long(const ft_rows *rows, const ft_renames *renames) {
    enum { MAX_FIELDS = 1024 };
    if (rows->count > MAX_FIELDS) return (ft_header_fit){0};
    const ft_header h = labels_of(rows, renames);
    size_t metrics = 0;
    for (int field = 0; h.found && (size_t)field < rows->count; field++)
        metrics += is_metric_column(rows, field, renames, &(ft_metric){0});
    if (ft_find_field(rows, "dst") != FT_NO_FIELD || ft_find_field(rows, "destination") != FT_NO_FIELD)
        return (ft_header_fit){0};
    /* `bytes` without a direction is more likely from a table of pairs that lacks a column. */
    const bool has_value =
        has(&h, FT_LABEL_VALUE) && (h.rank[FT_LABEL_VALUE] <= FT_RANK_SPELLING || has(&h, FT_LABEL_DIRECTION));
    return (ft_header_fit){h.found + metrics, has(&h, FT_LABEL_TIME) && names_device(&h) && (metrics || has_value)};
}

static ft_status read_long_header(ft_table *t, ft_error *err) {
    const ft_renames *renames = &t->exports->renames;
    const ft_header *h = &t->header;
    t->header = labels_of(&t->rows, renames);
    ft_clear_value_columns(t);
    ft_metric metric;
    for (int field = 0; (size_t)field < t->rows.count; field++)
        if (is_metric_column(&t->rows, field, renames, &metric)) FT_TRY(add_value_column(t, field, metric, err));
    if (t->value_column_count) {
        t->header.field[FT_LABEL_METRIC] = t->header.field[FT_LABEL_DIRECTION] = FT_NO_FIELD;
    } else if (fit_long(&t->rows, renames).is_complete) {
        ft_metric_named(FT_UNNAMED_METRIC, renames, &metric);
        if (h->rank[FT_LABEL_VALUE] > FT_RANK_SPELLING) metric.unit = FT_READS_UNSTATED; /* it is called bytes */
        FT_TRY(add_value_column(t, h->field[FT_LABEL_VALUE], metric, err));
    }
    const char *missing = !has(h, FT_LABEL_TIME)   ? "time_s"
                          : !names_device(h)       ? "host"
                          : !t->value_column_count ? "tx_bytes"
                                                   : NULL;
    if (missing)
        return ft_rows_fail(&t->rows, err,
                            "the header has no %s column; a table of ports has time_s,host,port,tx_bytes,rx_bytes, and "
                            "--columns %s=NAME reads another column as that one",
                            missing, missing);
    for (int label = 0; label < FT_LABEL_COUNT; label++)
        if (h->is_repeated[label] && has(h, label))
            return ft_rows_fail(&t->rows, err, "two columns could be '%.60s'; rename one", cell(t, label));
    return FT_OK;
}

static ft_status open_long(ft_table *t, const value_column *column, ft_port_series *series, ft_error *err) {
    (void)column;
    ft_series_labels labels;
    bool names_any = false;
    for (int label = 0; label < FT_LABEL_COUNT; label++) {
        labels.of[label] = cell(t, label);
        names_any |= label >= FT_LABEL_HOST && label <= FT_LABEL_DEVICE && *labels.of[label];
    }
    if (!names_any) return ft_rows_fail(&t->rows, err, "the host is empty");
    return ft_port_series_open(t->exports, &labels, series, err);
}

static ft_status read_long_row(ft_table *t, ft_error *err) {
    int64_t time_ns;
    FT_TRY(read_time(t, &time_ns, err));
    if (t->rows.text.unfinished && t->rows.seen < t->field_count) return ft_rows_fail(&t->rows, err, "it is cut short");
    uint64_t hash = 0;
    for (int label = FT_LABEL_METRIC; label < FT_LABEL_COUNT; label++)
        if (has(&t->header, label)) hash = ft_hash_text(hash + 1, cell(t, label));
    size_t first = t->next_series; /* each poll usually lists its ports in the same order, which saves a cache miss */
    if (first >= t->series_count || t->series[first].labels_hash != hash) {
        first = ft_map_intern(&t->ports_by_labels, hash, (uint32_t)t->series_count);
        if (first == FT_NONE) return ft_out_of_memory(err);
        if (first == t->series_count) FT_TRY(add_series(t, err));
        t->series[first].labels_hash = hash;
    }
    t->next_series = first + t->value_column_count;
    for (size_t i = 0; i < t->value_column_count; i++) {
        const value_column *column = &t->value_columns[i];
        ft_port_series *series = &t->series[first + i];
        if (!series->is_open) {
            series->metric = column->metric;
            const char *name = cell(t, FT_LABEL_METRIC);
            if (*name && !ft_metric_named(name, &t->exports->renames, &series->metric))
                ft_port_series_skip(t->exports, name, series);
        }
        FT_TRY(read_value(t, column, time_ns, series, open_long, err));
    }
    return FT_OK;
}

/* How the columns beside the time are named. */
typedef struct {
    size_t explicit, numbered, plain; /* as a series, as a host such as gpu01, or with any other word */
    bool has_other_form;              /* one is a column of a long table, or of a table of pairs */
} legend_counts;

static bool is_legend(const ft_rows *rows, const ft_header *h, int field) {
    const char *name = ft_rows_field(rows, field);
    return field != h->field[FT_LABEL_TIME] && *name && !ft_same_column(name, FT_ORIGIN_COLUMN);
}

static bool has_digit(const char *text) { return strpbrk(text, "0123456789"); }

static legend_counts count_legends(const ft_rows *rows, const ft_header *h, const ft_renames *renames) {
    legend_counts counts = {.has_other_form = h->found > 1};
    for (int field = 0; (size_t)field < rows->count && !counts.has_other_form; field++) {
        const char *name = ft_rows_field(rows, field);
        if (!is_legend(rows, h, field)) continue;
        ft_legend legend;
        ft_legend_read(name, renames, &legend);
        ++*(legend.is_explicit ? &counts.explicit : has_digit(name) ? &counts.numbered : &counts.plain);
        counts.has_other_form =
            ft_is_pair_column(name) || (!strchr(name, ' ') && is_metric_column(rows, field, renames, &(ft_metric){0}));
    }
    return counts;
}

/* Many tables have a time and numbers, so the columns must look like series. Grafana's own "Time" vouches for any. */
static ft_header_fit fit_wide(const ft_rows *rows, const ft_renames *renames) {
    if (rows->separator == ' ') return (ft_header_fit){0};
    const ft_header h = labels_of(rows, renames);
    if (!has(&h, FT_LABEL_TIME)) return (ft_header_fit){0};
    const legend_counts c = count_legends(rows, &h, renames);
    const bool is_grafana = strcmp(ft_rows_field(rows, h.field[FT_LABEL_TIME]), "Time") == 0;
    const bool fits =
        c.explicit || (c.numbered >= 2 && c.numbered > 2 * c.plain) || (is_grafana && c.numbered + c.plain >= 2);
    return fits && !c.has_other_form ? (ft_header_fit){rows->count, true} : (ft_header_fit){0};
}

static ft_status read_wide_header(ft_table *t, ft_error *err) {
    t->header = labels_of(&t->rows, &t->exports->renames);
    ft_clear_value_columns(t);
    if (t->header.is_repeated[FT_LABEL_TIME])
        return ft_rows_fail(&t->rows, err, "two columns could be the time; in Grafana, join the series by time");
    const legend_counts c = count_legends(&t->rows, &t->header, &t->exports->renames);
    for (int field = 0; (size_t)field < t->rows.count; field++) {
        const char *name = ft_rows_field(&t->rows, field);
        if (!is_legend(&t->rows, &t->header, field)) continue;
        ft_legend legend;
        ft_legend_read(name, &t->exports->renames, &legend);
        const bool is_odd =
            !legend.is_explicit && !has_digit(name) && c.explicit + c.numbered >= c.plain; /* as Total is */
        if (legend.counts_bytes && !is_odd)
            FT_TRY(add_value_column(t, field, legend.metric, err));
        else
            ft_port_series_skip(t->exports, name, &(ft_port_series){0});
    }
    FT_TRY(add_series(t, err));
    for (size_t i = 0; i < t->value_column_count; i++) t->series[i].metric = t->value_columns[i].metric;
    return FT_OK;
}

static ft_status open_wide(ft_table *t, const value_column *column, ft_port_series *series, ft_error *err) {
    ft_legend legend;
    ft_legend_read(column->name, &t->exports->renames, &legend);
    return ft_port_series_open(t->exports, &legend.labels, series, err);
}

static ft_status read_wide_row(ft_table *t, ft_error *err) {
    int64_t time_ns;
    FT_TRY(read_time(t, &time_ns, err));
    if (t->rows.text.unfinished && t->rows.seen < t->field_count) return ft_rows_fail(&t->rows, err, "it is cut short");
    for (size_t i = 0; i < t->value_column_count; i++)
        FT_TRY(read_value(t, &t->value_columns[i], time_ns, &t->series[i], open_wide, err));
    return FT_OK;
}

const ft_table_form FT_LONG_TABLE = {fit_long, read_long_header, read_long_row, why_no_data};
const ft_table_form FT_WIDE_TABLE = {fit_wide, read_wide_header, read_wide_row, why_no_data};
