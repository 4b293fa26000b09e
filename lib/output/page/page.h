/* A page is a fixed shell, built from web/, around one JSON document that holds every number to be drawn.
 * web/data.d.ts describes that document.
 *
 * Each figure's function returns its part of the document, or NULL when Jansson ran out of memory. A failed arena
 * allocation jumps out of the function, so it allocates from the arena only while it owns no JSON. */
#ifndef FT_OUTPUT_PAGE_PAGE_H
#define FT_OUTPUT_PAGE_PAGE_H

#include "base/json.h"
#include "base/writer.h"
#include "output/capture.h"
#include "output/selection.h"

#include <fabtap/defend.h>
#include <fabtap/page.h>

typedef struct {
    ft_page_options options;
    json_t *data;
    ft_arena *arena;
} ft_page;

/* page.c. Calls `fill` to complete the document of a page of this kind, and writes the page. */
typedef ft_status ft_page_filler(ft_page *page, const void *subject, ft_error *err);
ft_status ft_page_write(const char *kind, ft_page_filler *fill, const void *subject, const ft_page_options *options,
                        const ft_sink *sink, ft_error *err);
/* Both take ownership of `value` and return a borrowed reference. If it is NULL, they fail as the arena does. */
json_t *ft_page_set(const ft_page *page, json_t *object, const char *key, json_t *value);
json_t *ft_page_append(const ft_page *page, json_t *array, json_t *value);
/* `list` is "damage" or "notes". */
void ft_page_remark(const ft_page *page, const char *list, const char *text);
/* Every page calls it, with the part of the command's JSON that has the field "origin". */
void ft_page_add_origin(const ft_page *page, const json_t *report);
/* Cuts the array under `key` to `most` items, and puts its former length under `count_key`. */
void ft_page_trim(const ft_page *page, json_t *object, const char *key, size_t most, const char *count_key);
json_t *ft_page_time(double seconds);
/* Numbers of zero or more, as four-digit multiples of one `unit`, which is short in JSON. */
json_t *ft_page_levels(const double *values, size_t count);
/* Bytes in bins of time, as rates in bit/s. */
json_t *ft_page_rate(ft_series bytes);

/* jobs.c. Adds "origin", "capture" and "jobs" or, if there is no job, "traffic". */
ft_status ft_page_add_jobs(const ft_page *page, const ft_analysis *analysis, const ft_trace *trace, ft_error *err);

/* timeline.c */
json_t *ft_page_traffic(const ft_selection *selection, ft_transfer_scope scope, ft_arena *arena);
json_t *ft_page_steps(const ft_selection *selection, ft_arena *arena);
json_t *ft_page_collectives(const ft_selection *selection, ft_arena *arena);

/* spectrum.c */
json_t *ft_page_spectrum(const ft_selection *selection, ft_arena *arena);

/* typical_step.c */
json_t *ft_page_typical_step(const ft_selection *selection, const ft_host_order *order, ft_arena *arena);

/* matrix.c */
json_t *ft_page_matrix(const ft_selection *selection, const ft_host_order *order, ft_arena *arena);
json_t *ft_page_group(const ft_selection *selection, const ft_role_groups *role, size_t rank, ft_arena *arena);

/* tradeoff.c. Leakage against cost. */
typedef struct {
    ft_estimate bits;
    double slowdown, overhead;
    bool on_front;
} ft_offer;
/* For offers that nothing has judged yet. */
void ft_mark_offers(ft_offer *offers, size_t count, double prior_bits);
json_t *ft_page_tradeoff(const ft_offer *offers, size_t count, ft_arena *arena);

/* watches.c. Adds "watches". */
ft_status ft_page_add_watches(const ft_page *page, const ft_score *score, const ft_trace *trace, ft_error *err);

/* replays.c. Adds "replays": the trace as it is and under each of `specs`, of which a NULL is passed over. */
ft_status ft_page_add_replays(const ft_page *page, const ft_trace *trace, ft_defend_options how,
                              const char *const *specs, size_t count, uint32_t threads, ft_error *err);
/* The same for captures before and after defenses that were deployed. */
ft_status ft_page_add_deployments(const ft_page *page, const ft_trace *before, const ft_trace *const *after,
                                  size_t count, uint32_t job, ft_error *err);

#endif
