#include "sim/defense/replay.h"

#include "base/array.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "base/units.h"
#include "trace/trace.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* A train on its way to a stage, or that stage's timer. */
struct ft_event {
    ft_packet_train train; /* while the slot is free, `path` is the next free slot */
    uint32_t stage;
    bool is_timer;
};

void ft_refuse(ft_stage *stage, ft_status code, const char *format, ...) {
    ft_error *failure = &stage->replay->failure;
    if (failure->code != FT_OK) return;
    failure->code = code;
    va_list values;
    va_start(values, format);
    vsnprintf(failure->message, sizeof failure->message, format, values);
    va_end(values);
}

bool ft_expect_transfers(ft_stage *stage, double count) {
    if (count <= (double)stage->replay->wire.max_transfers) return true;
    if (stage->replay->wire.short_of_memory)
        ft_refuse(
            stage, FT_ERR_LIMIT,
            "%s would add more transfers than --max-memory has room for; raise that, make the defense coarser, or "
            "defend a shorter span with --from and --to",
            stage->kind->name);
    ft_refuse(stage, FT_ERR_LIMIT,
              "%s would add more than %s transfers to the trace; make it coarser or faster, or defend a shorter span",
              stage->kind->name, ft_show_count(FT_MAX_ADDED_TRANSFERS).text);
    return false;
}

static bool is_in_time(ft_stage *stage, int64_t time_ns) {
    if (time_ns <= FT_MAX_RUN_NS) return true;
    ft_refuse(stage, FT_ERR_LIMIT, "the defended job would run for more than three years");
    return false;
}

void ft_refill(ft_stage *stage, ft_transfer *t, double wire_bytes, uint16_t frame_bytes) {
    if (!ft_fill(t, wire_bytes, frame_bytes))
        ft_refuse(stage, FT_ERR_LIMIT, "a transfer of %s has too many packets to count",
                  ft_show_bytes(wire_bytes).text);
}

bool ft_job_is_running(const ft_stage *stage, int64_t now_ns) {
    return stage->replay->undelivered > 0 || now_ns <= stage->replay->end_ns;
}

int64_t ft_job_end_ns(const ft_stage *stage) { return stage->replay->end_ns; }

static void postpone(ft_replay *r, int64_t time_ns, struct ft_event event) {
    uint32_t slot = r->free_slot;
    if (slot == FT_NONE) {
        if (!FT_RESERVE(r->slots, r->slot_capacity, r->slot_count + 1)) ft_arena_require(&r->arena, NULL);
        slot = (uint32_t)r->slot_count++;
    } else {
        r->free_slot = r->slots[slot].train.path;
    }
    r->slots[slot] = event;
    if (!ft_event_queue_push(&r->events, time_ns, ft_pair_key(r->serial++, slot))) ft_arena_require(&r->arena, NULL);
}

void ft_wake_at(ft_stage *stage, uint32_t path, int64_t time_ns) {
    ft_replay *r = stage->replay;
    postpone(r, time_ns, (struct ft_event){{.path = path}, (uint32_t)(stage - r->stages), true});
}

void ft_deliver_train(ft_stage *stage, const ft_packet_train *train, int64_t start_ns, int64_t end_ns) {
    ft_replay *r = stage->replay;
    if (train->piece == FT_NONE || !is_in_time(stage, end_ns)) return;
    ft_piece *piece = &r->plan.pieces.at[train->piece];
    if (piece->scale > 0 && ft_crosses(&r->sites, train->transfer.src, train->transfer.dst)) {
        start_ns += r->sites.latency_ns;
        end_ns += r->sites.latency_ns;
    }
    piece->left_ns = start_ns;
    piece->delivered_ns = end_ns;
    r->end_ns = ft_later(r->end_ns, end_ns);
    r->undelivered--;
    ft_schedule_end(&r->schedule, piece->task, end_ns);
}

/* Gives the train to the first stage from `index` on that takes trains. After the last stage it goes onto the wire. */
static void enter(ft_replay *r, size_t index, const ft_packet_train *train) {
    while (index < r->stage_count && !r->stages[index].kind->pass) index++;
    if (train->transfer.start_ns > r->now_ns) {
        postpone(r, train->transfer.start_ns, (struct ft_event){*train, (uint32_t)index, false});
    } else if (index < r->stage_count) {
        r->stages[index].kind->pass(&r->stages[index], *train);
    } else {
        ft_deliver_train(&r->stages[index - 1], train, train->transfer.start_ns, train->transfer.end_ns);
        if (!r->wire.timetabled && !r->timing_only) ft_wire_put(&r->stages[index - 1], *train);
    }
}

void ft_pass_on(ft_stage *stage, ft_packet_train train) {
    ft_replay *r = stage->replay;
    if (r->failure.code == FT_OK && is_in_time(stage, train.transfer.end_ns))
        enter(r, (size_t)(stage - r->stages) + 1, &train);
}

/* Dummies that overload a port delay the job, which leaves time for more dummies. A heavy overload shows in the
 * backlog, and a slight one in the length of the run. */
static bool is_swamped(const ft_replay *r) {
    enum { MAX_BACKLOG = 1000000, MANY_DUMMIES = 500000, MAX_STRETCH = 100 };
    return r->events.count > MAX_BACKLOG + 16 * r->plan.pieces.count ||
           (r->dummy_count > MANY_DUMMIES && r->now_ns / MAX_STRETCH > r->plan.duration_ns);
}

void ft_pass_dummy(ft_stage *stage, uint32_t path, int64_t start_ns, int64_t end_ns, double wire_bytes) {
    if (is_swamped(stage->replay))
        ft_refuse(stage, FT_ERR_LIMIT,
                  "%s adds traffic faster than the rest of the chain and the links carry them, so the queues grow "
                  "without end",
                  stage->kind->name);
    const ft_path *on = &stage->plan->paths.at[path];
    ft_packet_train dummy = {{.start_ns = start_ns, .end_ns = end_ns, .src = on->src, .dst = on->dst}, path, FT_NONE};
    ft_refill(stage, &dummy.transfer, wire_bytes, stage->mtu_bytes);
    if (ft_expect_transfers(stage, (double)++stage->replay->dummy_count)) ft_pass_on(stage, dummy);
}

/* The job hands a piece to the first stage. */
static void offer(ft_replay *r, ft_turn turn) {
    ft_piece *piece = &r->plan.pieces.at[turn.tag];
    ft_packet_train train = {piece->transfer, piece->path, turn.tag};
    turn.ready_ns = ft_later(turn.ready_ns, r->now_ns); /* a moment can have a negative lag */
    r->now_ns = piece->offered_ns = train.transfer.start_ns = turn.ready_ns;
    train.transfer.end_ns = ft_after(turn.ready_ns, ft_piece_duration_ns(piece));
    if (piece->scale == 0)
        ft_deliver_train(r->stages, &train, turn.ready_ns, turn.ready_ns);
    else if (is_in_time(r->stages, train.transfer.end_ns))
        enter(r, 0, &train);
}

static void take_event(ft_replay *r) {
    ft_queued_event due = ft_event_queue_pop(&r->events);
    struct ft_event event = r->slots[(uint32_t)due.item];
    r->slots[(uint32_t)due.item].train.path = r->free_slot;
    r->free_slot = (uint32_t)due.item;
    r->now_ns = due.time_ns;
    if (event.is_timer)
        r->stages[event.stage].kind->wake(&r->stages[event.stage], event.train.path, due.time_ns);
    else
        enter(r, event.stage, &event.train);
}

static void run_events(ft_replay *r) {
    ft_schedule_begin(&r->schedule);
    while (r->failure.code == FT_OK) {
        ft_turn turn;
        if (ft_schedule_take(&r->schedule, r->events.count ? r->events.heap->time_ns : INT64_MAX, &turn))
            offer(r, turn);
        else if (r->schedule.out_of_memory)
            ft_arena_require(&r->arena, NULL);
        else if (r->events.count)
            take_event(r);
        else
            break;
    }
}

static void add_stage(ft_replay *r, const ft_defense_kind *kind, const ft_argument *arguments, uint64_t seed) {
    ft_stage *stage = &r->stages[r->stage_count];
    *stage = (ft_stage){.kind = kind,
                        .arguments = arguments,
                        .replay = r,
                        .plan = &r->plan,
                        .cost = r->cost,
                        .sites = &r->sites,
                        .wires = &r->wires,
                        .notes = r->notes,
                        .random = {ft_mix(ft_mix(seed) + r->stage_count)},
                        .mtu_bytes = r->stage_count ? stage[-1].mtu_bytes : r->plan.mtu_bytes};
    r->stage_count++;
    r->wire.padded |= kind->pads;
    r->wire.timetabled |= kind->place == FT_PLACE_WIRE;
    r->wire.tunnelled |= kind->encrypts;
    if (kind->prepare && r->failure.code == FT_OK) kind->prepare(stage);
}

typedef struct {
    ft_replay *replay;
    const ft_trace *trace;
    const ft_job *job;
    const ft_defense *defense;
    const ft_defend_options *options;
} replay_request;

double ft_spare_memory(const ft_trace *trace) {
    return (double)ft_memory_limit(trace->max_memory_bytes) - FT_FIXED_MEMORY_BYTES -
           (double)(trace->count * sizeof(ft_transfer));
}

uint32_t ft_threads_within(uint32_t asked, double spare_bytes, double task_bytes) {
    return (uint32_t)fmax(1, fmin((double)ft_thread_count(asked), spare_bytes / fmax(1, task_bytes)));
}

/* Refuses a job that does not fit the limit on memory, and leaves the rest of that for the transfers that are added. */
static ft_status cut_pieces(ft_replay *r, ft_error *err) {
    const double free_bytes = ft_spare_memory(r->plan.trace) - r->held_bytes;
    const size_t pieces = ft_plan_cut(&r->plan, free_bytes / FT_PIECE_BYTES);
    const double bytes = FT_PIECE_BYTES * (double)pieces + FT_WIRE_TRANSFER_BYTES * (double)r->plan.left_alone.count;
    FT_TRY(ft_trace_check_memory(r->plan.trace, r->held_bytes + bytes, "replaying this traffic", err));
    const double room = fmax(0, free_bytes - bytes) / FT_WIRE_TRANSFER_BYTES;
    r->wire.short_of_memory = room < FT_MAX_ADDED_TRANSFERS;
    r->wire.max_transfers = pieces + r->plan.left_alone.count + (size_t)fmin(room, FT_MAX_ADDED_TRANSFERS);
    return FT_OK;
}

static ft_status simulate(void *context, ft_arena *arena, ft_error *err) {
    const replay_request *o = context;
    ft_replay *r = o->replay;
    const ft_defense *defense = o->defense;
    const ft_defend_options *options = o->options;
    r->plan = ft_plan_of(o->trace, o->job, arena);
    FT_TRY(ft_sites_of(&r->plan, options, &r->sites, err));
    r->plan.slice_ns = ft_later(r->plan.slice_ns, r->slice_ns);
    FT_TRY(cut_pieces(r, err));
    r->free_slot = FT_NONE;
    ft_plan_overlap(&r->plan, options->overlap);
    FT_EACH (p, r->plan.pieces)
        r->has_class[p->overlap_class] |= r->plan.paths.at[p->path].traffic_kind != FT_TRAFFIC_OUTSIDE;
    ft_plan_steps(&r->plan);

    r->capacity = ft_port_rates_of(&r->plan);
    const double given = options->link_bits_each_s;
    ft_plan_rendezvous(&r->plan);
    r->undelivered = r->plan.pieces.count;
    ft_plan_messages(&r->plan, r->capacity.peak);
    *r->cost = (ft_defense_cost){.link_bits_each_s = given > 0 ? given : 8 * r->capacity.sustained,
                                 .link_peak_bits_each_s = given > 0 ? given : 8 * r->capacity.peak,
                                 .link_rate_estimated = given == 0,
                                 .site_needed_bits_each_s = r->sites.of_host ? 0 : NAN,
                                 .epsilon = NAN,
                                 .delta = NAN,
                                 .privacy_reason = "the chain has no netshaper"};
    r->wires.reason = "the wire follows the job: only constant, tamaraw and slots send by a fixed timetable";

    for (const ft_defense_use *use = defense->uses; use < defense->uses + defense->count; use++)
        add_stage(r, use->kind, use->arguments, options->seed);
    add_stage(r, &ft_link_out, NULL, 0);
    if (r->sites.bits_each_s > 0) {
        add_stage(r, &ft_site_out, NULL, 0);
        add_stage(r, &ft_site_in, NULL, 0);
    }
    add_stage(r, &ft_link_in, NULL, 0);
    FT_TRY(r->failure.code);

    ft_plan_schedule(&r->plan, &r->schedule);
    ft_wire_open(r);
    for (ft_stage *stage = r->stages; stage < r->stages + r->stage_count; stage++)
        if (stage->kind->start) stage->kind->start(stage);
    run_events(r);
    for (ft_stage *stage = r->stages; stage < r->stages + r->stage_count; stage++)
        if (stage->kind->finish && r->failure.code == FT_OK) stage->kind->finish(stage);
    FT_TRY(r->failure.code);
    if (!r->timing_only) ft_wire_close(r);
    ft_measure_cost(r, options);
    return r->failure.code;
}

ft_status ft_replay_run(ft_replay *r, const ft_trace *trace, const ft_job *job, const ft_defense *defense,
                        const ft_defend_options *options, ft_error *err) {
    const ft_totals *totals = ft_trace_totals(trace);
    if (totals->end_ns > FT_END_OF_TIME_NS || totals->end_ns - totals->start_ns > FT_MAX_RUN_NS)
        return ft_fail(err, FT_ERR_LIMIT, "a trace to defend must span at most three years and end before 2096");
    const ft_status status =
        ft_arena_guard(&r->arena, simulate, &(replay_request){r, trace, job, defense, options}, &r->failure);
    if (err && status != FT_OK) *err = r->failure;
    return status;
}

void ft_replay_clear(ft_replay *r) {
    ft_arena_release(&r->arena, NULL);
    ft_schedule_clear(&r->schedule);
    ft_event_queue_clear(&r->events);
    ft_trace_free(r->wire.trace);
    free(r->slots);
}
