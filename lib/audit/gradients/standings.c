#include "audit/gradients/standings.h"

#include "base/stats.h"

/* A norm of zero counts as this share of the peers'. */
static const double LEAST_RATIO = 1e-9;

ft_finite_steps ft_finite_steps_of(const ft_step_moments *steps, ft_arena *arena) {
    ft_finite_steps finite = {steps->workers, 0, FT_NEW(arena, const ft_moments *, steps->count),
                              FT_NEW(arena, size_t, steps->count), FT_NEW(arena, bool, steps->count)};
    for (size_t step = 0; step < steps->count; step++) {
        const ft_moments *m = steps->at[step];
        size_t usable = 0, zeros = 0;
        for (size_t w = 0; m && w < m->workers; w++) {
            usable += ft_is_all_finite(m, w);
            zeros += ft_norm(m, w) + ft_norm_error(m, w) == 0;
        }
        if (usable < steps->workers || 2 * zeros >= usable) continue;
        finite.has_directions[finite.count] = ft_is_comparable(m, arena);
        finite.numbers[finite.count] = step;
        finite.at[finite.count++] = m;
    }
    return finite;
}

static double cosine_between(const ft_moments *m, size_t a, size_t b) {
    return ft_cosine(ft_product(m, a, b), ft_product(m, a, a), ft_product(m, b, b));
}

/* Where rounding hides the peers' norms it also bounds them, and the first worker to add to a sum has no error. */
static void compare_norms(const ft_moments *m, size_t worker, ft_peer_set peers, bool is_precise, ft_standing *s) {
    double largest = 0, high = 0, low = 0, squares = 0;
    for (size_t i = 0; i < peers.count; i++)
        largest = fmax(largest, ft_norm(m, peers.at[i]) + ft_norm_error(m, peers.at[i]));
    if (largest == 0) return;
    const double least = LEAST_RATIO * largest, count = (double)peers.count;
    for (size_t i = 0; i < peers.count; i++) {
        const double norm = ft_norm(m, peers.at[i]), error = ft_norm_error(m, peers.at[i]);
        const double upper = log(fmax(norm + error, least));
        high += upper / count;
        squares += upper * upper;
        low += log(fmax(norm - error, least)) / count;
    }
    const double norm = ft_norm(m, worker), error = ft_norm_error(m, worker);
    s->peer_norm = exp(high);
    s->log_ratio = fmax(0, log(fmax(norm - error, least)) - high) + fmin(0, log(fmax(norm + error, least)) - low);
    s->norm_scatter = is_precise ? fmax(0, squares - count * high * high) / (count - 1) : 0;
}

static void compare_directions(const ft_moments *m, size_t worker, ft_peer_set peers, ft_standing *s) {
    const double count = (double)peers.count, pairs = count * (count - 1) / 2;
    double to_peers = 0, between_peers = 0, squares = 0, peer_squares = 0;
    s->cosine = s->agreement = 0;
    for (size_t i = 0; i < peers.count; i++) {
        const double own = cosine_between(m, worker, peers.at[i]);
        s->cosine += own / count;
        squares += own * own / count;
        to_peers += ft_squared_distance(m, worker, peers.at[i]) / count;
        for (size_t j = 0; j < i; j++) {
            const double theirs = cosine_between(m, peers.at[i], peers.at[j]);
            s->agreement += theirs / pairs;
            peer_squares += theirs * theirs / pairs;
            between_peers += ft_squared_distance(m, peers.at[i], peers.at[j]) / pairs;
        }
    }
    s->turn = s->agreement - s->cosine;
    s->excess = to_peers / fmax(between_peers, 1e-6 * s->peer_norm * s->peer_norm) - 1;
    s->overlap = sqrt(squares * m->coordinates);
    s->peer_overlap = sqrt(peer_squares * m->coordinates);
}

/* The cosine between two steps of one worker's gradient less `weight` times another's. */
static double persistence_of(const ft_moments *now, const ft_moments *before, size_t a, size_t b, double weight) {
    double product = 0, energy = 0, earlier_energy = 0;
    for (size_t i = 0; i < FT_PRINT_CELLS; i++) {
        const double x = now->prints[a][i] - weight * now->prints[b][i];
        const double y = before->prints[a][i] - weight * before->prints[b][i];
        product += x * y;
        energy += x * x;
        earlier_energy += y * y;
    }
    return ft_cosine(product, energy, earlier_energy);
}

/* Each peer is paired with the next, which is enough, and keeps the work linear. */
static void compare_steps(const ft_moments *now, const ft_moments *before, size_t worker, ft_peer_set peers,
                          ft_standing *s) {
    enum { MAX_PAIRS = 8 };
    const size_t count = ft_min(peers.count, MAX_PAIRS);
    s->persistence = persistence_of(now, before, worker, worker, 0);
    s->peer_persistence = s->peer_skew = s->cosine_scatter = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t a = peers.at[i], b = peers.at[(i + 1) % peers.count];
        const double change = cosine_between(now, a, b) - cosine_between(before, a, b);
        s->peer_persistence += persistence_of(now, before, a, a, 0) / (double)count;
        s->peer_skew += persistence_of(now, before, a, b, 1) / (double)count;
        s->cosine_scatter += change * change / 2 / (double)count;
    }
}

ft_standing *ft_standings_of(const ft_finite_steps *steps, size_t worker, ft_peer_set peers, ft_arena *arena) {
    ft_standing *all = FT_ROOM(arena, ft_standing, steps->count);
    for (size_t i = 0; i < steps->count; i++) {
        const ft_moments *m = steps->at[i];
        all[i] = (ft_standing){NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
        compare_norms(m, worker, peers, steps->has_directions[i], &all[i]);
        if (!steps->has_directions[i] || isnan(all[i].peer_norm)) continue;
        compare_directions(m, worker, peers, &all[i]);
        if (i && steps->has_directions[i - 1] && m->arrangement == steps->at[i - 1]->arrangement)
            compare_steps(m, steps->at[i - 1], worker, peers, &all[i]);
    }
    return all;
}

double ft_mean_at(const ft_standing *standings, size_t offset, size_t first, size_t end) {
    double sum = 0, count = 0;
    for (size_t i = first; i < end; i++) {
        const double value = *(const double *)((const char *)&standings[i] + offset);
        if (!isnan(value)) sum += value, count++;
    }
    return count > 0 ? sum / count : NAN;
}

/* Adds each worker's squared distance from the median worker, in the logarithm of its norm and in its median cosine. */
static void add_straying(const ft_moments *m, bool has_directions, ft_ranked *ranked, ft_arena *scratch) {
    const size_t n = m->workers;
    const struct ft_arena_piece *mark = scratch->last;
    double *room = FT_ROOM(scratch, double, n), *cosines = FT_NEW(scratch, double, n);
    for (size_t w = 0; w < n && has_directions; w++) {
        for (size_t other = 0; other < n; other++) room[other] = cosine_between(m, w, other);
        ft_sort(room, n);
        cosines[w] = room[(n - 1) / 2];
    }
    const double typical_cosine = ft_median(memcpy(room, cosines, n * sizeof *room), n);
    for (size_t w = 0; w < n; w++) room[w] = ft_norm(m, w) + ft_norm_error(m, w);
    const double typical_norm = ft_median(room, n);
    for (size_t w = 0; w < n; w++) {
        const double in_norm = log(fmax((ft_norm(m, w) + ft_norm_error(m, w)) / typical_norm, LEAST_RATIO));
        const double in_direction = 2 * fmax(0, typical_cosine - cosines[w]);
        ranked[w].key += in_norm * in_norm + in_direction * in_direction;
    }
    ft_arena_release(scratch, mark);
}

size_t *ft_rank_by_straying(const ft_finite_steps *steps, ft_arena *arena) {
    ft_ranked *ranked = FT_NEW(arena, ft_ranked, steps->workers);
    size_t *order = FT_NEW(arena, size_t, steps->workers);
    for (uint32_t w = 0; w < steps->workers; w++) ranked[w].index = w;
    for (size_t i = 0; i < steps->count; i++) add_straying(steps->at[i], steps->has_directions[i], ranked, arena);
    ft_rank(ranked, steps->workers);
    for (size_t i = 0; i < steps->workers; i++) order[i] = ranked[i].index;
    return order;
}
