/* Numbers as people write them. */
#ifndef FT_INPUT_TABLE_VALUES_H
#define FT_INPUT_TABLE_VALUES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A number that is split into its parts. Its value may depend on the decimal mark that the file uses. */
typedef struct {
    const char *digits, *end; /* with the marks among them */
    const char *suffix;       /* what follows, such as a unit */
    int exponent;
    bool negative;
    char decimal_mark;   /* '.' or ',' if the number shows which one its writer uses, or 0 */
    char ambiguous_mark; /* the mark in a number like 1,234, which has two meanings, or 0 */
} ft_numeral;

bool ft_numeral_parse(const char *text, ft_numeral *numeral);

/* `decimal_mark` applies if the number shows none. A long double holds any 64-bit count exactly. */
long double ft_numeral_value(const ft_numeral *numeral, char decimal_mark);

/* The fast path, for numbers as programs write them: up to 19 digits, and perhaps a point and more. Gives the text
 * after the number, or NULL. Digits past the ninth decimal are not read. */
static inline const char *ft_parse_plain(const char *text, uint64_t *whole, uint32_t *billionths) {
    const char *at = text;
    uint64_t digits = 0;
    for (; *at >= '0' && *at <= '9'; at++) digits = 10 * digits + (uint64_t)(*at - '0');
    if (at == text || at - text > 19) return NULL;
    uint32_t fraction = 0;
    if (*at == '.')
        for (uint32_t unit = 100000000; *++at >= '0' && *at <= '9' && unit; unit /= 10)
            fraction += unit * (uint32_t)(*at - '0');
    *whole = digits;
    *billionths = fraction;
    return at;
}

/* Whether a cell is empty, or has a word such as NaN or N/A. */
bool ft_is_missing(const char *text);

typedef struct {
    double bytes; /* 0 if the text is no unit */
    bool per_second;
} ft_byte_unit;

/* Reads a unit such as "MiB", "kB/s", "Gbit/s" or "mbps". */
ft_byte_unit ft_parse_byte_unit(const char *text);

#endif
