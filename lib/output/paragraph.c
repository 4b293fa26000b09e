#include "output/paragraph.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void ft_put_paragraph(ft_writer *w, const char *label, size_t indent, const char *format, ...) {
    char *text, *rest;
    va_list values;
    va_start(values, format);
    const int length = vasprintf(&text, format, values);
    va_end(values);
    if (length < 0) {
        w->failure = ENOMEM;
        return;
    }
    ft_put(w, "%-*s", (int)indent, label);
    size_t column = indent;
    for (const char *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        if (column > indent && column + 1 + strlen(word) > FT_COLUMNS) {
            ft_put(w, "\n%*s", (int)indent, "");
            column = indent;
        }
        if (column > indent) {
            ft_put(w, " ");
            column++;
        }
        column += ft_put_text(w, word);
    }
    ft_put(w, "\n");
    free(text);
}
