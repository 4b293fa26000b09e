/* Turns a whole collective into the moments of its workers' gradients. On a ring, a worker's gradient is the sum that
 * it sends less the sum that it received. On a star it is the push. */
#include "audit/gradients/reader.h"

#include "base/random.h"
#include "base/stats.h"

/* The coordinate-wise rules read all coordinates of a bucket up to this size, and about this many of a larger one. */
enum { SAMPLED_COORDINATES = 1 << 15 };

typedef struct {
    ft_tensor_reader *reader;
    const ft_collective_paths *paths;
    size_t workers;
    bool is_ring;
    size_t places[FT_MAX_WORKERS]; /* of each stream's sender in the group */
    ft_reduced_bucket *bucket;
    double elements, done; /* of the bucket, and of it before the current block */
    size_t odd_chunks, chunks;
} recovery;

/* The same block of each hop of a segment, as numbers. */
typedef struct {
    ft_block_view view;
    size_t first;
    float *cells[FT_MAX_WORKERS], *samples[FT_MAX_WORKERS];
    ft_nonfinite nonfinite[FT_MAX_WORKERS];
    double energy[FT_MAX_WORKERS]; /* of the sums, not of the gradients */
} block_column;

static size_t place_of(const recovery *c, const block_column *column, size_t hop) {
    return c->places[(column->first + hop) % c->workers];
}

static ft_worker_group *find_group(recovery *c) {
    ft_tensor_reader *r = c->reader;
    ft_tensor_stream *const *streams = c->paths->streams;
    uint64_t key = c->paths->layout;
    for (size_t i = 0; i < c->workers; i++) {
        key += ft_mix(streams[i]->id + UINT64_C(1));
        c->places[i] = 0;
        for (size_t other = 0; other < c->workers; other++)
            c->places[i] += streams[other]->src != streams[i]->src ? streams[other]->src < streams[i]->src : other < i;
    }
    const uint32_t index = ft_map_intern(&r->groups_by_streams, key, (uint32_t)r->recording->groups.count);
    ft_arena_require(r->arena, index == FT_NONE ? NULL : r);
    if (index < r->recording->groups.count) return &r->recording->groups.at[index];
    ft_worker_group group = {c->paths->layout,
                             c->workers,
                             .hosts = FT_NEW(r->arena, uint32_t, c->workers),
                             .streams = FT_NEW(r->arena, uint32_t, c->workers),
                             .receivers = FT_NEW(r->arena, uint32_t, c->workers),
                             .saw_start = true};
    for (size_t i = 0; i < c->workers; i++) {
        group.hosts[c->places[i]] = streams[i]->src;
        group.streams[c->places[i]] = streams[i]->id;
        group.receivers[c->places[i]] = streams[i]->dst;
        group.saw_start &= streams[i]->saw_start;
    }
    FT_PUSH(r->arena, r->recording->groups, group);
    return &r->recording->groups.at[index];
}

/* Nothing labels a push, so pushes on either side of a hole may be of different steps. A round is recovered only after
 * the next has begun, so its messages say which holes came before it. */
static void count_gaps(const recovery *c, ft_reduced_bucket *b) {
    const ft_segment_path *first = c->paths->segments, *last = first + c->paths->segment_count - 1;
    for (size_t w = 0; w < c->workers; w++) {
        b->gaps += c->is_ring ? c->paths->streams[w]->gaps : last->hops[w]->gaps;
        if (!c->is_ring && first->hops[w]->gaps != last->hops[w]->gaps) b->flaw = FT_FLAW_MISSING_BYTES;
    }
}

/* Sets the bucket's size, times and flaw. A flaw in a later hop of the gather does not matter. */
static void outline(const recovery *c, ft_reduced_bucket *b) {
    *b = (ft_reduced_bucket){.tag = c->paths->tag, .start_ns = INT64_MAX};
    count_gaps(c, b);
    for (size_t i = 0; i < c->paths->segment_count; i++) {
        const ft_tensor_message *const *hops = c->paths->segments[i].hops;
        b->bytes += hops[0]->bytes;
        for (size_t h = 0; h < (c->is_ring ? 2 * (c->workers - 1) : c->workers); h++) {
            if (hops[h]->start_ns < b->start_ns) b->start_ns = hops[h]->start_ns;
            if (hops[h]->end_ns > b->end_ns) b->end_ns = hops[h]->end_ns;
            if (h < c->workers)
                b->position += (double)hops[h]->position / (double)(c->workers * c->paths->segment_count);
            if (h < c->workers) b->flaw = ft_worse_flaw(b->flaw, hops[h]->flaw);
        }
    }
}

/* Runs the statement for each block that holds a part of a gradient. */
#define EACH_BLOCK(block, c)                                                                                           \
    for (size_t at_ = 0; at_ < (c)->paths->segment_count * (c)->workers; at_++)                                        \
        for (const ft_tensor_message *m_ = (c)->paths->segments[at_ / (c)->workers].hops[at_ % (c)->workers]; m_;      \
             m_ = NULL)                                                                                                \
            for (ft_tensor_block *const *(block) = m_->blocks; (block) < m_->blocks + m_->block_count; (block)++)

/* Large blocks vote. Where they leave a choice, the bits of the small ones are counted together. */
static ft_dtypes possible_types(const recovery *c) {
    enum { SMALL_BYTES = 4096 };
    ft_dtype_votes votes = {0};
    ft_bit_counts counts = {0};
    EACH_BLOCK(b, c) {
        if ((*b)->bytes < SMALL_BYTES && (*b)->whole)
            ft_count_bits(&counts, (*b)->whole, (*b)->bytes);
        else
            ft_dtype_vote(&votes, (*b)->possible);
    }
    return votes.voters ? ft_elected_dtypes(&votes) : ft_possible_dtypes(&counts);
}

/* Where the bits leave a choice, it goes to the type that was given, or else to the one that the streams carried
 * before.
 */
static void choose_type(const recovery *c, ft_reduced_bucket *b) {
    const ft_dtypes possible = possible_types(c);
    const ft_dtype given = c->reader->given_type;
    const ft_dtype usual = ft_sole_dtype(possible & ft_elected_dtypes(&c->paths->streams[0]->votes));
    b->type = given && possible >> given & 1 ? given : usual ? usual : ft_sole_dtype(possible);
    b->flaw = !possible                     ? FT_FLAW_NOT_FLOATS
              : given && b->type != given   ? FT_FLAW_OTHER_TYPE
              : b->type == FT_DTYPE_UNKNOWN ? FT_FLAW_UNKNOWN_TYPE
                                            : FT_FLAW_NONE;
    if (b->flaw) return;
    EACH_BLOCK(block, c)
    if (!ft_block_holds(*block, b->type)) b->flaw = FT_FLAW_UNKNOWN_TYPE;
}

static ft_block_view view_of(const recovery *c, const ft_segment_path *segment, size_t block) {
    const ft_dtype type = c->bucket->type;
    const size_t elements = segment->hops[0]->blocks[block]->bytes / ft_element_bytes(type);
    ft_block_view view = {type, elements, elements, elements};
    for (size_t h = 0; h < c->workers; h++) {
        const ft_tensor_block *b = segment->hops[h]->blocks[block];
        if (b->cells) view.width = ft_min(view.width, b->width);
    }
    if (c->elements > SAMPLED_COORDINATES || view.width < elements) {
        const size_t share = (size_t)ceil((double)elements * SAMPLED_COORDINATES / c->elements);
        view.samples = ft_min(ft_max(share, FT_TILE), ft_max(1, view.width / FT_CELLS_PER_SAMPLE));
    }
    return view;
}

static void read_column(const recovery *c, const ft_segment_path *segment, size_t block, block_column *column) {
    ft_arena *scratch = &c->reader->scratch;
    column->view = view_of(c, segment, block);
    column->first = segment->first;
    for (size_t h = 0; h < c->workers; h++) {
        column->cells[h] = FT_NEW(scratch, float, column->view.width + FT_RUN);
        column->samples[h] = FT_NEW(scratch, float, column->view.samples + FT_RUN);
        column->nonfinite[h] = ft_block_read(&c->reader->blocks, segment->hops[h]->blocks[block], &column->view,
                                             column->cells[h], column->samples[h]);
        column->energy[h] = 0;
        for (size_t at = 0; at < column->view.width; at += FT_TILE)
            column->energy[h] += ft_energy(column->cells[h] + at);
    }
}

/* Fills one row for each worker with a tile of its gradient. */
static void take_tile(const recovery *c, const block_column *column, float *const *sums, size_t at,
                      double (*rows)[FT_TILE]) {
    static const float NOTHING[FT_TILE];
    for (size_t h = 0; h < c->workers; h++)
        ft_subtract(rows[place_of(c, column, h)], sums[h] + at, c->is_ring && h ? sums[h - 1] + at : NOTHING);
}

/* A sum that is no longer finite hides what later workers add to it. Adding a finite number to a large sum can also
 * overflow, which is no fault of the worker that adds it. */
static void count_nonfinite(const recovery *c, const block_column *column, size_t hop, ft_worker_moments *of) {
    const bool adds = c->is_ring && hop > 0;
    const ft_nonfinite sent = column->nonfinite[hop], received = adds ? column->nonfinite[hop - 1] : (ft_nonfinite){0};
    const double before = (double)(received.nans + received.infinities);
    const double added = fmax(0, (double)(sent.nans + sent.infinities) - before);
    const double nans = fmin(added, fmax(0, (double)sent.nans - (double)received.nans));
    const bool may_overflow =
        adds && sqrt(column->energy[hop - 1]) > fmin(ft_largest_finite(column->view.type), 0x1p111) / 2;
    of->nans = nans;
    of->infinities = may_overflow ? 0 : added - nans;
    of->unwitnessed = c->is_ring && hop == 0 ? added : 0;
    of->hidden = before + (may_overflow ? added - nans : 0);
}

static void measure_products(const recovery *c, const block_column *column, double (*rows)[FT_TILE], ft_moments *m) {
    const ft_block_view *view = &column->view;
    for (size_t at = 0; at < view->width; at += FT_TILE) {
        take_tile(c, column, column->cells, at, rows);
        ft_add_products(m->products, (const double(*)[FT_TILE])rows, c->workers, 1);
    }
    m->coordinates = (double)view->elements;
    m->is_sketched = view->width < view->elements;
    const double in_a_cell = (double)view->elements / (double)view->width; /* each addition to a cell rounds too */
    const double error = hypot(ft_rounding_error(view->type), ft_rounding_error(FT_DTYPE_FP32) * sqrt(in_a_cell - 1));
    for (size_t h = 0; h < c->workers; h++) {
        const size_t w = place_of(c, column, h);
        const double energy = ft_product(m, w, w);
        if (c->is_ring && h > 0) m->of[w].rounding = error * error * column->energy[h];
        m->of[w].sketch_variance = m->is_sketched ? 2 * energy * energy / (double)view->width : 0;
        count_nonfinite(c, column, h, &m->of[w]);
    }
}

/* The profile's points are spread evenly over the bucket. Those in this block are its first coordinates of the sample,
 * or if it has them all, coordinates from all over it. */
static void add_to_profile(const recovery *c, const block_column *column) {
    const ft_block_view *view = &column->view;
    const size_t first = (size_t)(FT_PROFILE_POINTS * c->done / c->elements);
    const size_t end = (size_t)(FT_PROFILE_POINTS * (c->done + (double)view->elements) / c->elements);
    for (size_t point = first; point < end; point++) {
        const size_t turn = point - first;
        const size_t at =
            view->samples < view->elements ? turn % view->samples : ft_spread_evenly((uint32_t)turn, view->elements);
        double magnitudes[FT_MAX_WORKERS];
        for (size_t h = 0; h < c->workers; h++)
            magnitudes[h] =
                fabs((double)column->samples[h][at] - (c->is_ring && h ? (double)column->samples[h - 1][at] : 0));
        c->bucket->profile[point] = (int16_t)lround(4 * log2(fmax(ft_median(magnitudes, c->workers), 0x1p-126)));
    }
}

static void measure_sample(const recovery *c, const block_column *column, double (*rows)[FT_TILE], ft_moments *m) {
    const ft_block_view *view = &column->view;
    float(*sorted)[FT_TILE] = ft_arena_room(&c->reader->scratch, c->workers, sizeof *sorted);
    const double weight = (double)view->elements / (double)view->samples, *median = rows[c->workers + FT_MEDIAN_VECTOR];
    for (size_t at = 0; at < view->samples; at += FT_TILE) {
        take_tile(c, column, column->samples, at, rows);
        ft_derive_vectors(rows, c->workers, sorted);
        ft_add_products(m->sample_products, (const double(*)[FT_TILE])rows, c->workers + FT_DERIVED_VECTORS, weight);
        for (size_t i = 0; i < FT_TILE; i++)
            m->median_variance += weight * (weight - 1) * (median[i] * median[i]) * (median[i] * median[i]);
    }
    m->sampled = (double)view->samples;
}

/* Every block can be read at the narrowest width, however it is stored, so that a print is made alike in every step. */
static void take_prints(const recovery *c, const ft_segment_path *segment, size_t block, const block_column *column,
                        ft_moments *m) {
    const ft_block_store *store = &c->reader->blocks;
    const size_t elements = column->view.elements;
    const ft_block_view view = {column->view.type, elements, ft_min(elements, FT_RUN), 0};
    m->arrangement = ft_mix(ft_mix(c->bucket->bytes) + (uint64_t)c->done);
    const float *signs = store->signs + m->arrangement % FT_SIGN_OFFSETS;
    const size_t offset = m->arrangement >> 32;
    float sums[2][2 * FT_RUN] = {0}, no_samples[1];
    for (size_t h = 0; h < c->workers; h++) {
        float *sent = memset(sums[h % 2], 0, sizeof *sums), *print = m->prints[place_of(c, column, h)];
        const float *received = sums[!(h % 2)];
        ft_block_read(store, segment->hops[h]->blocks[block], &view, sent, no_samples);
        for (size_t i = 0; i < view.width; i++)
            print[(offset + i) % FT_PRINT_CELLS] += signs[i] * (sent[i] - (c->is_ring ? received[i] : 0));
    }
}

/* A reduce-scatter of gradients and a gather of weights have the same messages as an all-reduce. But the last worker's
 * part then comes out as the weights less the sum, which lies further from the other parts than they lie apart. */
static bool is_last_part_odd(const recovery *c, const block_column *column, const ft_moments *m) {
    const size_t last = place_of(c, column, c->workers - 1);
    double from_last[FT_MAX_WORKERS], between_others[FT_MAX_WORKERS];
    for (size_t h = 0; h + 1 < c->workers; h++) {
        const size_t w = place_of(c, column, h);
        from_last[h] = ft_squared_distance(m, w, last);
        between_others[h] = ft_squared_distance(m, w, place_of(c, column, (h + 1) % (c->workers - 1)));
    }
    return ft_median(from_last, c->workers - 1) > 1.4 * ft_median(between_others, c->workers - 1);
}

static void measure_block(recovery *c, const ft_segment_path *segment, size_t block) {
    ft_arena *scratch = &c->reader->scratch;
    const struct ft_arena_piece *mark = scratch->last;
    block_column *column = FT_ROOM(scratch, block_column, 1);
    read_column(c, segment, block, column);
    double(*rows)[FT_TILE] = ft_arena_room(scratch, c->workers + FT_DERIVED_VECTORS, sizeof *rows);
    ft_moments part = ft_moments_new(c->workers, scratch);
    measure_products(c, column, rows, &part);
    measure_sample(c, column, rows, &part);
    add_to_profile(c, column);
    take_prints(c, segment, block, column, &part);
    c->done += part.coordinates;
    c->chunks += column->energy[c->workers - 1] > 0;
    c->odd_chunks += c->paths->layout == FT_LAYOUT_RDMA_RING && is_last_part_odd(c, column, &part);
    ft_moments_add(&c->bucket->moments, &part);
    ft_arena_release(scratch, mark);
}

void ft_recover(ft_tensor_reader *r, const ft_collective_paths *paths) {
    recovery c = {r, paths, paths->workers, .is_ring = paths->layout != FT_LAYOUT_PARAMETER_SERVER};
    ft_reduced_bucket outlined;
    outline(&c, &outlined);
    if (outlined.bytes < FT_MIN_TENSOR_BYTES) return;
    if (!outlined.flaw) choose_type(&c, &outlined);
    if (outlined.bytes < FT_MIN_TENSOR_ELEMENTS * ft_element_bytes(outlined.type ? outlined.type : FT_DTYPE_FP32))
        return;
    ft_worker_group *group = find_group(&c);
    ft_reduced_bucket *b = c.bucket = FT_COPY(r->arena, &outlined, 1);
    b->streams = group->streams;
    r->kept_bytes += sizeof *b + 2 * ft_moments_bytes(c.workers); /* the report adds the moments of each step */
    FT_PUSH(r->arena, group->buckets, b);
    if (c.is_ring) ft_check_transit(paths, c.places, b->transit = FT_NEW(r->arena, ft_transit_count, c.workers));
    if (b->flaw) return;
    b->moments = ft_moments_new(c.workers, r->arena);
    c.elements = (double)b->bytes / (double)ft_element_bytes(b->type);
    for (const ft_segment_path *segment = paths->segments; segment < paths->segments + paths->segment_count; segment++)
        for (size_t block = 0; block < segment->hops[0]->block_count; block++) measure_block(&c, segment, block);
    b->ends_in_other_data = 4 * c.odd_chunks > 3 * c.chunks;
}
