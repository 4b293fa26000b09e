#include "services/watch/backlog.h"

#include <stdlib.h>

typedef struct ft_backlog_row {
    int64_t time_ns;
    size_t index; /* into the usage rows, followed by the other rows */
} row;

static int by_time(const void *left, const void *right) {
    const row *a = left, *b = right;
    if (a->time_ns != b->time_ns) return a->time_ns < b->time_ns ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

bool ft_backlog_open(ft_backlog *b, const ft_facts *facts) {
    if (!facts) return true;
    const size_t usages = facts->usage_count, count = usages + facts->signs_count;
    row *rows = calloc(count + 1, sizeof *rows);
    if (!rows) return false;
    for (size_t i = 0; i < count; i++)
        rows[i] = (row){i < usages ? facts->usage[i].first_ns : facts->signs[i - usages].first_ns, i};
    qsort(rows, count, sizeof *rows, by_time);
    *b = (ft_backlog){facts, rows, count, 0};
    return true;
}

bool ft_backlog_release(ft_backlog *b, int64_t until_ns, ft_facts *into) {
    for (; b->released < b->count && b->rows[b->released].time_ns <= until_ns; b->released++) {
        const size_t i = b->rows[b->released].index, usages = b->facts->usage_count;
        const bool added = i < usages ? ft_facts_add_usage(into, &b->facts->usage[i])
                                      : ft_facts_add_signs(into, &b->facts->signs[i - usages]);
        if (!added) return false;
    }
    return true;
}

void ft_backlog_clear(ft_backlog *b) { free(b->rows); }
