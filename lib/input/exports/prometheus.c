/* The answer of Prometheus's HTTP API to a range query:
 *
 *   {"status": "success", "data": {"resultType": "matrix", "result": [{"metric": {...}, "values": [[time, "value"],
 * ...]}]}}
 *
 * An hour of a large fabric takes gigabytes, so the document is never held whole. This file walks its outer levels and
 * its samples, and Jansson parses everything else. */
#include "input/exports/readers.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/units.h"
#include "input/pcap/reader.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_VALUE_BYTES = 1 << 17, MAX_SAMPLE_BYTES = 128 };

typedef struct {
    int64_t time_ns;
    uint64_t whole;
    uint32_t billionths;
} sample;

typedef struct {
    ft_exports *exports;
    ft_text *text;
    size_t series_count;
    bool has_negatives;

    /* Of the current series. Its labels may come after its samples. */
    json_t *labels;
    sample *samples;
    size_t sample_count, sample_capacity;
} json_reader;

/* The unread text, of which there are `count` bytes or more unless the file ends first. */
static const char *look(ft_text *t, size_t count) {
    while (t->filled - t->at < count && ft_text_decode_more(t)) continue;
    return t->buffer + t->at;
}

bool ft_is_prometheus(ft_text *text) {
    const char *start = text->buffer ? look(text, MAX_VALUE_BYTES) : "";
    if (start[strspn(start, " \t\r\n")] != '{') return false;
    return strstr(start, "\"resultType\"") || strstr(start, "\"errorType\"") ||
           (strstr(start, "\"result\"") && strstr(start, "\"metric\"") && strstr(start, "\"values\""));
}

/* Skips blanks, and gives the next byte; 0 at the end. */
static char peek(ft_text *t) {
    for (;; t->at++) {
        const char next = *look(t, 1);
        if (next != ' ' && next != '\n' && next != '\r' && next != '\t') return next;
    }
}

static bool take(ft_text *t, char wanted) {
    if (peek(t) != wanted) return false;
    t->at++;
    return true;
}

/* A fault at the very end is damage: the samples before it still hold. */
static ft_status fail(const json_reader *r, bool at_end, const char *expected, ft_error *err) {
    ft_text *t = r->text;
    if (at_end || (!peek(t) && t->at == t->filled)) ft_stream_damaged(t->stream, "is cut short");
    return ft_fail(err, FT_ERR_FORMAT,
                   "%.200s is not JSON from Prometheus: after %zu series, '%.40s' stands where %s should",
                   r->exports->file, r->series_count, look(t, MAX_SAMPLE_BYTES), expected);
}

static ft_status read_value(const json_reader *r, json_t **value, ft_error *err) {
    ft_text *t = r->text;
    json_error_t why;
    const char *start = look(t, MAX_VALUE_BYTES);
    const size_t left = t->filled - t->at;
    *value = json_loadb(start, left, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, &why);
    if (!*value) return fail(r, left < MAX_VALUE_BYTES && (size_t)why.position >= left, "a value", err);
    t->at += (size_t)why.position;
    return FT_OK;
}

/* The fast path, for a sample as Prometheus writes it: [1700000000.1,"123"] */
static bool take_plain_sample(ft_text *t, sample *s) {
    const char *start = look(t, MAX_SAMPLE_BYTES), *at = start;
    uint64_t seconds;
    uint32_t fraction_ns;
    if (*at != '[' || !(at = ft_parse_plain(at + 1, &seconds, &fraction_ns)) || *at != ',' || seconds >= FT_LATEST_S)
        return false;
    at += 1 + (at[1] == ' ');
    if (*at != '"' || !(at = ft_parse_plain(at + 1, &s->whole, &s->billionths))) return false;
    while (*at >= '0' && *at <= '9') at++;
    if (at[0] != '"' || at[1] != ']') return false;
    s->time_ns = (int64_t)seconds * FT_NS_PER_S + fraction_ns;
    t->at += (size_t)(at + 2 - start);
    return true;
}

/* `*is_known` is false for NaN, an infinity or null, and for a negative number, which no counter of bytes has. */
static ft_status read_any_sample(json_reader *r, sample *s, bool *is_known, ft_error *err) {
    json_t *pair;
    FT_TRY(read_value(r, &pair, err));
    const json_t *time = json_array_get(pair, 0), *value = json_array_get(pair, 1);
    const double seconds = json_is_number(time) ? json_number_value(time) : -1;
    char *end = "";
    const double number = json_is_string(value)   ? ft_strtod(json_string_value(value), &end)
                          : json_is_number(value) ? json_number_value(value)
                                                  : NAN;
    const bool is_valid = value && seconds >= 0 && seconds < FT_LATEST_S && !*end;
    *is_known = number >= 0 && number < 0x1p64 && end != json_string_value(value);
    json_decref(pair);
    if (!is_valid)
        return ft_fail(err, FT_ERR_FORMAT,
                       "%.300s: series %zu has a sample that is not a Unix time in seconds and a number",
                       r->exports->file, r->series_count + 1);
    r->has_negatives |= number < 0 && isfinite(number);
    if (*is_known) /* a double holds Unix time to a microsecond */
        *s = (sample){llround(seconds * 1e6) * 1000, (uint64_t)number, (uint32_t)((number - floor(number)) * 1e9)};
    return FT_OK;
}

static ft_status read_sample(json_reader *r, ft_error *err) {
    if (!FT_RESERVE(r->samples, r->sample_capacity, r->sample_count + 1)) return ft_out_of_memory(err);
    sample *s = &r->samples[r->sample_count];
    bool is_known = true;
    peek(r->text);
    if (!take_plain_sample(r->text, s)) FT_TRY(read_any_sample(r, s, &is_known, err));
    r->sample_count += is_known;
    return FT_OK;
}

static inline ft_status read_array(json_reader *r, ft_status (*read_element)(json_reader *, ft_error *),
                                   ft_error *err) {
    if (!take(r->text, '[')) return fail(r, false, "an array", err);
    if (take(r->text, ']')) return FT_OK;
    do FT_TRY(read_element(r, err));
    while (take(r->text, ','));
    return take(r->text, ']') ? FT_OK : fail(r, false, "',' or ']'", err);
}

typedef ft_status member_reader(json_reader *r, const char *key, ft_error *err);

static ft_status read_object(json_reader *r, member_reader *read_member, ft_error *err) {
    if (!take(r->text, '{')) return fail(r, false, "an object", err);
    if (take(r->text, '}')) return FT_OK;
    do {
        json_t *key;
        if (peek(r->text) != '"') return fail(r, false, "a key", err);
        FT_TRY(read_value(r, &key, err));
        const ft_status status =
            take(r->text, ':') ? read_member(r, json_string_value(key), err) : fail(r, false, "':'", err);
        json_decref(key);
        FT_TRY(status);
    } while (take(r->text, ','));
    return take(r->text, '}') ? FT_OK : fail(r, false, "',' or '}'", err);
}

/* Reads a member that is not on the way to the samples. Some say that the query went wrong. */
static ft_status read_other(json_reader *r, const char *key, ft_error *err) {
    json_t *value;
    FT_TRY(read_value(r, &value, err));
    const char *text = json_string_value(value), *warning = json_string_value(json_array_get(value, 0));
    const char *file = r->exports->file;
    ft_status status = FT_OK;
    if (text && strcmp(key, "error") == 0)
        status = ft_fail(err, FT_ERR_FORMAT, "%.200s holds an error from Prometheus: %.250s", file, text);
    if ((text && strcmp(key, "resultType") == 0 && strcmp(text, "matrix") != 0) || strcmp(key, "value") == 0)
        status =
            ft_fail(err, FT_ERR_FORMAT, "%.300s holds one moment, not a span of time; ask /api/v1/query_range", file);
    if (warning && strcmp(key, "warnings") == 0)
        ft_remark(r->exports->notes, "%.200s holds a warning from Prometheus: %.250s", file, warning);
    json_decref(value);
    return status;
}

static ft_status read_series_member(json_reader *r, const char *key, ft_error *err) {
    if (strcmp(key, "values") == 0) return read_array(r, read_sample, err);
    return strcmp(key, "metric") == 0 && !r->labels ? read_value(r, &r->labels, err) : read_other(r, key, err);
}

static ft_status add_series(const json_reader *r, ft_error *err) {
    ft_exports *e = r->exports;
    ft_header header = ft_empty_header();
    ft_series_labels labels = {0};
    int field = 0;
    for (void *at = json_object_iter(r->labels); at; at = json_object_iter_next(r->labels, at), field++) {
        ft_add_label(&header, &e->renames, field, json_object_iter_key(at));
        for (int i = 0; i < FT_LABEL_COUNT; i++)
            if (header.field[i] == field) labels.of[i] = json_string_value(json_object_iter_value(at));
    }
    const char *name = json_string_value(json_object_get(r->labels, "__name__"));
    ft_port_series series = {0};
    if (!ft_metric_named(name ? name : FT_UNNAMED_METRIC, &e->renames, &series.metric)) {
        ft_port_series_skip(e, name, &series);
        return FT_OK;
    }
    if (r->has_negatives)
        return ft_fail(err, FT_ERR_FORMAT, "%.300s: series %zu has negative values, so it does not count bytes",
                       e->file, r->series_count + 1);
    FT_TRY(ft_port_series_open(e, &labels, &series, err));
    const double scale = series.metric.scale;
    for (const sample *s = r->samples; s < r->samples + r->sample_count; s++) {
        const uint64_t bytes = scale == 1
                                   ? s->whole + (s->billionths >= 500000000)
                                   : (uint64_t)fmin(round(((double)s->whole + s->billionths / 1e9) * scale), 0x1p63);
        FT_TRY(ft_port_series_add(e, &series, s->time_ns, bytes, err));
    }
    return FT_OK;
}

static ft_status read_series(json_reader *r, ft_error *err) {
    r->sample_count = 0;
    r->has_negatives = false;
    const ft_status status = read_object(r, read_series_member, err);
    const bool is_cut = status != FT_OK && r->labels && r->text->stream->failure.code == FT_ERR_FORMAT;
    if ((r->sample_count || r->has_negatives) && (status == FT_OK || is_cut)) FT_TRY(add_series(r, err));
    json_decref(r->labels);
    r->labels = NULL;
    r->series_count++;
    return status;
}

static ft_status read_data_member(json_reader *r, const char *key, ft_error *err) {
    return strcmp(key, "result") == 0 ? read_array(r, read_series, err) : read_other(r, key, err);
}

static ft_status read_top_member(json_reader *r, const char *key, ft_error *err) {
    if (strcmp(key, "data") == 0 && peek(r->text) == '{') return read_object(r, read_data_member, err);
    return read_data_member(r, key, err); /* `jq .data` leaves that level out */
}

/* The answers to several queries may follow one another. */
ft_status ft_read_prometheus(ft_exports *e, ft_text *text, ft_error *err) {
    json_reader r = {.exports = e, .text = text};
    ft_status status = FT_OK;
    while (status == FT_OK && (peek(text) || text->at < text->filled)) status = read_object(&r, read_top_member, err);
    json_decref(r.labels);
    free(r.samples);
    if (status == FT_ERR_FORMAT && text->stream->failure.code != FT_OK && r.series_count) return FT_OK;
    FT_TRY(status);
    if (r.series_count) return FT_OK;
    return ft_fail(err, FT_ERR_FORMAT, "%.300s holds no series: the query matched nothing in its span of time",
                   e->file);
}
