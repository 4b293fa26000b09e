/* Recognises the wire of a shaper that keeps a steady rate. */
#include "leakage/score/battery.h"

#include "base/stats.h"

enum { WIDER = 4 /* than the usual bins, so that a shaper's dither averages out */ };
static const double NEARLY_ALL = 0.99;
static const double EDGE_SHARE = 0.1; /* of the bins, at either extreme: shapers start and stop apart */
static const double MAX_SWING = 1.25;

static bool has_equal_packets(const ft_vantage *pair) {
    double packets = 0, bytes = 0, largest = 0;
    FT_EACH (t, pair->transfers) {
        packets += (*t)->packets;
        bytes += (double)(*t)->wire_bytes;
        largest = fmax(largest, (*t)->largest_packet);
    }
    return packets > 0 && ft_near(bytes, packets * largest, 1 - NEARLY_ALL);
}

static bool has_level_rate(const ft_wiretap *tap, const ft_vantage *pair, ft_arena *arena) {
    ft_wiretap coarse = *tap;
    coarse.period_s *= WIDER;
    const ft_series bytes = ft_wiretap_series(&coarse, pair, FT_BYTES, arena);
    return bytes.count && ft_quantile(bytes.value, bytes.count, 1 - EDGE_SHARE) <
                              MAX_SWING * ft_quantile(bytes.value, bytes.count, EDGE_SHARE);
}

bool ft_is_steady_cells(const ft_wiretap *tap, ft_arena *arena) {
    double steady_bytes = 0, all_bytes = 0;
    FT_EACH (pair, tap->vantages) {
        if (pair->scope != FT_PAIR) continue;
        double bytes = 0;
        FT_EACH (t, pair->transfers) bytes += (double)(*t)->wire_bytes;
        all_bytes += bytes;
        if (has_equal_packets(pair) && has_level_rate(tap, pair, arena)) steady_bytes += bytes;
    }
    return steady_bytes > NEARLY_ALL * all_bytes;
}
