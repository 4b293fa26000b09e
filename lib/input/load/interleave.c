#include "input/load/interleave.h"

#include "base/stats.h"
#include "input/pcap/filter.h"

#include <stdlib.h>

enum { MAX_TAPS = 4096, MAX_OPEN_FILES = 256 };

typedef struct {
    int64_t due_ns;
    ft_source *source;
} turn;

struct ft_interleaver {
    ft_loader *loader;
    ft_buffer_pool *pool;
    ft_frame_pool *frames;
    size_t waiting, open_count;
    int64_t latest_start_ns;
    bool tap_taken[MAX_TAPS];
    turn heap[]; /* of every capture that has records left, open or not */
};

enum { NO_TAP = UINT16_MAX };

static bool before(turn a, turn b) { return a.due_ns != b.due_ns ? a.due_ns < b.due_ns : a.source < b.source; }

static void sift_down(ft_interleaver *m, size_t at) {
    const turn moved = m->heap[at];
    for (size_t child; (child = 2 * at + 1) < m->waiting; at = child) {
        if (child + 1 < m->waiting && before(m->heap[child + 1], m->heap[child])) child++;
        if (!before(m->heap[child], moved)) break;
        m->heap[at] = m->heap[child];
    }
    m->heap[at] = moved;
}

static ft_status start(ft_interleaver *m, ft_source *source, ft_error *err) {
    if (m->open_count == MAX_TAPS)
        return ft_fail(err, FT_ERR_LIMIT, "%.300s is one of more than 4,096 captures that overlap in time",
                       source->path);
    FT_TRY(ft_source_open(source, err));
    if (!source->is_capture) return ft_fail(err, FT_ERR_IO, "%.300s changed while it was being read", source->path);
    source->file->stream.pool = m->pool;
    source->file->stream.frames.pool = m->frames;
    m->latest_start_ns = source->first_ns;
    source->tap = 0;
    while (m->tap_taken[source->tap]) source->tap++;
    m->tap_taken[source->tap] = true;
    if (++m->open_count > MAX_OPEN_FILES) ft_stream_park(&source->file->stream);
    if (m->open_count > m->loader->input->taps) m->loader->input->taps = m->open_count;
    return FT_OK;
}

/* Moves records to the batch until another capture's turn comes. */
static void copy_due_records(ft_interleaver *m, const ft_source *source, ft_batch *batch) {
    ft_open_file *p = source->file;
    int64_t until_ns = INT64_MAX;
    for (size_t child = 1; child <= 2 && child < m->waiting; child++) { /* ties are broken as in before() */
        const int64_t last_ns = m->heap[child].due_ns - (m->heap[child].source < source);
        if (last_ns < until_ns) until_ns = last_ns;
    }
    const ft_record *in = p->batch + p->at;
    const size_t most = ft_min(p->count - p->at, FT_BATCH - batch->count);
    size_t count = m->waiting == 1 ? most : 0;
    while (count < most && in[count].time_ns <= until_ns) count++;
    ft_record *out = memcpy(batch->records + batch->count, in, count * sizeof *in);
    p->at += count;
    batch->count += count;
    for (size_t i = 0; source->tap && i < count; i++) out[i].tap = source->tap;
}

static ft_status take_turn(ft_interleaver *m, ft_batch *batch, ft_error *err) {
    ft_source *source = m->heap[0].source;
    if (source->tap == NO_TAP) FT_TRY(start(m, source, err));
    copy_due_records(m, source, batch);
    ft_open_file *p = source->file;
    const bool drained = p->at == p->count;
    if (drained) ft_source_count_progress(m->loader, source);
    if (!drained || ft_source_refill(source)) {
        m->heap[0].due_ns = p->batch[p->at].time_ns;
    } else {
        m->loader->overlapped |= m->open_count > 1 && p->monotonic.last_ns - m->latest_start_ns > FT_AGREEMENT_NS;
        m->tap_taken[source->tap] = false;
        m->open_count--;
        FT_TRY(ft_source_finish(m->loader, source, err));
        m->heap[0] = m->heap[--m->waiting];
    }
    sift_down(m, 0);
    return FT_OK;
}

static void keep_span(const ft_loader *l, ft_batch *batch) {
    size_t kept = 0;
    for (const ft_record *record = batch->records; record < batch->records + batch->count; record++)
        if (record->time_ns >= l->from_ns && record->time_ns < l->to_ns) batch->records[kept++] = *record;
    batch->count = kept;
}

/* Reads straight into the batch if only one capture is left. False otherwise, and at its end. */
static bool read_alone(ft_interleaver *m, ft_batch *batch) {
    ft_source *source = m->heap[0].source;
    if (m->waiting != 1 || source->tap != 0) return false;
    ft_open_file *p = source->file;
    batch->count = p->count - p->at;
    memcpy(batch->records, p->batch + p->at, batch->count * sizeof *p->batch);
    p->at = p->count;
    if (batch->count == 0) batch->count = ft_source_read(source, batch->records);
    ft_source_count_progress(m->loader, source);
    return batch->count > 0;
}

ft_status ft_interleaver_next(ft_interleaver *m, ft_batch *batch, bool *last, ft_error *err) {
    ft_loader *l = m->loader;
    const uint64_t mark = m->pool->mark;
    batch->count = 0;
    const bool was_read = read_alone(m, batch);
    while (!was_read && m->waiting && batch->count < FT_BATCH && m->pool->mark - mark < FT_HELD_BYTES)
        FT_TRY(take_turn(m, batch, err));
    *last = m->waiting == 0;
    const size_t offered = batch->count;
    if (l->options.from || l->options.to) keep_span(l, batch);
    if (l->filter) FT_TRY(ft_filter_apply(l->filter, batch->records, &batch->count, err));
    l->input->unselected += offered - batch->count;
    return FT_OK;
}

ft_interleaver *ft_interleaver_new(ft_loader *l, ft_buffer_pool *pool, ft_frame_pool *frames) {
    ft_interleaver *m = calloc(1, sizeof *m + (l->source_count + 1) * sizeof *m->heap);
    if (!m) return NULL;
    m->loader = l;
    m->pool = pool;
    m->frames = frames;
    for (ft_source *source = l->sources; source < l->sources + l->source_count; source++) {
        source->tap = NO_TAP;
        if (source->is_capture) m->heap[m->waiting++] = (turn){source->first_ns + source->offset_ns, source};
    }
    for (size_t i = m->waiting / 2; i-- > 0;) sift_down(m, i);
    return m;
}

void ft_interleaver_free(ft_interleaver *m) {
    for (size_t i = 0; m && i < m->waiting; i++) ft_source_close(m->heap[i].source);
    free(m);
}
