/* Writes the HTML shell around a page's document, and encodes the document's series of numbers. */
#include "output/page/page.h"

#include "input/load/input.h"
#include "trace/origin.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "page_shell.inc" /* SHELL_HEAD and SHELL_TAIL */

enum { TOP_LEVEL = 9999 };

json_t *ft_page_set(const ft_page *page, json_t *object, const char *key, json_t *value) {
    return ft_arena_require(page->arena, json_object_set_new(object, key, value) == 0 ? value : NULL);
}

json_t *ft_page_append(const ft_page *page, json_t *array, json_t *value) {
    return ft_arena_require(page->arena, json_array_append_new(array, value) == 0 ? value : NULL);
}

void ft_page_remark(const ft_page *page, const char *list, const char *text) {
    ft_page_append(page, json_object_get(page->data, list), ft_json_text(text));
}

void ft_page_add_origin(const ft_page *page, const json_t *report) {
    const uint32_t origin = ft_origin_named(json_string_value(json_object_get(report, "origin")));
    ft_page_set(page, page->data, "origin", ft_json_text(ft_origin_sentence(origin)));
}

void ft_page_trim(const ft_page *page, json_t *object, const char *key, size_t most, const char *count_key) {
    json_t *array = json_object_get(object, key);
    ft_page_set(page, object, count_key, ft_json_count(json_array_size(array)));
    while (json_array_size(array) > most) json_array_remove(array, json_array_size(array) - 1);
}

json_t *ft_page_time(double seconds) { return json_real(round(seconds * 1e7) / 1e7); }

/* A small but real value gets level 1, so that it stays visible. */
static json_t *scaled_levels(const double *values, size_t count, double scale) {
    double top = 0;
    for (size_t i = 0; i < count; i++) top = fmax(top, values[i]);
    json_t *levels = json_array();
    for (size_t i = 0; i < count; i++) {
        const double level = top > 0 ? TOP_LEVEL * values[i] / top : 0;
        levels = ft_json_append(levels, json_integer(llround(level > 1e-3 ? fmax(level, 1) : 0)));
    }
    return json_pack("{sf so}", "unit", scale * top / TOP_LEVEL, "levels", levels);
}

json_t *ft_page_levels(const double *values, size_t count) { return scaled_levels(values, count, 1); }

json_t *ft_page_rate(ft_series bytes) {
    json_t *rate = scaled_levels(bytes.value, bytes.count, 8 / bytes.width);
    return ft_json_with(ft_json_with(rate, "origin", json_real(bytes.origin)), "width", json_real(bytes.width));
}

/* Remarks quote files and hosts by their real names, so an anonymised page shows only that there were some. */
static void add_remarks(const ft_page *page, const ft_input *input) {
    const char *text, *withheld = input && input->reduced.key.id ? FT_WITHHELD : NULL;
    for (size_t i = 0; input && (text = ft_input_damage(input, i)); i++)
        ft_page_remark(page, "damage", withheld ? withheld : text);
    for (size_t i = 0; input && (text = ft_input_note(input, i)); i++)
        ft_page_remark(page, "notes", withheld ? withheld : text);
}

/* Only "<" can end the script element that holds the document, and JSON has it only inside strings. */
static int put_inert(const char *bytes, size_t count, void *writer) {
    for (const char *bracket; (bracket = memchr(bytes, '<', count));) {
        const size_t plain = (size_t)(bracket - bytes);
        ft_put_bytes(writer, bytes, plain);
        ft_put(writer, "\\u003c");
        bytes += plain + 1;
        count -= plain + 1;
    }
    ft_put_bytes(writer, bytes, count);
    return 0;
}

typedef struct {
    ft_page page;
    ft_page_filler *fill;
    const void *subject;
} page_request;

static ft_status fill_page(void *context, ft_arena *arena, ft_error *err) {
    page_request *request = context;
    request->page.arena = arena;
    add_remarks(&request->page, request->page.options.input);
    add_remarks(&request->page, request->page.options.defended_input);
    for (size_t i = 0; i < request->page.options.defended_count; i++)
        add_remarks(&request->page, request->page.options.defended_inputs[i]);
    return request->fill(&request->page, request->subject, err);
}

static ft_status put_page(const json_t *data, const ft_sink *sink, ft_error *err) {
    ft_writer w = {.sink = sink};
    ft_put_bytes(&w, SHELL_HEAD, sizeof SHELL_HEAD - 1);
    if (json_dump_callback(data, put_inert, &w, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15)) != 0)
        w.failure = ENOMEM;
    ft_put_bytes(&w, SHELL_TAIL, sizeof SHELL_TAIL - 1);
    return ft_writer_finish(&w, err);
}

ft_status ft_page_write(const char *kind, ft_page_filler *fill, const void *subject, const ft_page_options *options,
                        const ft_sink *sink, ft_error *err) {
    page_request request = {.fill = fill, .subject = subject};
    FT_TRY(ft_load_options(options, &request.page.options, sizeof request.page.options, err));
    request.page.data = json_pack("{ss ss so s[] s[]}", "kind", kind, "version", ft_version(), "title",
                                  ft_json_text(request.page.options.title), "damage", "notes");
    ft_status status = request.page.data ? ft_with_scratch(fill_page, &request, err) : ft_out_of_memory(err);
    if (status == FT_OK) status = put_page(request.page.data, sink, err);
    json_decref(request.page.data);
    return status;
}
