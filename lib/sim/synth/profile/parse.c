/* Walks a trace's outer object and its "traceEvents", and gives each value in them to Jansson by itself. A trace can
 * have gigabytes of events, of which few are kept. */
#include "sim/synth/profile/events.h"

#include "input/table/text.h"

#include <string.h>

enum { MAX_VALUE_BYTES = 16 << 20, LONGEST_TOKEN = 16 };

typedef struct {
    ft_text text;
    ft_profile_events *events;
    json_t *value; /* the latest; it is held here so that a failed arena cannot leak it */
    uint64_t line;
} parser;

static void advance(parser *p, size_t count) {
    for (; count; count--) p->line += p->text.buffer[p->text.at++] == '\n';
}

/* The next character that is not white space, or 0 at the end. */
static char peek(parser *p) {
    ft_text *t = &p->text;
    if (!t->buffer) return 0;
    do advance(p, strspn(t->buffer + t->at, " \t\r\n"));
    while (t->at == t->filled && ft_text_decode_more(t));
    return t->buffer[t->at];
}

static bool take(parser *p, char wanted) {
    if (peek(p) != wanted) return false;
    advance(p, 1);
    return true;
}

static ft_status malformed(parser *p, const char *why, ft_error *err) {
    if (!peek(p) && p->text.at == p->text.filled) why = "the file ends early";
    return ft_fail(err, FT_ERR_FORMAT, "not a whole JSON trace: %s, near line %llu", why, (unsigned long long)p->line);
}

static ft_status expect(parser *p, char wanted, ft_error *err) {
    char why[] = "'?' was expected";
    why[1] = wanted;
    return take(p, wanted) ? FT_OK : malformed(p, why, err);
}

/* False if the input has nothing more. */
static bool double_unread_text(ft_text *t) {
    const size_t before = t->filled - t->at;
    while (t->filled - t->at <= 2 * before && ft_text_decode_more(t)) continue;
    return t->filled - t->at > before;
}

/* Integers are read as reals, because some identifiers in a trace do not fit 63 bits. */
static ft_status read_value(parser *p, ft_error *err) {
    const size_t flags = JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL;
    ft_text *t = &p->text;
    for (;;) {
        json_error_t why;
        json_decref(p->value);
        const size_t left = t->filled - t->at;
        p->value = json_loadb(t->buffer + t->at, left, flags, &why);
        const bool reached_end = (size_t)why.position + LONGEST_TOKEN >= left;
        if (left > MAX_VALUE_BYTES && reached_end)
            return ft_fail(err, FT_ERR_LIMIT, "the value at line %llu is over the limit of 16 MiB",
                           (unsigned long long)p->line);
        if (reached_end && double_unread_text(t)) continue;
        advance(p, (size_t)why.position);
        return p->value ? FT_OK : malformed(p, why.text, err);
    }
}

static ft_status read_events(parser *p, ft_arena *arena, ft_error *err) {
    FT_TRY(expect(p, '[', err));
    while (!take(p, ']')) {
        FT_TRY(read_value(p, err));
        if (!ft_add_profile_event(p->events, p->value, arena))
            return ft_fail(err, FT_ERR_FORMAT, "the event that ends at line %llu lacks a number in \"ts\" or \"dur\"",
                           (unsigned long long)p->line);
        if (peek(p) != ']') FT_TRY(expect(p, ',', err));
    }
    return FT_OK;
}

static bool is_key(const parser *p, const char *key) {
    return json_is_string(p->value) && strcmp(json_string_value(p->value), key) == 0;
}

/* Chrome's format also allows a bare array of events. */
static ft_status read_trace(void *context, ft_arena *arena, ft_error *err) {
    parser *p = context;
    if (peek(p) == '[') return read_events(p, arena, err);
    if (!take(p, '{')) return ft_fail(err, FT_ERR_FORMAT, "not a profiler trace, which is one JSON object");
    bool has_events = false;
    while (!take(p, '}')) {
        FT_TRY(read_value(p, err));
        const bool is_events = is_key(p, "traceEvents"), is_info = is_key(p, "distributedInfo");
        FT_TRY(expect(p, ':', err));
        FT_TRY(is_events ? read_events(p, arena, err) : read_value(p, err));
        if (is_info) ft_add_distributed_info(p->events, p->value);
        has_events |= is_events;
        if (peek(p) != '}') FT_TRY(expect(p, ',', err));
    }
    if (peek(p)) return malformed(p, "more follows the trace; give one rank's file", err);
    return has_events ? FT_OK
                      : ft_fail(err, FT_ERR_FORMAT,
                                "it has no \"traceEvents\"; give the file that torch.profiler's export_chrome_trace() "
                                "or tensorboard_trace_handler() writes");
}

ft_status ft_read_profile_events(const char *path, ft_profile_events *events, ft_arena *arena, ft_error *err) {
    ft_stream stream;
    ft_status status = ft_stream_open(&stream, path, err);
    if (status == FT_OK) {
        parser p = {.events = events, .line = 1};
        ft_text_open(&p.text, &stream);
        ft_error why;
        status = ft_arena_guard(arena, read_trace, &p, &why);
        if (stream.failure.code != FT_OK)
            status = ft_fail(err, stream.failure.code, "%s", stream.failure.message);
        else if (status != FT_OK)
            status = ft_fail(err, status, "%.100s: %.400s", stream.name, why.message);
        json_decref(p.value);
        ft_text_close(&p.text);
    }
    ft_stream_close(&stream);
    return status;
}
