#include "input/table/values.h"

#include "base/error.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

enum { MAX_DIGITS = 400 };

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static size_t count_digits(const char *text) { return strspn(text, "0123456789"); }

/* The length of the blank or apostrophe that `text` starts with, or 0. Such a mark can only separate thousands. */
static size_t spacer_length(const char *text) {
    static const char *const SPACERS[] = {" ", "'", "_", "\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x89", "\xE2\x80\x99"};
    for (size_t i = 0; *text && i < FT_COUNT(SPACERS); i++)
        if (strncmp(text, SPACERS[i], strlen(SPACERS[i])) == 0) return strlen(SPACERS[i]);
    return 0;
}

static char other_mark(char mark) { return mark == '.' ? ',' : '.'; }

/* Reads up to the exponent. All marks but the last must be the same, and separate thousands. */
static bool parse_mantissa(const char *text, ft_numeral *n) {
    const size_t leading = count_digits(text);
    const char *at = text + leading;
    size_t marks = 0, last_group = 0;
    char first = 0, last = 0;
    for (size_t size; (size = *at == '.' || *at == ',' ? 1 : spacer_length(at)) && is_digit(at[size]); marks++) {
        if (marks > 0 && (last != first || last_group != 3)) return false;
        last = (char)(*at == '.' || *at == ',' ? *at : ' ');
        if (marks == 0) first = last;
        last_group = count_digits(at + size);
        at += size + last_group;
    }
    n->end = at;
    if (marks == 0) return leading > 0;
    const bool may_group = leading >= 1 && leading <= 3 && text[0] != '0';
    if (marks == 1 && last != ' ') {
        *(may_group && last_group == 3 ? &n->ambiguous_mark : &n->decimal_mark) = last;
        return true;
    }
    if (last != first) n->decimal_mark = last;
    if (last == first && last != ' ') n->decimal_mark = other_mark(last);
    return may_group && (last == first ? last_group == 3 : last != ' ');
}

bool ft_numeral_parse(const char *text, ft_numeral *n) {
    if (*text == '+' || *text == '\'') text++; /* a spreadsheet marks text with an apostrophe */
    const size_t sign = *text == '-' ? 1 : strncmp(text, "\xE2\x88\x92", 3) == 0 ? 3 : 0; /* U+2212 is a minus too */
    *n = (ft_numeral){.digits = text + sign, .negative = sign > 0};
    if (!parse_mantissa(n->digits, n) || n->end - n->digits >= MAX_DIGITS) return false;
    const char *at = n->end + (*n->end == '.');
    if ((*at == 'e' || *at == 'E') && is_digit(at[at[1] == '-' || at[1] == '+' ? 2 : 1])) {
        char *end;
        const long exponent = strtol(at + 1, &end, 10);
        if (exponent < -400 || exponent > 400) return false;
        n->exponent = (int)exponent;
        at = end;
        if (n->ambiguous_mark) n->decimal_mark = n->ambiguous_mark;
        n->ambiguous_mark = 0;
    }
    n->suffix = at + spacer_length(at);
    return true;
}

long double ft_numeral_value(const ft_numeral *n, char decimal_mark) {
    char plain[MAX_DIGITS + 16], *out = plain; /* with no decimal point, so that the locale does not matter */
    int exponent = n->exponent;
    bool in_fraction = false;
    for (const char *at = n->digits; at < n->end; at++) {
        in_fraction |= *at == (n->decimal_mark ? n->decimal_mark : decimal_mark);
        if (!is_digit(*at)) continue;
        *out++ = *at;
        exponent -= in_fraction;
    }
    snprintf(out, (size_t)(plain + sizeof plain - out), "e%d", exponent);
    return (n->negative ? -1 : 1) * strtold(plain, NULL);
}

bool ft_is_missing(const char *text) {
    static const char *const WORDS[] = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"};
    for (size_t i = 0; i < FT_COUNT(WORDS); i++)
        if (strcasecmp(text, WORDS[i]) == 0) return true;
    return false;
}

ft_byte_unit ft_parse_byte_unit(const char *text) {
    static const char PREFIXES[] = "kKmMgGtTpP";
    const char *prefix = *text ? strchr(PREFIXES, *text) : NULL;
    const bool binary = prefix && text[1] == 'i';
    const char *base = text + (prefix != NULL) + binary;
    const int power = prefix ? (int)(prefix - PREFIXES) / 2 + 1 : 0;
    const double multiple = pow(binary ? 1024 : 1000, power);
    static const char *const BASES[] = {"bytes", "byte", "octets", "bits", "bit", "b"};
    for (size_t i = 0; i < FT_COUNT(BASES); i++) {
        if (strncasecmp(base, BASES[i], strlen(BASES[i])) != 0) continue;
        const char *rest = base + strlen(BASES[i]);
        const bool per_second = !strcasecmp(rest, "/s") || !strcasecmp(rest, "/sec") || !strcasecmp(rest, "ps");
        if (*rest && !per_second) break;
        /* In a rate, a lone b is a bit and a lone B a byte, but for "BPS" in a header that is all capitals. */
        const bool bits = BASES[i][1] ? BASES[i][1] == 'i' : per_second && (*base == 'b' || *rest == 'P');
        return (ft_byte_unit){bits ? multiple / 8 : multiple, per_second};
    }
    return (ft_byte_unit){0};
}
