/* Finds the teams of a job, rail by rail, and reads the pattern of each. */
#include "infer/study.h"

enum { MOST_LINKS_IN_A_PATTERN = 4 };

/* Over NCCL, the broadcasts of a sharded optimizer follow the ring, and each link misses another rank's shard. So the
 * links differ, and the all-reduce ends at two thirds of their mean. */
static void notice_broadcasts(ft_team *team, const ft_pattern *pattern) {
    double mean = ft_strands_bytes(team->strands) / (double)team->hosts.count, reduced = mean * 2 / 3, unevenness = 0;
    FT_EACH (strand, team->strands) unevenness = fmax(unevenness, fabs((*strand)->bytes - mean));
    if (team->partial || team->lead->error > 0 || unevenness < 4 * pattern->slack ||
        ft_pattern_wait_at(pattern, reduced) == 0)
        return;
    team->bytes = reduced;
    team->late_bytes = mean - reduced;
}

/* The two ways of a pair keep level through Gloo's all-reduce. With the last third of the bytes, one host broadcasts
 * its whole shard before the other begins. That shows even on a link too slow for the optimizer to leave a pause. */
static void notice_turns(const ft_graph *graph, ft_team *team) {
    enum { LEVEL_MARKS = FT_MARKS / 2, PLAY = 2, INTO_THE_SHARD = FT_MARKS * 3 / 4, LAST = FT_MARKS - 1 };
    const ft_strand *a = team->lead, *b = a->reverse;
    if (!b || a->error > 0 || b->error > 0 || !ft_is_gloo(graph, a->link)) return;
    for (size_t i = 0; i < LEVEL_MARKS; i++)
        if (a->mark_s[i] > b->mark_s[i + PLAY] || b->mark_s[i] > a->mark_s[i + PLAY]) return;
    if (a->mark_s[LAST] >= b->mark_s[INTO_THE_SHARD] && b->mark_s[LAST] >= a->mark_s[INTO_THE_SHARD]) return;
    team->late_bytes = (a->bytes + b->bytes) / 6;
    team->bytes = 2 * team->late_bytes;
}

static double tied_bytes(const ft_study *study, const ft_crew *crew) {
    const ft_strand *ends = crew->team.hosts.count == 2 ? crew->team.lead : crew->team.second;
    if (!ends) return 0;
    ft_pattern pattern = ft_pattern_of(ends->link, (ft_view){0}, crew->graph->sample, study->arena, study->scratch);
    ft_lattice messages = ft_find_messages(&pattern, study->scratch);
    return messages.units ? fmax(0, pattern.bytes - (double)messages.units * messages.unit_bytes) : 0;
}

static ft_crew crew_of(const ft_study *study, const ft_graph *graph, const ft_team *team) {
    ft_crew crew = {.team = *team,
                    .members = ft_strands_hosts(team->strands, study->arena),
                    .graph = graph,
                    .group = {.topology = team->topology,
                              .host_count = team->hosts.count,
                              .step_bytes = ft_strands_bytes(team->strands),
                              .partial = team->partial}};
    const char **hosts = FT_NEW(study->arena, const char *, team->hosts.count);
    for (size_t i = 0; i < team->hosts.count; i++) hosts[i] = study->names[team->hosts.at[i]];
    crew.group.hosts = hosts;

    ft_view alongside = {0};
    bool in_unison = !team->second && team->late_bytes == 0 &&
                     (team->topology == FT_TOPOLOGY_RING || team->topology == FT_TOPOLOGY_PAIR);
    for (size_t i = 0; in_unison && i < ft_min(team->strands.count, MOST_LINKS_IN_A_PATTERN); i++)
        FT_PUSH(study->arena, alongside, team->strands.at[i]->link);
    /* Where the cuts fall unevenly on this link, its pauses have no common position, and one step must do. */
    ft_beats sample = {graph->sample.at,
                       team->lead->error > 0 && !ft_link_is_rough(team->lead->link) ? 1 : graph->sample.count};
    crew.pattern = ft_pattern_of(team->lead->link, alongside, sample, study->arena, study->scratch);
    switch (team->topology) {
    case FT_TOPOLOGY_STAR: crew.role = FT_ROLE_SERVER; break;
    case FT_TOPOLOGY_GOSSIP: crew.role = FT_ROLE_DATA; break;
    case FT_TOPOLOGY_CHAIN:
    case FT_TOPOLOGY_ALL_TO_ALL:
        crew.role = team->topology == FT_TOPOLOGY_CHAIN ? FT_ROLE_PIPELINE : FT_ROLE_EXPERT;
        crew.messages = ft_find_messages(&crew.pattern, study->scratch);
        if (team->topology == FT_TOPOLOGY_CHAIN) crew.tied_bytes = tied_bytes(study, &crew);
        break;
    default:
        if (in_unison) notice_broadcasts(&crew.team, &crew.pattern);
        if (team->topology == FT_TOPOLOGY_PAIR && crew.team.late_bytes == 0) notice_turns(graph, &crew.team);
        crew.reading =
            ft_read_scheme(graph, &crew.team, &crew.pattern, study->options->dtype, ft_gpus_per_node(study) > 1);
        crew.role = crew.reading.scheme == FT_SCHEME_TENSOR ? FT_ROLE_TENSOR : FT_ROLE_DATA;
    }
    return crew;
}

static bool is_one_port(const ft_graph *graph) {
    for (int end = 0; end < 2 && graph->hosts.count > 2; end++) {
        uint32_t hub = end ? graph->all.at[0]->dst : graph->all.at[0]->src;
        size_t touching = 0;
        FT_EACH (strand, graph->all) touching += (*strand)->src == hub || (*strand)->dst == hub;
        if (touching == graph->all.count) return true;
    }
    return false;
}

typedef struct {
    const ft_study *study;
    const ft_graph *graph;
    ft_teams teams;
    ft_crew *crews;
} muster;

static void make_crew(void *context, size_t index, const ft_worker *worker) {
    const muster *m = context;
    ft_study study = *m->study;
    ft_graph graph = *m->graph;
    study.arena = graph.arena = worker->arena;
    study.scratch = graph.scratch = worker->scratch;
    m->crews[index] = crew_of(&study, &graph, &m->teams.at[index]);
    m->crews[index].graph = m->graph;
}

static void find_crews(ft_study *study) {
    const ft_worker worker = {study->arena, study->scratch, study->threads};
    study->crews.count = 0;
    FT_EACH (rail, study->found.rails) {
        ft_graph *graph = FT_NEW(study->arena, ft_graph, 1);
        *graph = ft_graph_of(*rail, &study->found.cadence, &worker);
        ft_teams teams = ft_find_teams(graph);
        muster m = {study, graph, teams, FT_NEW(study->scratch, ft_crew, teams.count)};
        ft_share_out(&worker, make_crew, &m, teams.count, ft_view_pulse_count(*rail));
        for (size_t i = 0; i < teams.count; i++) FT_PUSH(study->arena, study->crews, m.crews[i]);
        if (rail != study->found.rails.at) continue;
        study->rail_hosts = graph->hosts.count;
        study->one_port = is_one_port(graph) && (teams.count > 1 || (teams.at && teams.at[0].partial));
    }
    ft_settle_roles(study);
}

/* A step begins with the first activation, or with the first gather. Returns whether the cuts were moved there. */
static bool realign(ft_study *study) {
    const ft_crew *crew = ft_main_crew(study, FT_ROLE_PIPELINE);
    double offset = crew ? crew->team.ahead.least_at * crew->pattern.bytes : 0;
    if (!crew && (crew = ft_main_crew(study, FT_ROLE_DATA)) && crew->reading.scheme == FT_SCHEME_SHARDED &&
        crew->reading.fits[FT_SCHEME_SHARDED].zero_stage)
        offset = crew->reading.begins_at;
    if (!crew || offset == 0 || study->found.cadence.tolerance > 0.01) return false;
    ft_realign(&study->found.cadence, study->found.links, crew->pattern.link, offset, crew->pattern.bytes, study->arena,
               study->scratch);
    return true;
}

/* Whether a step is nothing but a row of equal collectives. */
static bool is_one_row(const ft_study *study) {
    FT_EACH (crew, study->crews) {
        if (!crew->reading.fits[0].name) return false;
        ft_lattice row = ft_find_messages(&crew->pattern, study->scratch);
        if (row.complete < 0.99 && crew->role != FT_ROLE_TENSOR) return false;
    }
    return true;
}

/* A whole step of tensor parallelism has a longer pause within it, for the loss. */
static bool join_halves(ft_study *study) {
    if (!study->crews.count || !is_one_row(study)) return false;
    ft_bursts row = study->crews.at[0].reading.rhythm.bursts;
    double longest_s = 0, mean_s = 0;
    for (size_t i = 1; i < row.count; i++)
        longest_s = fmax(longest_s, row.at[i].wait_s), mean_s += row.at[i].wait_s / (double)(row.count - 1);
    bool one_pass = study->crews.at[0].role == FT_ROLE_TENSOR && longest_s < 1.4 * mean_s;
    return ft_join_halves(&study->found.cadence, one_pass, study->arena, study->scratch);
}

/* Where every packet was counted, gradients have the same size in every step. Only routing to experts may vary. */
static bool varies_too_much(const ft_study *study) {
    const ft_cadence *cadence = &study->found.cadence;
    if ((cadence->tolerance < 0.001 && cadence->score > 0.6) || ft_main_crew(study, FT_ROLE_EXPERT)) return false;
    FT_EACH (crew, study->crews)
        if (crew->team.lead->error == 0 || ft_link_is_rough(crew->team.lead->link)) return false;
    return true;
}

/* Heartbeats and polls are small, and so are the pieces in which a shaper lets a long collective through: one or two
 * offloaded frames. No model is that small. Activations can be, but they come several to a step. */
static bool steps_are_too_small(const ft_study *study) {
    FT_EACH (crew, study->crews) {
        bool activations =
            crew->role == FT_ROLE_PIPELINE || crew->role == FT_ROLE_TENSOR || crew->role == FT_ROLE_EXPERT;
        if (activations ? crew->pattern.bursts.count > 1 || crew->team.lead->bytes > FT_SMALLEST_STEP
                        : crew->team.bytes > FT_SMALLEST_STEP)
            return false;
    }
    return true;
}

/* Two hosts are all-to-all whatever they do. But where every packet was counted, only routed tokens change in size both
 * from step to step and from layer to layer. */
static void notice_routing(ft_study *study) {
    enum { FEWEST_EXCHANGES = 4 }; /* two layers, forward and backward */
    const ft_cadence *cadence = &study->found.cadence;
    ft_crew *crew = study->crews.at;
    if (study->crews.count != 1 || crew->team.topology != FT_TOPOLOGY_PAIR || ft_link_is_rough(crew->pattern.link) ||
        cadence->tolerance < 0.001 || cadence->score < 0.7)
        return;
    const ft_link *both[] = {crew->team.lead->link, crew->team.lead->reverse->link};
    ft_pattern step =
        ft_pattern_of(both[0], (ft_view){both, 2}, (ft_beats){crew->graph->sample.at, 1}, study->arena, study->scratch);
    if (ft_rhythm_of(&step, study->arena).bursts.count < FEWEST_EXCHANGES ||
        ft_find_messages(&step, study->scratch).complete > 0.5)
        return;
    crew->pattern = step;
    crew->reading = (ft_reading){0};
    crew->team.topology = crew->group.topology = FT_TOPOLOGY_ALL_TO_ALL;
    crew->role = FT_ROLE_EXPERT;
    ft_settle_roles(study);
}

void ft_study_crews(ft_study *study) {
    ft_cadence *cadence = &study->found.cadence;
    study->periodic = cadence->steps.count > 0;
    if (study->periodic) {
        find_crews(study);
        if (realign(study) || join_halves(study)) find_crews(study);
        study->too_small = steps_are_too_small(study);
        if (cadence->period_s > 0 && !study->too_small && !varies_too_much(study)) {
            notice_routing(study);
            return;
        }
    }
    study->periodic = false;
    cadence->steps = (ft_beats){0};
    FT_PUSH(study->arena, cadence->steps, ft_heaviest_stretch(study->found.links, study->scratch));
    cadence->period_s = cadence->steps.at[0].end_s - cadence->steps.at[0].start_s;
    find_crews(study);
}
