/* A sheet's column as real numbers. */
#include "input/table/sheet.h"

#include "base/units.h"
#include "input/table/values.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { MAX_DIGITS = 400 };

typedef struct {
    ft_numeral numeral;
    bool negative;
} signed_numeral;

static bool is_missing(const char *text) {
    static const char *const WORDS[] = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"};
    for (size_t i = 0; i < FT_COUNT(WORDS); i++)
        if (strcasecmp(text, WORDS[i]) == 0) return true;
    return false;
}

static bool parse(const char *text, signed_numeral *n) {
    text += *text == '\'';
    const size_t sign = *text == '-' ? 1 : strncmp(text, "\xE2\x88\x92", 3) == 0 ? 3 : 0; /* U+2212 is a minus too */
    n->negative = sign > 0;
    return ft_numeral_parse(text + sign, &n->numeral) && !*n->numeral.suffix && strlen(text) < MAX_DIGITS;
}

static double value_of(const signed_numeral *n, char decimal_mark) {
    char plain[MAX_DIGITS + 16], *out = plain;
    for (const char *at = n->numeral.digits; at < n->numeral.end; at++) {
        if (*at >= '0' && *at <= '9') *out++ = *at;
        if (*at == decimal_mark) *out++ = '.';
    }
    snprintf(out, (size_t)(plain + sizeof plain - out), "e%d", n->numeral.exponent);
    return (n->negative ? -1 : 1) * ft_strtod(plain, NULL);
}

/* The first number that shows its mark settles it for the column. If none does, a comma that could part thousands does
 * so, unless semicolons part the fields, as they do where the comma is the decimal mark. */
static char decimal_mark_of(const ft_sheet *sheet, size_t column, bool *numeric) {
    char mark = '.';
    *numeric = false;
    FT_EACH (row, sheet->rows) {
        signed_numeral n;
        if (!parse(row->cells[column], &n)) continue;
        *numeric = true;
        if (n.numeral.decimal_mark) return n.numeral.decimal_mark;
        if (n.numeral.doubtful_mark && sheet->separator == ';') mark = ',';
    }
    return mark;
}

ft_status ft_sheet_numbers(const ft_sheet *sheet, size_t column, double *numbers, size_t stride, bool *numeric,
                           ft_error *err) {
    const char mark = decimal_mark_of(sheet, column, numeric);
    for (size_t i = 0; i < sheet->rows.count; i++) {
        const char *text = sheet->rows.at[i].cells[column], *fault = NULL;
        signed_numeral n;
        numbers[i * stride] = NAN;
        if (!*numeric || is_missing(text)) continue;
        if (!parse(text, &n))
            fault = "is not a number";
        else if (n.numeral.decimal_mark && n.numeral.decimal_mark != mark)
            fault = "has another decimal mark than the numbers above it";
        else if (!isfinite(numbers[i * stride] = value_of(&n, mark)))
            fault = "is too large";
        if (fault)
            return ft_fail(err, FT_ERR_FORMAT, "%.200s, line %lu: %.60s '%.60s' %s", sheet->name,
                           sheet->rows.at[i].line, sheet->header[column], text, fault);
    }
    return FT_OK;
}
