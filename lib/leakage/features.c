/* The table of features, and those of volume, rhythm and the peer graph. */
#include "leakage/observe.h"

#include "analysis/steps/spectrum.h"
#include "base/clock.h"
#include "base/stats.h"

static const struct {
    const char *name;
    ft_feature_kind kind;
} FEATURES[] = {
#define FEATURE(id, name, kind) {name, FT_KIND_##kind},
#include "leakage/features.def"
};

const char *ft_feature_name(size_t feature) { return FEATURES[feature].name; }

const char *ft_feature_kind_name(ft_feature_kind kind) {
    static const char *const NAMES[] = {"volume", "timing", "burst-shape", "peer-graph", "duration", "analyze"};
    return NAMES[kind];
}

ft_features ft_all_features(const double *cells) {
    return (ft_features){cells, FT_FEATURE_COUNT, FT_FEATURE_COUNT, FT_FEATURE_COUNT - FT_F_PERIOD};
}

ft_features ft_features_of_kind(const double *cells, ft_feature_kind kind) {
    ft_features f = {.cells = cells, .stride = FT_FEATURE_COUNT};
    for (size_t i = 0; i < FT_FEATURE_COUNT; i++) {
        f.cells += FEATURES[i].kind < kind;
        f.columns += FEATURES[i].kind == kind;
    }
    return f;
}

/* Returns the links that carry data, grouped by sender. */
static ft_seen_links links_of(const ft_window_view *view, ft_arena *scratch) {
    ft_seen_links *out = FT_NEW(scratch, ft_seen_links, view->hosts), links = {0};
    FT_EACH (t, view->transfers) {
        if (t->flags & FT_TRANSFER_CONTROL) continue;
        ft_seen_links *own = &out[t->src];
        size_t at = 0;
        while (at < own->count && own->at[at].dst != t->dst) at++;
        if (at == own->count) FT_PUSH(scratch, *own, (ft_seen_link){.src = t->src, .dst = t->dst});
        FT_PUSH(scratch, own->at[at].data, t);
        own->at[at].bytes += (double)t->wire_bytes;
    }
    for (size_t host = 0; host < view->hosts; host++)
        FT_EACH (link, out[host]) FT_PUSH(scratch, links, *link);
    return links;
}

static void extract_volume(const ft_window_view *view, ft_seen_links links, double *row) {
    double bytes = 0, packets = 0, control_packets = 0, top_link = 0;
    FT_EACH (t, view->transfers) {
        bytes += (double)t->wire_bytes;
        packets += t->packets;
        control_packets += t->flags & FT_TRANSFER_CONTROL ? t->packets : 0;
    }
    FT_EACH (link, links) top_link = fmax(top_link, link->bytes);
    const double seconds = ft_seconds_of(view->length_ns);
    row[FT_F_BYTES] = log(bytes);
    row[FT_F_BYTE_RATE] = log(bytes / seconds);
    row[FT_F_PACKET_RATE] = log(packets / seconds);
    row[FT_F_CONTROL_RATE] = log(control_packets / seconds);
    row[FT_F_TOP_LINK_RATE] = log(top_link / seconds);
    row[FT_F_DURATION] = log(seconds);
}

/* Sums neighbouring bins until there are `count`. */
static void coarsen(ft_series *series, size_t count) {
    const size_t each = series->count / count;
    for (size_t i = 0; i < count; i++) {
        double sum = 0;
        for (size_t j = 0; j < each; j++) sum += series->value[i * each + j];
        series->value[i] = sum;
    }
    series->count = count;
}

static double variation(const ft_series *series) {
    double mean = 0, variance = 0;
    for (size_t i = 0; i < series->count; i++) mean += series->value[i] / (double)series->count;
    for (size_t i = 0; i < series->count; i++) variance += pow(series->value[i] - mean, 2) / (double)series->count;
    return sqrt(variance) / mean;
}

static void extract_rhythm(const ft_window_view *view, double *row, ft_arena *scratch) {
    enum { BINS = 512 };
    ft_series rate = {FT_NEW(scratch, double, BINS), BINS, 0, ft_seconds_of(view->length_ns) / BINS};
    const double bins_each_ns = BINS / (double)view->length_ns;
    FT_EACH (t, view->transfers) {
        const double from = (double)t->start_ns * bins_each_ns, to = (double)t->end_ns * bins_each_ns;
        for (size_t bin = (size_t)from; bin <= (size_t)to && bin < BINS; bin++)
            rate.value[bin] += (double)t->wire_bytes *
                               (to > from ? ft_overlap(from, to, (double)bin, (double)bin + 1) / (to - from) : 1);
    }
    const ft_series power = ft_spectrum_of(&rate, scratch).power;
    size_t peak = 1;
    for (size_t i = 1; i < power.count; i++)
        if (power.value[i] > power.value[peak]) peak = i;
    row[FT_F_PEAK_PERIOD] = -log(power.origin + (double)peak * power.width);
    row[FT_F_PEAK_POWER] = power.value[peak];
    for (size_t scale = 0; scale < FT_SCALES; scale++) {
        coarsen(&rate, BINS >> 2 * scale);
        row[FT_F_UNEVENNESS + scale] = variation(&rate);
    }
}

static void extract_graph(const ft_window_view *view, ft_seen_links links, double *row, ft_arena *scratch) {
    ft_seen_links *out = FT_NEW(scratch, ft_seen_links, view->hosts);
    double total = 0, returned = 0, *shares = FT_NEW(scratch, double, links.count);
    size_t most_peers = 0;
    FT_EACH (link, links) {
        if (!out[link->src].at) out[link->src].at = link;
        most_peers = ft_max(most_peers, ++out[link->src].count);
        total += link->bytes;
    }
    FT_EACH (link, links) {
        shares[link - links.at] = link->bytes / total;
        FT_EACH (back, out[link->dst]) returned += back->dst == link->src ? fmin(link->bytes, back->bytes) : 0;
    }
    row[FT_F_HOSTS] = log(view->hosts);
    row[FT_F_LINKS] = log((double)links.count);
    row[FT_F_MOST_PEERS] = log((double)most_peers);
    row[FT_F_LINK_ENTROPY] = ft_entropy_bits(shares, links.count);
    row[FT_F_RECIPROCITY] = returned / total;
}

void ft_extract_features(const ft_window_view *view, double *row, ft_arena *scratch) {
    if (view->transfers.count == 0) return;
    const ft_seen_links links = links_of(view, scratch);
    extract_volume(view, links, row);
    extract_rhythm(view, row, scratch);
    extract_graph(view, links, row, scratch);
    ft_extract_bursts(links, row, scratch);
}
