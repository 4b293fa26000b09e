/* The "capture" object, which every command's JSON has. */
#ifndef FT_REPORT_CAPTURE_H
#define FT_REPORT_CAPTURE_H

#include "base/writer.h"

#include <fabtap/trace.h>

#include <jansson.h>

/* NULL when out of memory. */
json_t *ft_capture_json(const ft_trace *trace);

/* A line for a text report, if the trace was coarsened. */
void ft_put_coarseness(ft_writer *w, const ft_trace *trace);

/* Jansson's integers are signed. */
static inline json_t *ft_json_count(uint64_t count) {
    return json_integer(count < INT64_MAX ? (json_int_t)count : INT64_MAX);
}

#endif
