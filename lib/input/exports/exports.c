/* Picks the reader for a file, and takes a table of any form through its rows. */
#include "input/exports/readers.h"

#include "trace/origin.h"

#include <inttypes.h>
#include <stdlib.h>

/* Ratings of a header. An incomplete one is rated by its number of known columns. */
enum { POSSIBLE = 2, LIKELY = 3, COMPLETE = 4 };

static size_t rate_as(const ft_table_form *form, const ft_rows *rows, const ft_renames *renames) {
    const ft_header_fit fit = form->fit(rows, renames);
    const bool is_prose = rows->separator == ' ' && rows->count > 2 * fit.known_fields;
    if (is_prose || fit.known_fields < POSSIBLE) return 0;
    if (fit.is_complete) return COMPLETE + fit.known_fields;
    return fit.known_fields < LIKELY ? POSSIBLE : LIKELY;
}

/* NULL if the current row is no header. */
static const ft_table_form *best_form(const ft_rows *rows, const ft_renames *renames, size_t *rating) {
    static const ft_table_form *const FORMS[] = {&FT_PAIR_TABLE, &FT_LONG_TABLE, &FT_WIDE_TABLE};
    const ft_table_form *best = NULL;
    *rating = 0;
    for (size_t i = 0; i < FT_COUNT(FORMS) && *rating < COMPLETE; i++) {
        const size_t own = rate_as(FORMS[i], rows, renames);
        if (own > *rating) *rating = own, best = FORMS[i];
    }
    return best;
}

static size_t rate_header(const ft_rows *rows, bool in_comment, const void *renames) {
    size_t rating;
    best_form(rows, renames, &rating);
    return in_comment && rating < COMPLETE ? 0 : rating;
}

static ft_status read_header(ft_table *t, const ft_table_form *form, int *origin_field, ft_error *err) {
    t->form = form;
    t->field_count = t->rows.seen;
    *origin_field = ft_find_field(&t->rows, FT_ORIGIN_COLUMN);
    return form->read_header(t, err);
}

/* A row that cannot be read may be the header of a file that was appended, a footer, or where the file was cut. */
static ft_status recover(ft_table *t, const ft_error *fault, int *origin_field, ft_error *err) {
    const ft_rows *rows = &t->rows;
    if (fault->code != FT_ERR_FORMAT) return ft_fail(err, fault->code, "%s", fault->message);
    size_t rating;
    const ft_table_form *form = best_form(rows, &t->exports->renames, &rating);
    if (rating >= COMPLETE) return read_header(t, form, origin_field, err);
    const char *why = t->form->why_no_data(t);
    if (why)
        ft_remark(t->exports->notes, "%.300s, line %" PRIu64 " was skipped: %s", t->exports->file, rows->line, why);
    else if (rows->text.unfinished && rows->count < t->field_count)
        ft_stream_damaged(rows->text.stream, "is cut short in line %" PRIu64, rows->line);
    else
        return ft_fail(err, fault->code, "%s", fault->message);
    return FT_OK;
}

static ft_status read_table(ft_table *t, bool named, bool *is_table, ft_error *err) {
    ft_exports *e = t->exports;
    ft_rows *rows = &t->rows;
    size_t rating = ft_rows_find_header(rows, rate_header, &e->renames, COMPLETE);
    const ft_table_form *form = rating ? best_form(rows, &e->renames, &rating) : NULL;
    *is_table = form && (named || rating >= (form == &FT_PAIR_TABLE ? LIKELY : COMPLETE));
    if (!*is_table) return FT_OK;
    int origin_field;
    FT_TRY(ft_counters_begin_file(e->counters, e->file, err));
    FT_TRY(read_header(t, form, &origin_field, err));
    ft_error fault;
    while (ft_rows_next(rows)) {
        if (rows->text.unfinished && rows->text.stream->failure.code != FT_OK) break; /* a number may lack digits */
        if (ft_rows_check_width(rows, t->field_count, &fault) != FT_OK || t->form->read_row(t, &fault) != FT_OK)
            FT_TRY(recover(t, &fault, &origin_field, err));
        else if (origin_field == FT_NO_FIELD)
            e->hosts->trace->totals.origin |= FT_ORIGIN_RECORDED;
        else
            e->hosts->trace->totals.origin |= ft_origin_named(ft_rows_field(rows, origin_field));
    }
    e->hosts->inventory.input_lacks_zone |= t->cells.has_zoneless_dates;
    return ft_cells_end(&t->cells, e->notes, err);
}

static ft_status read_any(ft_table *t, bool named, bool *is_export, ft_error *err) {
    ft_exports *e = t->exports;
    const bool is_prometheus = ft_is_prometheus(&t->rows.text);
    *is_export = is_prometheus || ft_is_dmon(&t->rows.text);
    if (!*is_export) return read_table(t, named, is_export, err);
    e->hosts->trace->totals.origin |= FT_ORIGIN_RECORDED;
    FT_TRY(ft_counters_begin_file(e->counters, e->file, err));
    return is_prometheus ? ft_read_prometheus(e, &t->rows.text, err) : ft_read_dmon(e, &t->rows, err);
}

ft_status ft_exports_read(ft_exports *e, ft_stream *stream, bool named, bool *is_export, ft_error *err) {
    ft_table t = {.exports = e, .cells.rows = &t.rows};
    e->file = stream->name;
    e->current = (struct ft_file_series){0};
    ft_rows_open(&t.rows, stream);
    const ft_status status = read_any(&t, named, is_export, err);
    ft_clear_value_columns(&t);
    ft_rows_close(&t.rows);
    return status == FT_OK ? ft_report_skipped_series(e, err) : status;
}

ft_status ft_exports_rename(ft_exports *e, const char *list, ft_error *err) {
    FT_TRY(ft_parse_renames(list, &e->renames, err));
    for (const ft_rename *r = e->renames.at; r < e->renames.at + e->renames.count; r++) {
        ft_header labels = ft_empty_header();
        ft_add_label(&labels, NULL, 0, r->to);
        if (!labels.found && !ft_is_pair_column(r->to) && !ft_metric_named(r->to, NULL, &(ft_metric){0}))
            return ft_fail(err, FT_ERR_ARGUMENT,
                           "no column is known as '%.60s'; before the = put a name such as time_ms, src, dst, bytes, "
                           "host, switch, port, tx_bytes or rx_gbps, and after it the name in the file",
                           r->to);
    }
    return FT_OK;
}

ft_status ft_exports_finish(ft_exports *e, ft_error *err) {
    FT_TRY(ft_finish_records(e, err));
    return ft_drop_rival_series(e, err);
}

void ft_exports_clear(ft_exports *e) {
    free(e->renames.text);
    ft_map_clear(&e->pairs_by_name);
    ft_map_clear(&e->look_alikes);
    free(e->pairs);
    free(e->records);
    free(e->series);
    *e = (ft_exports){0};
}
