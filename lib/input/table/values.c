#include "input/table/values.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static size_t count_digits(const char *text) {
    size_t count = 0;
    while (is_digit(text[count])) count++;
    return count;
}

/* The length of a mark that can only part thousands, if `text` starts with one. */
static size_t spacer_length(const char *text) {
    static const char *const SPACERS[] = {" ", "'", "_", "\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x89", "\xE2\x80\x99"};
    for (size_t i = 0; *text && i < FT_COUNT(SPACERS); i++)
        if (strncmp(text, SPACERS[i], strlen(SPACERS[i])) == 0) return strlen(SPACERS[i]);
    return 0;
}

static char other_mark(char mark) { return mark == '.' ? ',' : '.'; }

/* Reads up to the exponent. All marks but the last must be the same, and part thousands. */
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
        *(may_group && last_group == 3 ? &n->doubtful_mark : &n->decimal_mark) = last;
        return true;
    }
    if (last != first) n->decimal_mark = last;
    if (last == first && last != ' ') n->decimal_mark = other_mark(last);
    return may_group && (last == first ? last_group == 3 : last != ' ');
}

bool ft_numeral_parse(const char *text, ft_numeral *n) {
    if (*text == '+' || *text == '\'') text++; /* a spreadsheet marks text with an apostrophe */
    *n = (ft_numeral){.digits = text};
    if (!parse_mantissa(text, n)) return false;
    const char *at = n->end + (*n->end == '.');
    if ((*at == 'e' || *at == 'E') && is_digit(at[at[1] == '-' || at[1] == '+' ? 2 : 1])) {
        char *end;
        const long exponent = strtol(at + 1, &end, 10);
        if (exponent < -400 || exponent > 400) return false;
        n->exponent = (int)exponent;
        at = end;
        if (n->doubtful_mark) n->decimal_mark = n->doubtful_mark;
        n->doubtful_mark = 0;
    }
    n->suffix = at + spacer_length(at);
    return true;
}

bool ft_numeral_value(const ft_numeral *n, char decimal_mark, int exponent, uint64_t *value) {
    if (n->decimal_mark) decimal_mark = n->decimal_mark;
    int whole_digits = n->exponent + exponent; /* how many of the digits lie before the point, once it is moved */
    for (const char *at = n->digits; at < n->end && *at != decimal_mark; at++) whole_digits += is_digit(*at);
    *value = 0;
    const char *at = n->digits;
    for (int place = 0; place <= whole_digits; place++) {
        while (at < n->end && !is_digit(*at)) at++;
        const int digit = at < n->end ? *at++ - '0' : 0;
        if (place == whole_digits) return !__builtin_add_overflow(*value, digit >= 5, value);
        if (__builtin_mul_overflow(*value, 10, value) || __builtin_add_overflow(*value, digit, value)) return false;
    }
    return true;
}

/* Takes one of `marks` and then one or two digits. */
static bool take_part(const char **at, const char *marks, int most, int *value) {
    const size_t digits = **at && strchr(marks, **at) ? count_digits(*at + 1) : 0;
    if (digits < 1 || digits > 2) return false;
    *value = (int)strtol(*at + 1, NULL, 10);
    *at += 1 + digits;
    return *value <= most;
}

static int64_t take_fraction_ns(const char **at) {
    if ((**at != '.' && **at != ',') || !is_digit((*at)[1])) return 0;
    int64_t ns = 0;
    ++*at;
    for (int64_t unit = 100000000; is_digit(**at); unit /= 10) ns += unit * (*(*at)++ - '0');
    return ns;
}

static bool parse_zone(const char *at, int *offset_s) {
    at += *at == ' ';
    *offset_s = 0;
    if (!*at || !strcasecmp(at, "Z") || !strcasecmp(at, "UTC") || !strcasecmp(at, "GMT")) return true;
    if ((*at != '+' && *at != '-') || count_digits(at + 1) < 2) return false;
    const char *minutes = at + 3 + (at[3] == ':');
    if (*minutes && (count_digits(minutes) != 2 || minutes[2])) return false;
    *offset_s = (10 * (at[1] - '0') + at[2] - '0') * 3600 + (int)strtol(minutes, NULL, 10) * 60;
    if (*at == '-') *offset_s = -*offset_s;
    return abs(*offset_s) <= 24 * 3600;
}

bool ft_parse_date(const char *text, int64_t *time_ns) {
    if (count_digits(text) != 4) return false;
    const char *at = text + 4;
    int year = (int)strtol(text, NULL, 10), month, day, hour = 0, minute = 0, second = 0, offset_s;
    if (!take_part(&at, "-/", 12, &month) || !take_part(&at, "-/", 31, &day)) return false;
    if (*at && !(take_part(&at, "Tt ", 23, &hour) && take_part(&at, ":", 59, &minute))) return false;
    if (*at == ':' && !take_part(&at, ":", 60, &second)) return false;
    const int64_t fraction_ns = take_fraction_ns(&at);
    if (!parse_zone(at, &offset_s) || year < 1970 || year > 2105) return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    const int64_t midnight_s = timegm(&date);
    *time_ns = (midnight_s + (hour * 3600 + minute * 60 + second - offset_s)) * 1000000000 + fraction_ns;
    return date.tm_mon == month - 1 && *time_ns >= 0; /* 30 February moves on to March */
}
