/* The forms of an audit's report. */
#ifndef FT_OUTPUT_AUDIT_H
#define FT_OUTPUT_AUDIT_H

#include "base/writer.h"

#include <fabtap/audit.h>

/* audit_json.c. NULL when out of memory. */
json_t *ft_finding_json(const ft_finding *finding);
json_t *ft_audit_json(const ft_audit *audit, const ft_trace *trace);

/* audit_text.c */
void ft_put_audit_text(ft_writer *w, const ft_audit *audit, const ft_trace *trace);

#endif
