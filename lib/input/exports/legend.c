#include "input/exports/legend.h"

#include <stdio.h>
#include <string.h>

/* Ends the text at its first byte in `ends`, and moves `*at` past that byte. */
static char *cut(char **at, const char *ends) {
    char *start = *at, *end = start + strcspn(start, ends);
    *at = end + (*end != '\0');
    *end = '\0';
    return start;
}

static char *cut_value(char **at) {
    *at += strspn(*at, " ");
    if (**at != '"') return cut(at, ",}");
    char *start = ++*at, *end = start;
    while (*end && *end != '"') end += 1 + (*end == '\\' && end[1]);
    *at = end + (*end != '\0');
    *end = '\0';
    return start;
}

/* Gives the metric's name, which may be empty. Grafana writes InfluxDB's tags as {host: gpu01}. */
static const char *read_braces(ft_legend *legend, const ft_renames *renames) {
    char *at = legend->text;
    const char *name = cut(&at, "{");
    ft_header header = ft_empty_header();
    for (int field = 0; *(at += strspn(at, " ,")) && *at != '}'; field++) {
        ft_add_label(&header, renames, field, cut(&at, "=:"));
        const char *value = cut_value(&at);
        for (int i = 0; i < FT_LABEL_COUNT; i++)
            if (header.field[i] == field) legend->labels.of[i] = value;
    }
    return legend->labels.of[FT_LABEL_METRIC] ? legend->labels.of[FT_LABEL_METRIC] : name;
}

/* The metric is the longest end of the legend that names one, or else its first word. */
static bool cut_metric(char **at, const ft_renames *renames, ft_metric *metric) {
    char *text = *at;
    for (char *end = text; *(end += strcspn(end, " _-:.")); end++) {
        if (end == text || !ft_metric_named(end + 1, renames, metric)) continue;
        /* The patterns of exporters' metrics allow any prefix, which must not swallow the port. */
        const bool is_exporters = metric->kind == FT_PORT_NIC || metric->kind == FT_PORT_SWITCH;
        if (is_exporters && strchr(end + 1, ' ')) continue;
        *end = '\0';
        return true;
    }
    char first[128];
    const size_t length = strcspn(text, " ");
    snprintf(first, sizeof first, "%.*s", (int)length, text);
    if (!text[length] || !ft_metric_named(first, renames, metric)) return false;
    *at += length;
    return true;
}

/* The first word is the host, and the others name its port. */
static void read_words(ft_legend *legend, const ft_renames *renames) {
    char *at = legend->text;
    legend->is_explicit = cut_metric(&at, renames, &legend->metric);
    if (!legend->is_explicit) ft_metric_named(FT_UNNAMED_METRIC, renames, &legend->metric);
    legend->labels.of[FT_LABEL_PORT] = legend->port;
    while (*at) {
        const char *word = cut(&at, " ");
        const size_t used = strlen(legend->port);
        if (!word[strspn(word, "-:|/,")]) continue;
        if (!legend->labels.of[FT_LABEL_HOST])
            legend->labels.of[FT_LABEL_HOST] = word;
        else
            snprintf(legend->port + used, sizeof legend->port - used, "%s%s", used ? "/" : "", word);
    }
}

void ft_legend_read(const char *cell, const ft_renames *renames, ft_legend *legend) {
    legend->labels = (ft_series_labels){0};
    legend->port[0] = '\0';
    legend->counts_bytes = legend->is_explicit = true;
    snprintf(legend->text, sizeof legend->text, "%s", cell);
    if (!strchr(legend->text, '{')) {
        read_words(legend, renames);
        return;
    }
    const char *name = read_braces(legend, renames);
    legend->counts_bytes =
        ft_metric_named(name[strspn(name, " ")] ? name : FT_UNNAMED_METRIC, renames, &legend->metric);
}
