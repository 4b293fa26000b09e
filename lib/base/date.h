/* Dates as people write them. */
#ifndef FT_BASE_DATE_H
#define FT_BASE_DATE_H

#include <stdbool.h>
#include <stdint.h>

/* ISO 8601 or RFC 3339, such as "2025-03-01 12:00:00.25+01:00", from 1970 to 2105. With no zone it is UTC. */
bool ft_parse_date(const char *text, int64_t *time_ns);

#endif
