/* The same hosts can run one job after another, or one job again on other hosts. Such runs are studied one by one. */
#include "analysis/jobs/discover.h"
#include "analysis/jobs/mutual.h"

enum { GAPS_TRIED = 2, USUAL_RANK = 8, MIN_STEPS_OF_A_RUN = 6 };

/* A gap between runs is this many times longer than the gaps that recur. */
static const double OUTSTANDING = 2.5;

typedef struct {
    double step_bytes; /* 0 without a clear cadence */
    ft_host_list hosts;
    double period_s, start_s, end_s;
} run;

static bool is_exact(const ft_cadence *cadence) {
    return cadence->steps.count >= MIN_STEPS_OF_A_RUN && cadence->score >= 0.7 && cadence->coverage >= 0.8 &&
           cadence->tolerance <= 0.001;
}

static run run_in(const ft_fabric *fabric, ft_host_list hosts, double from_s, double to_s, ft_plans *plans,
                  const ft_worker *worker) {
    ft_arena *arena = worker->arena;
    ft_view links = ft_mutual_links(ft_fabric_part(fabric, hosts.at, hosts.count, from_s, to_s, arena), arena);
    ft_cadence cadence = ft_cadence_of(links, (ft_view){0}, plans, worker);
    if (!is_exact(&cadence)) return (run){0};
    const ft_step_spans steps = cadence.steps;
    /* A host need not take part in every step, and the first and last steps may hold a start-up or a checkpoint. */
    const double first_s = steps.at[steps.count / 4].active_s, last_s = steps.at[3 * steps.count / 4].until_s;
    ft_view used = {0};
    FT_EACH (link, links)
        if (ft_link_bytes(*link, first_s, last_s) > 0) FT_PUSH(arena, used, *link);
    return (run){cadence.step_bytes, ft_hosts_of(used, arena), cadence.period_s, steps.at[0].active_s,
                 steps.at[steps.count - 1].end_s};
}

/* Whether two consecutive sides, `a` and then `b`, are different runs. One side may show layers, micro-batches or the
 * pieces of a broadcast where the other shows steps. So a side that lasts no longer than two of the other's steps, gap
 * included, is no run; and steps whose bytes are a whole multiple of the other's are no difference. */
static bool differ(run a, run b) {
    if (a.step_bytes == 0 || b.step_bytes == 0) return false;
    if (b.start_s - a.start_s < 2 * b.period_s || b.end_s - a.end_s < 2 * a.period_s) return false;
    if (a.hosts.count != b.hosts.count) return true;
    FT_EACH (host, a.hosts)
        if (ft_host_index(b.hosts, *host) == FT_NONE) return true;
    double ratio = 1 / ft_likeness(a.step_bytes, b.step_bytes);
    return fabs(ratio - round(ratio)) > 0.01;
}

/* The times at which a run may end: the link's unusually long gaps, and its first and last byte if the component is
 * active beyond them. */
static ft_numbers likely_moments(ft_view component, const ft_link *link, ft_arena *arena) {
    ft_link_transfers data = link->data;
    ft_numbers moments_s = {0};
    double longest_s[USUAL_RANK] = {0}, middle_s[USUAL_RANK] = {0};
    for (size_t i = 1; i < data.count; i++) {
        double gap_s = data.at[i].start_s - data.at[i - 1].end_s;
        for (size_t k = USUAL_RANK; k-- && gap_s > longest_s[k];) {
            if (k + 1 < USUAL_RANK) longest_s[k + 1] = longest_s[k], middle_s[k + 1] = middle_s[k];
            longest_s[k] = gap_s;
            middle_s[k] = data.at[i].start_s - gap_s / 2;
        }
    }
    double usual_s = longest_s[USUAL_RANK - 1],
           ends_s[] = {data.at[0].start_s - usual_s, data.at[data.count - 1].end_s + usual_s};
    for (size_t k = 0; k < GAPS_TRIED && usual_s > 0 && longest_s[k] > OUTSTANDING * usual_s; k++)
        FT_PUSH(arena, moments_s, middle_s[k]);
    for (size_t side = 0; side < 2; side++) {
        double beyond = 0;
        FT_EACH (other, component)
            beyond += side ? ft_link_bytes(*other, ends_s[1], INFINITY) : ft_link_bytes(*other, -INFINITY, ends_s[0]);
        if (beyond > 0.05 * ft_view_bytes(component)) FT_PUSH(arena, moments_s, ends_s[side]);
    }
    return moments_s;
}

/* A shortcut: whether the steps put the same bytes on the same links before the moment and after it, so that the sides
 * need no search. It does not apply if a shorter cycle was rejected, because one side alone might have that cycle. */
static bool goes_on_past(const ft_cadence *whole, ft_view component, double moment_s) {
    if (!is_exact(whole) || whole->cycles.at[0].rejection) return false;
    const ft_step_spans steps = whole->steps;
    const size_t before = FT_FIRST_AT_LEAST(steps.at, steps.count, end_s, moment_s), after = steps.count - before;
    if (before < FT_MIN_STEPS || after < FT_MIN_STEPS) return false;
    FT_EACH (link, component)
        if (!ft_near(ft_step_bytes(&steps.at[before / 2], *link), ft_step_bytes(&steps.at[before + after / 2], *link),
                     0.01))
            return false;
    return true;
}

double ft_change_of_run(const ft_fabric *fabric, ft_view component, const ft_cadence *whole, ft_plans *plans,
                        const ft_worker *worker) {
    ft_arena *arena = worker->arena;
    const void *mark = arena->last;
    ft_host_list hosts = ft_hosts_of(component, arena);
    ft_numbers moments_s = likely_moments(component, ft_heaviest_link(component), arena);
    double change_s = NAN;
    for (size_t i = 0; i < moments_s.count && isnan(change_s); i++) {
        if (goes_on_past(whole, component, moments_s.at[i])) continue;
        run before = run_in(fabric, hosts, -INFINITY, moments_s.at[i], plans, worker);
        if (before.step_bytes > 0 && differ(before, run_in(fabric, hosts, moments_s.at[i], INFINITY, plans, worker)))
            change_s = moments_s.at[i];
    }
    ft_arena_release(arena, mark);
    return change_s;
}
