#include "input/exports/legend.h"

#include <fnmatch.h>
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

/* How surely a word names a host: an exporter's target such as gpu01:9100 does, and an interface's name does not. */
static int rate_as_host(const char *word) {
    static const char *const INTERFACES[] = {"mlx[0-9]_*", "ib[0-9]*",   "ib[ops][0-9]*", "eth[0-9]*", "en[ops][0-9]*",
                                             "ethernet*",  "bond[0-9]*", "swp[0-9]*",     "rocep*",    "rdmap*",
                                             "hfi1_*",     "bnxt_*",     "irdma*",        "*/*"};
    for (size_t i = 0; i < FT_COUNT(INTERFACES); i++)
        if (fnmatch(INTERFACES[i], word, FNM_CASEFOLD) == 0) return 0;
    return fnmatch("?*:[0-9][0-9][0-9][0-9]*", word, 0) == 0 ? 2 : 1;
}

/* One word is the host, the first if several could be. The others name its port. */
static void read_words(ft_legend *legend, const ft_renames *renames) {
    char *at = legend->text;
    legend->is_explicit = cut_metric(&at, renames, &legend->metric);
    if (!legend->is_explicit) ft_metric_named(FT_UNNAMED_METRIC, renames, &legend->metric);
    legend->labels.of[FT_LABEL_PORT] = legend->port;
    const char **host = &legend->labels.of[FT_LABEL_HOST];
    while (*at) {
        const char *word = cut(&at, " ");
        const size_t used = strlen(legend->port);
        if (!word[strspn(word, "-:|/,")]) continue;
        if (!*host || rate_as_host(word) > rate_as_host(*host)) {
            const char *former = *host;
            *host = word;
            word = former;
        }
        if (word) snprintf(legend->port + used, sizeof legend->port - used, "%s%s", used ? "/" : "", word);
    }
}

/* Grafana calls a series without a name "Value #A", after the letter of its query. */
static bool read_metric(const char *name, const ft_renames *renames, ft_metric *metric) {
    name += strspn(name, " ");
    if (!*name || fnmatch("Value #*", name, 0) == 0) name = FT_UNNAMED_METRIC;
    return ft_metric_named(name, renames, metric);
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
    legend->counts_bytes = read_metric(read_braces(legend, renames), renames, &legend->metric);
}
