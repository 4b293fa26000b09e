/* Numbers and dates as people write them. */
#ifndef FT_INPUT_TABLE_VALUES_H
#define FT_INPUT_TABLE_VALUES_H

#include <stdbool.h>
#include <stdint.h>

/* A number that is split into its parts. Its value may depend on the decimal mark that the file uses. */
typedef struct {
    const char *digits, *end; /* with the marks among them */
    const char *suffix;       /* what follows, such as a unit */
    int exponent;
    bool negative;
    char decimal_mark;  /* '.' or ',' if the number shows which one its writer uses, or 0 */
    char ambiguous_mark; /* the mark in a number like 1,234, which has two meanings, or 0 */
} ft_numeral;

bool ft_numeral_parse(const char *text, ft_numeral *numeral);

/* `decimal_mark` applies if the number shows none. A long double holds any 64-bit count exactly. */
long double ft_numeral_value(const ft_numeral *numeral, char decimal_mark);

/* ISO 8601 or RFC 3339, such as "2025-03-01 12:00:00.25+01:00", from 1970 to 2105. With no zone it is UTC. */
bool ft_parse_date(const char *text, int64_t *time_ns);

#endif
