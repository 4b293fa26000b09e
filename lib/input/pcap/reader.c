#include "input/pcap/reader.h"

#include "base/units.h"
#include "input/pcap/origin.h"

#include <stdlib.h>

static const int64_t STRAY_NS = FT_NS_PER_S * 86400 * 30;

bool ft_reader_open(ft_reader *r, ft_stream *stream) {
    *r = (ft_reader){.stream = stream, .stray_ns = -STRAY_NS};
    return ft_stream_fill(stream, sizeof(uint32_t)) && (ft_pcap_open(r) || ft_pcapng_open(r));
}

void ft_reader_close(ft_reader *r) {
    free(r->interfaces);
    *r = (ft_reader){0};
}

bool ft_reader_refill(ft_reader *r, size_t count) {
    if (ft_stream_fill(r->stream, count)) return true;
    if (r->stream->left > 0)
        ft_stream_damaged(r->stream, "is cut short after %s packets", ft_show_count(r->records).text);
    return false;
}

void ft_reader_damaged(ft_reader *r, const char *why) {
    ft_stream_damaged(r->stream, "is damaged after %s packets: %s", ft_show_count(r->records).text, why);
    r->stream->left = 0;
}

static bool far_apart(int64_t a_ns, int64_t b_ns) { return llabs(a_ns - b_ns) >= STRAY_NS; }

/* Gives a stray timestamp the time of the record before it. One such outlier would stretch the capture over years, and
 * delay its file when captures are interleaved. Two in a row that agree mean that the clock was set, and are kept. */
static void mend_stray_times(ft_reader *r, ft_record *batch, size_t count) {
    if (r->records == 0) r->last_ns = batch[count >= 3 && !far_apart(batch[1].time_ns, batch[2].time_ns)].time_ns;
    for (ft_record *record = batch; record < batch + count; record++) {
        const bool stray = far_apart(record->time_ns, r->last_ns) && far_apart(record->time_ns, r->stray_ns) &&
                           (record + 1 == batch + count || far_apart(record->time_ns, record[1].time_ns));
        if (stray) {
            r->stray_ns = record->time_ns;
            r->stray_times++;
            record->time_ns = r->last_ns;
        } else {
            r->stray_ns = -STRAY_NS;
            r->last_ns = record->time_ns;
        }
    }
}

enum { GROUP = 16 };

/* The result is below twice FT_PAUSE_NS, unless the gap is a break: a pause or a jump back. */
static inline uint64_t biased_gap(int64_t from_ns, int64_t to_ns) { return (uint64_t)(to_ns - from_ns + FT_PAUSE_NS); }

/* Whether a group of records holds a break. Few do, so this avoids a branch for each record. */
static bool has_break(const ft_record *group, int64_t last_ns) {
    uint64_t bits = 0;
#pragma GCC unroll 16
    for (size_t i = 0; i < GROUP; last_ns = group[i++].time_ns) bits |= biased_gap(last_ns, group[i].time_ns);
    return bits >= 2 * (uint64_t)FT_PAUSE_NS;
}

/* Lists the breaks of a batch in `r->breaks`, and tells whether any is long enough to be a stray time. */
static bool find_breaks(ft_reader *r, const ft_record *batch, size_t count, int64_t before_ns) {
    _Static_assert(FT_BATCH <= UINT8_MAX, "a record's place fits a byte");
    uint8_t *next = r->breaks;
    int64_t last_ns = before_ns;
    for (size_t i = 0, end; i < count; last_ns = batch[end - 1].time_ns, i = end) {
        end = i + GROUP < count ? i + GROUP : count;
        if (end - i == GROUP && !has_break(batch + i, last_ns)) continue;
#pragma GCC unroll 4
        for (; i < end; last_ns = batch[i++].time_ns) {
            *next = (uint8_t)i;
            next += biased_gap(last_ns, batch[i].time_ns) >= 2 * (uint64_t)FT_PAUSE_NS;
        }
    }
    bool far = false;
    for (const uint8_t *at = r->breaks; at < next; at++)
        far |= far_apart(batch[*at].time_ns, *at ? batch[*at - 1].time_ns : before_ns);
    *next = (uint8_t)count;
    return far;
}

size_t ft_reader_next(ft_reader *r, ft_record *batch) {
    if (r->stream->held) ft_stream_let_go(r->stream);
    size_t count = r->read(r, batch);
    if (count == 0) return 0;
    const int64_t last_ns = r->last_ns;
    if (find_breaks(r, batch, count, last_ns)) {
        mend_stray_times(r, batch, count);
        find_breaks(r, batch, count, last_ns);
    } else {
        r->stray_ns = -STRAY_NS;
        r->last_ns = batch[count - 1].time_ns;
    }
    r->origin |= ft_origin_of_records(batch, count, r->records, r->header_origin);
    r->records += count;
    return count;
}
