#include "audit/gradients/symptoms.h"

#include "base/stats.h"

static double cosine_between(const ft_moments *m, size_t a, size_t b) {
    return ft_cosine(ft_product(m, a, b), ft_product(m, a, a), ft_product(m, b, b));
}

/* The worker whose nearest majority is nearest in direction, and that majority. */
static const ft_ranked *find_core(const ft_moments *m, size_t size, ft_arena *scratch) {
    ft_ranked *best = FT_NEW(scratch, ft_ranked, m->workers), *nearest = FT_NEW(scratch, ft_ranked, m->workers);
    for (size_t w = 0; w < m->workers; w++) {
        for (uint32_t other = 0; other < m->workers; other++)
            nearest[other] = (ft_ranked){other == w ? 2 : cosine_between(m, w, other), other};
        ft_rank(nearest, m->workers);
        if (w == 0 || nearest[size - 1].key > best[size - 1].key) memcpy(best, nearest, m->workers * sizeof *best);
    }
    return best;
}

static double cosine_to_core(const ft_moments *m, size_t w, const ft_ranked *core, size_t size) {
    double sum = 0, count = 0;
    for (size_t i = 0; i < size; i++)
        if (core[i].index != w) sum += cosine_between(m, w, core[i].index), count++;
    return sum / count;
}

static double overlap_of(const ft_moments *m, size_t w) {
    double largest = 0;
    for (size_t other = 0; other < m->workers; other++)
        if (other != w) largest = fmax(largest, fabs(cosine_between(m, w, other)));
    return largest * sqrt(m->coordinates);
}

static void compare_directions(const ft_moments *m, ft_standing *standings, ft_arena *scratch) {
    const size_t size = m->workers / 2 + 1;
    const ft_ranked *core = find_core(m, size, scratch);
    double agreement = 0, peer_overlap = INFINITY;
    for (size_t i = 0; i < size; i++) {
        agreement += cosine_to_core(m, core[i].index, core, size) / (double)size;
        peer_overlap = fmin(peer_overlap, overlap_of(m, core[i].index));
    }
    for (size_t w = 0; w < m->workers; w++) {
        standings[w].agreement = agreement;
        standings[w].cosine = cosine_to_core(m, w, core, size);
        standings[w].overlap = overlap_of(m, w);
        standings[w].peer_overlap = peer_overlap;
    }
}

/* The median over the other workers of the norm plus `errors` times its error. */
static double peer_norm(const ft_moments *m, size_t w, double errors, double *room) {
    size_t count = 0;
    for (size_t other = 0; other < m->workers; other++)
        if (other != w) room[count++] = fmax(0, ft_norm(m, other) + errors * ft_norm_error(m, other));
    ft_sort(room, count);
    return errors > 0 ? room[count / 2] : errors < 0 ? room[(count - 1) / 2] : ft_median(room, count);
}

void ft_find_standings(const ft_moments *m, ft_standing *standings, ft_arena *scratch) {
    for (size_t w = 0; w < m->workers; w++)
        if (!ft_is_all_finite(m, w)) return;
    const struct ft_arena_piece *mark = scratch->last;
    double *room = FT_ROOM(scratch, double, m->workers);
    for (size_t w = 0; w < m->workers; w++) {
        const double norm = ft_norm(m, w), error = ft_norm_error(m, w);
        standings[w] = (ft_standing){true,
                                     peer_norm(m, w, 0, room),
                                     (norm - error) / peer_norm(m, w, 1, room),
                                     (norm + error) / peer_norm(m, w, -1, room),
                                     NAN,
                                     NAN,
                                     NAN,
                                     NAN};
    }
    if (ft_is_comparable(m, scratch)) compare_directions(m, standings, scratch);
    ft_arena_release(scratch, mark);
}

ft_symptom ft_symptom_of(const ft_standing *s) {
    if (!s->is_known || s->peer_norm == 0) return FT_NO_SYMPTOM;
    const bool is_aligned = s->agreement >= 0.4 && s->cosine >= 0.8 * s->agreement;
    if (s->agreement >= 0.4 && s->cosine <= -0.6 * s->agreement) return FT_OPPOSED;
    if (s->ratio_low >= (is_aligned ? 2.2 : 20)) return FT_LARGE;
    if (s->ratio_high <= (is_aligned ? 0.3 : 0.001)) return FT_SMALL;
    if (s->overlap < 3 && s->peer_overlap > 8) return FT_UNRELATED;
    if (s->agreement >= 0.6 && s->cosine <= 0.35 * s->agreement && s->ratio_high < 1.5) return FT_DIVERGENT;
    return FT_NO_SYMPTOM;
}
