/* Each collective has the same place in the bytes of every step. That place is found once, and timed on request. */
#include "infer/study.h"

static void add_slot(ft_study *study, ft_crew *crew, ft_operation operation, const ft_pattern *pattern,
                     const ft_burst *burst, ft_range scale) {
    if (pattern->bytes <= 0) return;
    ft_slot slot = {operation, pattern->link, burst->position / pattern->bytes,
                    (burst->position + burst->bytes) / pattern->bytes, scale};
    FT_PUSH(study->arena, crew->slots, slot);
}

/* The scale for a collective of so many passes. A team with several rings spreads its bytes over more links. */
static ft_range ring_scale(const ft_study *study, const ft_crew *crew, double passes) {
    ft_estimate share = ft_ring_share(study, crew);
    double spread = crew->team.late_bytes > 0 ? 1 : crew->team.bytes / crew->team.lead->bytes;
    return (ft_range){spread / (passes * share.high), spread / (passes * share.low)};
}

static ft_bursts equal_bursts(double bytes, size_t count, ft_arena *arena) {
    ft_bursts bursts = {FT_NEW(arena, ft_burst, count), count};
    for (size_t i = 0; i < count; i++)
        bursts.at[i] = (ft_burst){bytes * (double)i / (double)count, bytes / (double)count, 0};
    return bursts;
}

static void add_bursts(ft_study *study, ft_crew *crew, ft_operation operation, const ft_strand *strand,
                       ft_range scale) {
    ft_pattern pattern = ft_pattern_of(strand->link, (ft_view){0}, crew->graph->sample, study->arena, study->scratch);
    ft_bursts bursts = ft_rhythm_of(&pattern, study->arena).bursts;
    size_t count = crew->messages.units;
    if (count && ft_near((double)count * crew->messages.unit_bytes, pattern.bytes, 0.01))
        bursts = equal_bursts(pattern.bytes, count, study->arena);
    FT_EACH (burst, bursts) add_slot(study, crew, operation, &pattern, burst, scale);
}

/* Going backward, gathers and reductions of one width cannot be told apart. */
static ft_operation operation_by_pivot(const ft_reading *reading, const ft_burst *burst) {
    const ft_pivot *pivot = &reading->pivot;
    double cycle = reading->part.bytes, at = fmod(burst->position + burst->bytes / 2 - pivot->position + cycle, cycle);
    if (at < pivot->root_bytes + (double)pivot->layers * pivot->layer_bytes) return FT_OP_ALL_GATHER;
    bool is_layer = ft_near(burst->bytes, pivot->layer_bytes, 0.01);
    if (pivot->gathers_twice && is_layer) return pivot->width == 2 ? FT_OP_ALL_GATHER : FT_OP_GATHER_AND_REDUCE;
    return reading->gloo ? FT_OP_ALL_REDUCE : FT_OP_REDUCE_SCATTER;
}

static void plan_sharded(ft_study *study, ft_crew *crew) {
    const ft_reading *reading = &crew->reading;
    const ft_mirror *mirror = &reading->mirror;
    ft_operation reduction = reading->gloo ? FT_OP_ALL_REDUCE : FT_OP_REDUCE_SCATTER;
    double cycle = reading->part.bytes / (double)ft_max(1, mirror->repeats), forward = cycle / (1 + mirror->multiple);
    ft_bursts bursts = ft_pattern_coarsen(
        &crew->pattern,
        fmin(reading->rhythm.floor_s, mirror->multiple && !reading->pivot.exact ? mirror->shortest_s : INFINITY),
        study->arena);
    FT_EACH (burst, bursts) {
        bool gathers = mirror->multiple && fmod(burst->position + burst->bytes / 2, cycle) < forward;
        ft_operation operation = gathers                                            ? FT_OP_ALL_GATHER
                                 : reading->fits[FT_SCHEME_SHARDED].zero_stage == 2 ? reduction
                                                                                    : FT_OP_GATHER_AND_REDUCE;
        if (reading->pivot.exact) operation = operation_by_pivot(reading, burst);
        add_slot(study, crew, operation, &crew->pattern, burst,
                 ring_scale(study, crew, operation == FT_OP_ALL_REDUCE ? 2 : 1));
    }
}

static void plan_reductions(ft_study *study, ft_crew *crew) {
    const ft_reading *reading = &crew->reading;
    const ft_split *split = reading->scheme == FT_SCHEME_SPLIT && crew->team.late_bytes == 0 ? &reading->split : NULL;
    double gather = split ? split->gather_to - split->gather_from : 0;
    bool scatters = split && reading->fits[FT_SCHEME_SPLIT].pass_bytes.value * crew->pattern.bytes / crew->team.bytes >
                                 0.75 * gather * split->ratio;
    ft_bursts bursts = ft_pattern_coarsen(&crew->pattern, reading->rhythm.floor_s, study->arena);
    if (crew->role == FT_ROLE_TENSOR && reading->lattice.complete >= 0.85)
        bursts = equal_bursts(crew->pattern.bytes, reading->lattice.units, study->arena);
    FT_EACH (burst, bursts) {
        double middle = fmod(burst->position + burst->bytes / 2, reading->part.bytes);
        ft_operation operation = split && middle > split->gather_from && middle < split->gather_to ? FT_OP_ALL_GATHER
                                 : scatters                                               ? FT_OP_REDUCE_SCATTER
                                 : crew->team.late_bytes > 0 && middle > crew->team.bytes ? FT_OP_BROADCAST
                                                                                          : FT_OP_ALL_REDUCE;
        add_slot(study, crew, operation, &crew->pattern, burst,
                 operation == FT_OP_BROADCAST ? (ft_range){1, 1}
                                              : ring_scale(study, crew, operation == FT_OP_ALL_REDUCE ? 2 : 1));
    }
}

static void plan(ft_study *study, ft_crew *crew) {
    const ft_team *team = &crew->team;
    double hosts = (double)team->hosts.count;
    if (team->topology == FT_TOPOLOGY_ALL_TO_ALL) {
        add_bursts(study, crew, FT_OP_ALL_TO_ALL, team->lead, (ft_range){hosts, hosts});
    } else if (!crew->reading.fits[0].name) {
        FT_EACH (strand, team->strands) add_bursts(study, crew, FT_OP_SEND, *strand, (ft_range){1, 1});
    } else if (team->second) {
        add_bursts(study, crew, FT_OP_ALL_GATHER, team->second, ring_scale(study, crew, 1));
        add_bursts(study, crew, FT_OP_ALL_REDUCE, team->lead, ring_scale(study, crew, 2));
    } else if (study->job.workload == FT_WORKLOAD_TRAINING && crew->reading.scheme == FT_SCHEME_SHARDED &&
               crew->role != FT_ROLE_TENSOR) {
        plan_sharded(study, crew);
    } else {
        if (study->job.workload != FT_WORKLOAD_TRAINING) crew->reading.scheme = FT_SCHEME_ALL_REDUCE;
        plan_reductions(study, crew);
    }
}

/* Tiny messages that all pass within a moment, with nothing else, on as many links as there are hosts. */
static ft_pulse last_barrier(const ft_study *study) {
    const ft_beat *stretch = &study->found.cadence.steps.at[0];
    double moment_s = (stretch->active_s - stretch->start_s) / 100, before_s = stretch->active_s - moment_s,
           last_s = -INFINITY;
    FT_EACH (link, study->found.links) {
        ft_pulses ticks = ft_pulses_between((*link)->ticks, -INFINITY, before_s);
        if (ticks.count) last_s = fmax(last_s, ticks.at[ticks.count - 1].end_s);
    }
    ft_pulse barrier = {last_s, last_s, 0};
    size_t links = 0;
    FT_EACH (link, study->found.links) {
        ft_pulses ticks = ft_pulses_between((*link)->ticks, last_s - moment_s, before_s);
        FT_EACH (tick, ticks) barrier.start_s = fmin(barrier.start_s, tick->start_s), barrier.bytes += tick->bytes;
        links += ticks.count > 0;
    }
    return links + 1 >= study->found.hosts.count ? barrier : (ft_pulse){0};
}

static void plan_crew(void *context, size_t index, const ft_worker *worker) {
    ft_study study = *(const ft_study *)context;
    study.arena = worker->arena;
    study.scratch = worker->scratch;
    plan(&study, &study.crews.at[index]);
}

void ft_study_collectives(ft_study *study) {
    ft_share_out(&(ft_worker){study->arena, study->scratch, study->threads}, plan_crew, study, study->crews.count,
                 ft_view_pulse_count(study->found.links));
    if (!study->periodic) study->barrier = last_barrier(study);
}

void ft_job_collectives(const ft_job *job, size_t step, void (*visit)(void *context, const ft_collective *),
                        void *context) {
    const ft_study *study = (const ft_study *)job;
    if (step >= ft_max(1, job->step_count)) return;
    const ft_beat *beat =
        job->step_count ? &study->found.cadence.steps.at[step] : &study->crews.at[0].graph->sample.at[0];
    if (study->barrier.bytes > 0)
        visit(context,
              &(ft_collective){FT_OP_BARRIER, 0, study->barrier.start_s, study->barrier.end_s, {0, 0, 0, NULL}, NAN});
    FT_EACH (crew, study->crews) {
        FT_EACH (slot, crew->slots) {
            double share = slot->to - slot->from, bytes = share * ft_beat_bytes(beat, slot->link),
                   margin = fmin(share / 50, 0.001);
            if (bytes <= 0) continue;
            ft_collective c = {slot->operation, (size_t)(crew - study->crews.at),
                               ft_beat_pulse_at(beat, slot->link, slot->from + margin)->start_s,
                               ft_beat_pulse_at(beat, slot->link, slot->to - margin)->end_s,
                               .bytes = {round(bytes * sqrt(slot->scale.low * slot->scale.high)),
                                         floor(bytes * slot->scale.low), ceil(bytes * slot->scale.high), NULL}};
            c.bus_bytes_each_s = c.end_s > c.start_s ? bytes / (c.end_s - c.start_s) : NAN;
            visit(context, &c);
        }
    }
}
