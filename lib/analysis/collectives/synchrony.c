#include "analysis/collectives/synchrony.h"

enum { MARKS = 12, MAX_PAIRS = 4, MAX_FRAME_BYTES = 66000, MAX_FRAMES_TIMED = 256 };

/* Behind a token bucket, most frames wait just as long as their own bytes take. Computing is never that regular. */
double ft_seconds_per_byte(const ft_link *link, const ft_step_span *step, double least) {
    if (link->flags & (FT_TRANSFER_DECLARED | FT_TRANSFER_COUNTER | FT_TRANSFER_SAMPLED)) return 0;
    const ft_link_transfers part = ft_step_transfers(step, link);
    static const double ALIKE = 0.1;
    double paces[MAX_FRAMES_TIMED];
    size_t count = 0, seen = 0, alike = 0;
    for (size_t i = 1; i < part.count; i += part.count / MAX_FRAMES_TIMED + 1, seen++)
        if (part.at[i].bytes <= MAX_FRAME_BYTES)
            paces[count++] = (part.at[i].start_s - part.at[i - 1].end_s) / part.at[i].bytes;
    size_t slow = 0;
    for (size_t i = 0; i < count; i++) slow += paces[i] >= (1 - ALIKE) * least;
    if (count < 8 || 3 * slow <= seen) return 0;
    const double s_per_byte = ft_mode(paces, count);
    for (size_t i = 0; i < count; i++) alike += s_per_byte > 0 && ft_near(paces[i], s_per_byte, ALIKE);
    return 3 * alike > seen ? s_per_byte : 0;
}

/* The times at which a link had passed evenly spaced shares of its bytes in a step. The shares avoid simple fractions,
 * where one burst tends to end and the next to begin. False if the link carries nothing. */
static bool time_marks(const ft_link *link, const ft_step_span *step, double at_s[MARKS]) {
    const ft_link_transfers part = ft_step_transfers(step, link);
    const size_t first = (size_t)(part.at - link->data.at), end = first + part.count;
    const double before = ft_bytes_before(link, first), bytes = ft_bytes_before(link, end) - before;
    if (bytes == 0) return false;
    for (size_t mark = 0; mark < MARKS; mark++) {
        const double passed = before + ((double)mark + 0.47) / MARKS * bytes;
        const size_t i = ft_index_at_bytes(link, first + 1, end, passed) - 1;
        const ft_link_transfer *t = &link->data.at[i];
        at_s[mark] = t->start_s + ft_lower((passed - ft_bytes_before(link, i)) / t->bytes, 1) * (t->end_s - t->start_s);
    }
    return true;
}

double ft_lag(const ft_edge *const *a, const ft_edge *const *b, size_t count, ft_step_spans sample) {
    double lags[MARKS][MAX_PAIRS * FT_SAMPLE_STEPS], a_s[MARKS], b_s[MARKS], sum = 0;
    size_t seen = 0;
    for (size_t i = 0; i < ft_min(count, MAX_PAIRS); i++) {
        FT_EACH (step, sample) {
            if (!time_marks(a[i]->link, step, a_s) || !time_marks(b[i]->link, step, b_s)) continue;
            const double span_s = fmax(a_s[MARKS - 1], b_s[MARKS - 1]) - fmin(a_s[0], b_s[0]);
            for (size_t mark = 0; mark < MARKS; mark++)
                lags[mark][seen] = span_s > 0 ? (b_s[mark] - a_s[mark]) / span_s : 0;
            seen++;
        }
    }
    if (!seen) return 1;
    for (size_t mark = 0; mark < MARKS; mark++) sum += fabs(ft_median(lags[mark], seen));
    return sum / MARKS;
}

double ft_share_alongside(const ft_link *a, const ft_link *b, ft_step_spans sample) {
    double shares[FT_SAMPLE_STEPS];
    for (size_t k = 0; k < sample.count; k++) {
        const ft_link_transfers part = ft_step_transfers(&sample.at[k], a);
        const double near_s = 0.02 * ft_step_time(&sample.at[k]);
        double all = 0, accompanied = 0;
        for (size_t first = 0, end = 1; first < part.count; first = end++) {
            double bytes = part.at[first].bytes;
            for (; end < part.count && part.at[end].start_s - part.at[end - 1].end_s < near_s; end++)
                bytes += part.at[end].bytes;
            const double from_s = part.at[first].start_s, to_s = part.at[end - 1].end_s;
            const double margin_s = fmax(near_s, fmin(to_s - from_s, 5 * near_s));
            accompanied += fmin(bytes, 2 * ft_link_bytes(b, from_s - margin_s, to_s + margin_s));
            all += bytes;
        }
        shares[k] = all > 0 ? accompanied / all : 0;
    }
    return ft_median(shares, sample.count);
}

double ft_share_within(const ft_link *a, const ft_link *b, ft_step_spans sample) {
    double shares[FT_SAMPLE_STEPS], b_s[MARKS];
    for (size_t k = 0; k < sample.count; k++) {
        const double bytes = ft_step_bytes(&sample.at[k], a);
        shares[k] =
            bytes > 0 && time_marks(b, &sample.at[k], b_s) ? ft_link_bytes(a, b_s[0], b_s[MARKS - 1]) / bytes : 0;
    }
    return ft_median(shares, sample.count);
}

/* The link's longest silence in a step. It is measured between the marks, so that a few stray bytes do not end it. */
static ft_range silence_in(const ft_link *link, const ft_step_span *step) {
    double at_s[MARKS];
    if (!time_marks(link, step, at_s)) return (ft_range){step->start_s, step->end_s};
    ft_range longest = {at_s[MARKS - 1] - ft_step_time(step), at_s[0]};
    for (size_t mark = 1; mark < MARKS; mark++)
        if (at_s[mark] - at_s[mark - 1] > longest.high - longest.low) longest = (ft_range){at_s[mark - 1], at_s[mark]};
    return longest;
}

double ft_longest_silence(const ft_link *link, ft_step_spans sample) {
    double shares[FT_SAMPLE_STEPS];
    for (size_t k = 0; k < sample.count; k++) {
        const ft_range silence = silence_in(link, &sample.at[k]);
        shares[k] = ft_lower((silence.high - silence.low) / ft_step_time(&sample.at[k]), 1);
    }
    return ft_median(shares, sample.count);
}

double ft_handover(const ft_link *a, const ft_link *b, ft_step_spans sample) {
    double shares[FT_SAMPLE_STEPS];
    for (size_t k = 0; k < sample.count; k++) {
        const double resumes_s = silence_in(b, &sample.at[k]).high;
        shares[k] =
            ft_lower((resumes_s - ft_view_last_byte((ft_view){&a, 1}, resumes_s)) / ft_step_time(&sample.at[k]), 1);
    }
    return ft_median(shares, sample.count);
}

double ft_bytes_before_silence(const ft_link *a, const ft_link *b, ft_step_spans sample) {
    double bytes[FT_SAMPLE_STEPS];
    for (size_t k = 0; k < sample.count; k++) {
        const ft_step_span *step = &sample.at[k];
        const ft_range silence = silence_in(b, step);
        const double within_s = silence.low < step->active_s ? step->until_s : (silence.low + silence.high) / 2;
        bytes[k] = ft_link_bytes(a, ft_step_from(step), ft_view_last_byte((ft_view){&b, 1}, within_s));
    }
    return ft_mode(bytes, sample.count);
}

/* The first `a_count` links of the view are the side that leads. */
static ft_lead lead_in(ft_view both, size_t a_count, const ft_step_span *step, ft_arena *scratch) {
    static const double LEVEL = 0.001; /* a smaller difference is headers */
    const ft_events events = ft_view_events(both, ft_step_from(step), step->until_s, scratch);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): each side has a link */
    const double s_per_byte = ft_seconds_per_byte(both.at[0], step, 0);
    double *waits_s = FT_NEW(scratch, double, events.count + 1), totals[2] = {0}, sum_s = 0, squares = 0;
    double until_s = events.count ? events.at[0].transfer.start_s : 0;
    for (size_t i = 0; i < events.count; i++) {
        const ft_link_transfer *t = &events.at[i].transfer;
        waits_s[i] = ft_idle_part(t->start_s - until_s, INFINITY, s_per_byte);
        until_s = ft_higher(until_s, t->end_s);
        totals[events.at[i].link >= a_count] += t->bytes;
    }
    ft_lead result = {0};
    if (totals[0] == 0 || totals[1] == 0) return result;
    waits_s[0] = fmax(0, ft_step_time(step) - (until_s - events.at[0].transfer.start_s));
    /* The one longest pause must not set the scale: a pipeline's bubble can dwarf the work between its messages. */
    const double level = 3 * LEVEL + 1.5 * (1 - ft_likeness(totals[0], totals[1]));
    double longest_s = 0, lead = 0, passed[2] = {0};
    for (size_t i = 0; i < events.count; i++)
        sum_s += waits_s[i], squares += waits_s[i] * waits_s[i], longest_s = ft_higher(longest_s, waits_s[i]);
    const double long_s =
        fmax(0.3 * (squares - longest_s * longest_s) / fmax(sum_s - longest_s, 1e-12), 0.04 * longest_s);
    for (size_t i = 0; i < events.count; i++) {
        if (waits_s[i] > long_s) {
            if (lead < result.least - LEVEL) result.least = lead, result.least_at = passed[0];
            result.most = fmax(result.most, lead);
        }
        if (sum_s > 0) result.mean += lead * waits_s[i] / sum_s;
        if (fabs(lead) > level && waits_s[i] > long_s / 4) result.held += waits_s[i] / sum_s;
        const size_t side = events.at[i].link >= a_count;
        passed[side] += events.at[i].transfer.bytes / totals[side];
        lead = passed[0] - passed[1];
        const bool overlapped =
            i + 1 < events.count && events.at[i + 1].transfer.start_s <= events.at[i].transfer.end_s;
        double *furthest = fmax(passed[0], passed[1]) > 0.67 ? &result.late : &result.early;
        if (!overlapped) *furthest = fmax(*furthest, fabs(lead));
    }
    return result;
}

ft_lead ft_lead_of(ft_view a, ft_view b, ft_step_spans sample, ft_arena *scratch) {
    const void *mark = scratch->last;
    ft_view both = {0};
    FT_EACH (link, a) FT_PUSH(scratch, both, *link);
    FT_EACH (link, b) FT_PUSH(scratch, both, *link);
    double least[FT_SAMPLE_STEPS], most[FT_SAMPLE_STEPS], mean[FT_SAMPLE_STEPS], least_at[FT_SAMPLE_STEPS],
        held[FT_SAMPLE_STEPS], early[FT_SAMPLE_STEPS], late[FT_SAMPLE_STEPS];
    const size_t count = sample.count;
    for (size_t i = 0; i < count; i++) {
        const ft_lead lead = lead_in(both, a.count, &sample.at[i], scratch);
        least[i] = lead.least, most[i] = lead.most, mean[i] = lead.mean, least_at[i] = lead.least_at;
        held[i] = lead.held, early[i] = lead.early, late[i] = lead.late;
    }
    ft_arena_release(scratch, mark);
    return (ft_lead){ft_median(least, count), ft_median(most, count),  ft_median(mean, count), ft_mode(least_at, count),
                     ft_median(held, count),  ft_median(early, count), ft_median(late, count)};
}
