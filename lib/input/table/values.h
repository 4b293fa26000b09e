/* Numbers and dates as people write them, read exactly: a double cannot hold Unix time in nanoseconds. */
#ifndef FT_INPUT_TABLE_VALUES_H
#define FT_INPUT_TABLE_VALUES_H

#include <stdbool.h>
#include <stdint.h>

/* A number of zero or more, split at its marks but not yet given a meaning. */
typedef struct {
    const char *digits, *end; /* with the marks among them */
    const char *suffix;       /* what follows, such as a unit */
    int exponent;
    char decimal_mark;  /* '.' or ',' if the number shows which one its writer uses, or 0 */
    char doubtful_mark; /* the mark in a number like 1,234, which has two readings, or 0 */
} ft_numeral;

bool ft_numeral_parse(const char *text, ft_numeral *numeral);

/* The number times 10 to the `exponent`, rounded. False if that is more than UINT64_MAX. */
bool ft_numeral_value(const ft_numeral *numeral, char decimal_mark, int exponent, uint64_t *value);

/* ISO 8601 or RFC 3339, such as "2025-03-01 12:00:00.25+01:00", from 1970 to 2105. With no zone it is UTC. */
bool ft_parse_date(const char *text, int64_t *time_ns);

#endif
