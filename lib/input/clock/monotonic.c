/* Most records pass through untouched. Only those at a pause or a jump, and an occasional sample, are examined. A jump
 * back is judged by peeking at the records ahead before any is handed out. So no time is ever revised, and a pipe gives
 * the same result as a file. */
#include "input/clock/monotonic.h"

#include "base/array.h"
#include "base/stats.h"
#include "input/pcap/peek.h"

#include <stdlib.h>

enum {
    MIN_STRIDE = 8,
    MAX_STRIDE = 1024, /* records from one sample to the next */
    OPENING_RECORDS = 1024,
    MAX_OPENING_FLOWS = 256,
    MIN_SIDE_RECORDS = 2, /* a single odd record at either end of a file is an outlier */
    ROUND_RECORDS = 256,  /* between two counts of the votes */
    MAX_AHEAD_RECORDS = 1 << 15,
    MAX_AHEAD_BYTES = 4 << 20
};

/* The batch that is being processed. */
typedef struct {
    ft_monotonic *m;
    ft_reader *reader;
    ft_record *batch;
    size_t count;
} pass;

/* Iterates over the rest of a batch and the records after it, with their times as the file has them. */
typedef struct {
    ft_peek_ahead peek;
    const ft_record *at, *end;
    ft_record batch[FT_BATCH];
} lookahead;

static const ft_record *next_ahead(lookahead *a) {
    if (a->at == a->end) {
        a->at = a->batch;
        a->end = a->batch + ft_peek_next(&a->peek, a->batch);
    }
    return a->at < a->end ? a->at++ : NULL;
}

static int64_t shifted(const ft_monotonic *m, int64_t time_ns) {
    const int64_t latest_ns = FT_LATEST_S * FT_NS_PER_S;
    return m->ends.shift_ns && time_ns > latest_ns - m->ends.shift_ns ? latest_ns : time_ns + m->ends.shift_ns;
}

static void copy_record(ft_record_copy *copy, const ft_record *record) {
    const size_t count = ft_min(record->captured_bytes, sizeof copy->bytes);
    memcpy(copy->bytes, record->bytes, count);
    copy->record = *record;
    copy->record.captured_bytes = (uint32_t)count;
}

static const ft_record *record_in(ft_record_copy *copy) {
    copy->record.bytes = copy->bytes;
    return &copy->record;
}

static const ft_record *record_before(const pass *p, size_t i) { return i ? &p->batch[i - 1] : record_in(&p->m->last); }

/* Decodes the saved records into the history, which until then has only times and indices. */
static void decode_history(ft_monotonic *m, const ft_record *last, uint64_t last_index) {
    ft_history *h = &m->ends.history;
    for (size_t i = 0; i < h->count; i++) {
        h->at[i].before = ft_flow_point_of(record_in(&m->copies[2 * i]), h->at[i].before.index);
        h->at[i].after = ft_flow_point_of(record_in(&m->copies[2 * i + 1]), h->at[i].after.index);
    }
    h->last = ft_flow_point_of(last, last_index);
    h->last.time_ns = m->last_ns;
}

static void note_opening(const pass *p, ft_flow_point point) {
    ft_file_ends *e = &p->m->ends;
    if (!point.max_advance || e->opening_count == MAX_OPENING_FLOWS) return;
    for (size_t i = e->opening_count; i-- > 0;)
        if (e->opening[i].flow == point.flow) return;
    if (FT_RESERVE(e->opening, e->opening_capacity, e->opening_count + 1))
        e->opening[e->opening_count++] = point;
    else
        ft_stream_out_of_memory(p->reader->stream);
}

static void note_transition(const pass *p, size_t i) {
    ft_monotonic *m = p->m;
    ft_history *h = &m->ends.history;
    const ft_record *before = record_before(p, i), *after = &p->batch[i];
    const uint64_t index = m->records + i;
    const bool room =
        FT_RESERVE(m->copies, m->copy_capacity, 2 * ft_min(h->count + 1, FT_PAUSES_KEPT + FT_SAMPLES_KEPT));
    const ft_transition *t = room ? ft_history_add(h, before->time_ns, after->time_ns, index) : NULL;
    if (!t) {
        ft_stream_out_of_memory(p->reader->stream);
        return;
    }
    copy_record(&m->copies[2 * (t - h->at)], before);
    copy_record(&m->copies[2 * (t - h->at) + 1], after);
    if (m->notes_opening && index < MAX_AHEAD_RECORDS) note_opening(p, ft_flow_point_of(after, index));
}

/* Chooses the next record to sample. The stride grows where packets are dense, and as more pauses become known. */
static void plan_next_sample(ft_monotonic *m, int64_t time_ns) {
    const bool soon = time_ns - m->sampled_ns < 2 * FT_PAUSE_NS;
    const size_t least = ft_min(MIN_STRIDE + m->ends.history.pauses / MIN_STRIDE, MAX_STRIDE / 4);
    m->stride = ft_min(ft_max(soon ? 2 * m->stride : m->stride / 2, least), MAX_STRIDE);
    m->next_sample += m->stride;
    m->sampled_ns = time_ns;
}

/* Turns a pause into an ordinary sample, once it has proved to be an outlier. */
static void forget_pause(ft_monotonic *m, ft_transition *t) {
    ft_record_copy *copies = &m->copies[2 * (t - m->ends.history.at)];
    copies[1] = copies[0];
    t->after = t->before;
}

typedef enum { STAYS, RETURNS, SCATTERS } course;

/* How long after a set-back other capture queues may still give times from before it. */
static int64_t straggle_ns(const ft_monotonic *m, int64_t jump_ns) {
    const int64_t window_ns = FT_PAUSE_NS + 2 * m->disorder_ns;
    return window_ns < jump_ns / 4 ? window_ns : jump_ns / 4;
}

/* Whether time stays back after a jump, returns to where it was, or scatters. Records from before and after a set-back
 * may alternate for a while, so time counts as returned only once it gets past them. */
static course follow_course(const pass *p, size_t i, int64_t jump_ns) {
    lookahead a = {.peek = {.of = p->reader}, .at = p->batch + i + 1, .end = p->batch + p->count};
    int64_t last_ns = p->batch[i].time_ns;
    const int64_t past_ns = last_ns + jump_ns + straggle_ns(p->m, jump_ns);
    size_t run = 1, seen = 0;
    bool returned = false, scattered = false;
    for (const ft_record *r; run < FT_OUTLIER_RUN && !scattered && (r = next_ahead(&a)); last_ns = r->time_ns) {
        const bool turns = ft_undoes(returned ? last_ns - r->time_ns : r->time_ns - last_ns, jump_ns);
        scattered = ++seen == MAX_AHEAD_RECORDS || (!turns && last_ns - r->time_ns > jump_ns / 4);
        returned ^= turns;
        run = turns ? 1 : run + (!returned || r->time_ns > past_ns);
    }
    ft_peek_close(&a.peek);
    p->m->peeked += seen;
    return scattered ? SCATTERS : returned || run < MIN_SIDE_RECORDS ? RETURNS : STAYS;
}

static ft_jump_verdict judge(const pass *p, size_t i, ft_jump_check *check) {
    lookahead a = {.peek = {.of = p->reader}, .at = p->batch + i, .end = p->batch + p->count};
    size_t seen = 0, bytes = 0;
    for (const ft_record *r;
         check->count && seen < MAX_AHEAD_RECORDS && bytes < MAX_AHEAD_BYTES && (r = next_ahead(&a));) {
        ft_flow_point point = ft_flow_point_of(r, seen++);
        point.time_ns = shifted(p->m, point.time_ns);
        ft_jump_check_add(check, &point);
        bytes += r->captured_bytes;
        if (seen % ROUND_RECORDS == 0 && check->votes[0].runs_on + check->votes[0].broken) break;
    }
    ft_peek_close(&a.peek);
    p->m->peeked += seen;
    return ft_jump_check_judge(check);
}

static int64_t median_jump_ns(const ft_monotonic *m) {
    double jumps[FT_JUMPS_KEPT];
    for (size_t i = 0; i < FT_JUMPS_KEPT; i++) jumps[i] = (double)m->jumps_ns[i];
    ft_sort(jumps, FT_JUMPS_KEPT);
    return (int64_t)jumps[FT_JUMPS_KEPT / 2];
}

static void apply_set_back(const pass *p, size_t i, ft_jump_check *check) {
    ft_monotonic *m = p->m;
    const ft_flow_point next = ft_flow_point_of(&p->batch[i], m->records + i);
    const ft_set_back step = ft_estimate_set_back(check, &m->ends.history, &next);
    if (step.step_ns > FT_LATEST_S * FT_NS_PER_S - m->ends.shift_ns) return;
    if (!FT_RESERVE(m->set_backs, m->set_back_capacity, m->set_back_count + 1)) {
        ft_stream_out_of_memory(p->reader->stream);
        return;
    }
    m->set_backs[m->set_back_count++] = step;
    m->ends.shift_ns += m->step_ns = step.step_ns;
    m->stepped_at = next.index;
    m->straggle_ns = straggle_ns(m, check->jump_ns);
    m->resumed_ns = shifted(m, p->batch[i].time_ns);
}

/* Handles a jump back as an outlier or as a set-back. False if it is neither, and so only shows how disordered the
 * capture is. */
static bool explain_jump(const pass *p, size_t i, int64_t jump_ns) {
    ft_monotonic *m = p->m;
    const uint64_t index = m->records + i;
    if (jump_ns <= 2 * m->disorder_ns || m->peeked > index + (uint64_t)8 * MAX_AHEAD_RECORDS) return false;
    m->ends.history.last.index = index - 1;
    ft_transition *rise = ft_find_outlier_rise(&m->ends.history, jump_ns);
    const course after = follow_course(p, i, jump_ns);
    if (after == SCATTERS) return false;
    if (rise || after == RETURNS || index < MIN_SIDE_RECORDS) {
        if (rise) forget_pause(m, rise);
        m->outlier_at = index;
        m->outlier_ns = rise ? 0 : jump_ns;
        return true;
    }
    decode_history(m, record_before(p, i), index - 1);
    ft_jump_check check;
    ft_jump_check_open(&check, &m->ends.history, jump_ns);
    if (judge(p, i, &check) == FT_JUMP_SET_BACK) {
        apply_set_back(p, i, &check);
        return true;
    }
    if (jump_ns > m->unmended_ns) {
        m->unmended_ns = jump_ns;
        m->unmended_after = index;
    }
    return false;
}

static void handle_jump(const pass *p, size_t i, int64_t jump_ns) {
    ft_monotonic *m = p->m;
    if (explain_jump(p, i, jump_ns)) return;
    m->jumps_ns[m->jumps++ % FT_JUMPS_KEPT] = jump_ns;
    m->disorder_ns = median_jump_ns(m);
}

/* Whether a pause is the clock being set forward again after a wrong set-back. The pause must have the size of the step
 * and be unlike the capture's own pauses. Unless the step was large, it must also come soon. */
static bool is_set_right_again(const ft_monotonic *m, uint64_t index, int64_t gap_ns) {
    if (m->step_ns == 0 || (m->step_ns < 60 * FT_NS_PER_S && index - m->stepped_at > MAX_STRIDE)) return false;
    const int64_t doubt_ns = ft_longest_pause_ns(&m->ends.history) + FT_PAUSE_NS;
    return m->step_ns / 4 >= doubt_ns && llabs(gap_ns - m->step_ns) <= doubt_ns;
}

/* If the record was stamped before the latest set-back, corrects its time and gives true. */
static bool place_straggler(ft_monotonic *m, ft_record *record) {
    const ft_set_back *step = &m->set_backs[m->set_back_count - 1];
    if (m->last_ns > m->resumed_ns + m->straggle_ns) m->straggle_ns = 0;
    const int64_t time_ns = shifted(m, record->time_ns) - step->step_ns;
    if (m->straggle_ns == 0 || llabs(time_ns - step->time_ns) > m->straggle_ns) return false;
    record->time_ns = time_ns;
    return true;
}

static void take_record(const pass *p, size_t i) {
    ft_monotonic *m = p->m;
    ft_record *record = &p->batch[i];
    const uint64_t index = m->records + i;
    const bool straggles = m->straggle_ns && place_straggler(m, record);
    const int64_t gap_ns = straggles || index == 0 ? 0 : shifted(m, record->time_ns) - m->last_ns;
    if (gap_ns < -FT_PAUSE_NS) handle_jump(p, i, -gap_ns);
    if (gap_ns >= FT_PAUSE_NS && is_set_right_again(m, index, gap_ns)) {
        m->ends.shift_ns -= gap_ns < m->step_ns ? gap_ns : m->step_ns;
        m->step_ns = m->straggle_ns = 0;
    }
    if (!straggles) m->last_ns = record->time_ns = shifted(m, record->time_ns);

    const bool returns = m->outlier_ns && index - m->outlier_at < FT_OUTLIER_RUN && ft_undoes(gap_ns, m->outlier_ns);
    const bool sampled = index == m->next_sample;
    if (index && !returns && (sampled || gap_ns >= FT_PAUSE_NS)) note_transition(p, i);
    if (sampled) plan_next_sample(m, record->time_ns);
    if (index < FT_OUTLIER_RUN && gap_ns > m->ends.opening_pause_ns) m->ends.opening_pause_ns = gap_ns;
    if (index == 0) m->ends.first = ft_flow_point_of(record, 0);
    if (m->notes_opening && index < OPENING_RECORDS) note_opening(p, ft_flow_point_of(record, index));
}

/* Passes over the records from `i` on that need no examining, and gives the index of the first that does. */
static size_t pass_over(const pass *p, size_t i, size_t next_break) {
    ft_monotonic *m = p->m;
    if (m->straggle_ns || m->records + i < OPENING_RECORDS) return i;
    const size_t end = ft_min(next_break, m->next_sample - m->records);
    if (m->ends.shift_ns)
        for (size_t k = i; k < end; k++) p->batch[k].time_ns = shifted(m, p->batch[k].time_ns);
    if (end > i) m->last_ns = p->batch[end - 1].time_ns;
    return end;
}

size_t ft_monotonic_next(ft_monotonic *m, ft_reader *reader, ft_record *batch) {
    const pass p = {m, reader, batch, ft_reader_next(reader, batch)};
    if (p.count == 0) return 0;
    const uint8_t *next_break = reader->breaks;
    for (size_t i = 0; (i = pass_over(&p, i, *next_break)) < p.count; i++) {
        take_record(&p, i);
        next_break += *next_break == i;
    }
    m->records += p.count;
    copy_record(&m->last, &batch[p.count - 1]);
    return p.count;
}

ft_file_ends ft_monotonic_take_ends(ft_monotonic *m) {
    if (m->records) decode_history(m, record_in(&m->last), m->records - 1);
    const ft_file_ends ends = m->ends;
    m->ends = (ft_file_ends){0};
    return ends;
}

void ft_file_ends_clear(ft_file_ends *ends) {
    free(ends->opening);
    free(ends->history.at);
    *ends = (ft_file_ends){0};
}

void ft_monotonic_clear(ft_monotonic *m) {
    ft_file_ends_clear(&m->ends);
    free(m->set_backs);
    free(m->copies);
}
