/* The "capture" object, which every command's JSON has. */
#ifndef FT_OUTPUT_CAPTURE_H
#define FT_OUTPUT_CAPTURE_H

#include "base/json.h"
#include "base/writer.h"

#include <fabtap/trace.h>

#include <jansson.h>

/* NULL when out of memory. */
json_t *ft_capture_json(const ft_trace *trace);

/* A line for a text report, if any of the traffic was generated or simulated. */
void ft_put_origin(ft_writer *w, uint32_t origin);

/* The same, if the trace was coarsened. */
void ft_put_coarseness(ft_writer *w, const ft_trace *trace);

/* The same, if the capture missed a part of the traffic. */
void ft_put_loss(ft_writer *w, const ft_trace *trace);

#endif
