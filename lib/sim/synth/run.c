#include "sim/synth/run.h"

#include "base/array.h"
#include "sim/schedule/event_queue.h"

#include <stdio.h>
#include <stdlib.h>

/* The background makes larger batches while a backlog is carried from batch to batch, so that its cost stays linear. */
enum { CARRIED_EACH_REQUEST = 16 };

struct ft_source {
    ft_net *net;
    ft_synth_job *job;  /* NULL for the background */
    int64_t settled_ns; /* no train that is still to be made starts before this */
    ft_wire_train *made;
    ft_queued_event *order; /* of `made`, by start */
    size_t made_capacity, order_capacity, count, next;
};

ft_status ft_run_open(ft_synth_run *run, const ft_synth_spec *spec, ft_error *err) {
    *run = (ft_synth_run){.fabric = {spec, .host_count = STORAGE_HOST + 1}};
    run->jobs = calloc(spec->job_count, sizeof *run->jobs);
    run->sources = calloc(spec->job_count + 1, sizeof *run->sources);
    if (!run->jobs || !run->sources) return ft_out_of_memory(err);
    for (size_t i = 0; i < spec->job_count; i++) {
        ft_synth_job *job = &run->jobs[i];
        ft_job_open(job, &run->fabric, &spec->jobs[i]);
        if (!ft_net_ok(&job->net)) return ft_out_of_memory(err);
        run->sources[i] = (struct ft_source){&job->net, job, .settled_ns = job->clock.start_ns};
        for (size_t k = 0; k < job->spec->item_count; k++) run->batch_count += job->spec->items[k].count;
    }
    ft_background_open(&run->background, &run->fabric);
    run->sources[spec->job_count] =
        (struct ft_source){&run->background.net, .settled_ns = spec->background_hosts ? EPOCH_NS : FT_END_OF_TIME_NS};
    return ft_net_ok(&run->background.net) ? FT_OK : ft_out_of_memory(err);
}

void ft_run_clear(ft_synth_run *run) {
    for (size_t i = 0; run->jobs && i < run->fabric.spec->job_count; i++) ft_job_clear(&run->jobs[i]);
    for (size_t i = 0; run->sources && i <= run->fabric.spec->job_count; i++) {
        free(run->sources[i].made);
        free(run->sources[i].order);
    }
    ft_net_clear(&run->background.net);
    free(run->jobs);
    free(run->sources);
    *run = (ft_synth_run){0};
}

static int by_time(const void *left, const void *right) {
    const ft_queued_event *a = left, *b = right;
    if (a->time_ns != b->time_ns) return a->time_ns < b->time_ns ? -1 : 1;
    return a->item < b->item ? -1 : a->item > b->item;
}

/* Runs the source's next batch, and merges its trains with those that are left from earlier batches. */
static void refill(ft_synth_run *run, struct ft_source *s) {
    ft_net *net = s->net;
    net->train_count = 0;
    if (!ft_net_allocated(net, FT_RESERVE(net->trains, net->train_capacity, s->count - s->next))) return;
    while (s->next < s->count) net->trains[net->train_count++] = s->made[s->order[s->next++].item];
    if (!s->job) {
        s->settled_ns = ft_background_advance(&run->background, 1 + net->train_count / CARRIED_EACH_REQUEST);
    } else if (ft_job_advance(s->job)) {
        s->settled_ns = s->job->clock.start_ns;
        run->batches_done++;
    } else {
        s->settled_ns = FT_END_OF_TIME_NS;
    }
    if (!ft_net_ok(net) || !ft_net_allocated(net, FT_RESERVE(s->order, s->order_capacity, net->train_count + 1)))
        return;
    struct ft_source before = *s;
    s->made = net->trains, s->made_capacity = net->train_capacity, s->count = net->train_count, s->next = 0;
    net->trains = before.made, net->train_capacity = before.made_capacity;
    for (size_t i = 0; i < s->count; i++) s->order[i] = (ft_queued_event){s->made[i].transfer.start_ns, i};
    qsort(s->order, s->count, sizeof *s->order, by_time);
}

static bool has_settled_train(const struct ft_source *s) {
    return s->next < s->count && s->order[s->next].time_ns < s->settled_ns;
}

/* Each source is on the event queue with its next train or, if that is not known, with the time of its next batch. The
 * background goes on for as long as any job does. */
static ft_status merge(ft_synth_run *run, ft_event_queue *queue, ft_train_taker *take, void *context, ft_error *err) {
    size_t running = run->fabric.spec->job_count;
    for (size_t i = 0; i <= running; i++)
        if (!ft_event_queue_push(queue, run->sources[i].settled_ns, i)) return ft_out_of_memory(err);
    while (running) {
        uint64_t index = ft_event_queue_pop(queue).item;
        struct ft_source *s = &run->sources[index];
        if (has_settled_train(s))
            FT_TRY(take(context, &s->made[s->order[s->next++].item], err));
        else
            refill(run, s);
        if (!ft_net_ok(s->net)) return ft_fail(err, s->net->failure.code, "%s", s->net->failure.message);
        int64_t due_ns = has_settled_train(s) ? s->order[s->next].time_ns : s->settled_ns;
        if (due_ns == FT_END_OF_TIME_NS)
            running -= s->job != NULL;
        else if (!ft_event_queue_push(queue, due_ns, index))
            return ft_out_of_memory(err);
    }
    return FT_OK;
}

ft_status ft_run_all(ft_synth_run *run, ft_train_taker *take, void *context, ft_error *err) {
    ft_event_queue queue = {0};
    ft_status status = merge(run, &queue, take, context, err);
    ft_event_queue_clear(&queue);
    return status;
}

/* A keyed permutation of [0, count): a Feistel network, applied again while its result is out of range. */
static uint32_t shuffle(uint32_t value, uint32_t count, uint32_t seed) {
    enum { ROUNDS = 6 };
    uint32_t half_bits = (33 - (uint32_t)__builtin_clz(count)) / 2, mask = (1U << half_bits) - 1;
    do {
        for (uint32_t round = 0; round < ROUNDS; round++) {
            uint32_t low = value & mask, noise = (uint32_t)ft_mix(ft_mix(ft_pair_key(seed, round + 1)) + low);
            value = low << half_bits | ((value >> half_bits ^ noise) & mask);
        }
    } while (value >= count);
    return value;
}

ft_address ft_run_address(const ft_synth_run *run, uint32_t host) {
    enum { UNICAST_LIDS = 0xBFFF, HOSTS_EACH_SUBNET = 254 };
    const ft_synth_spec *spec = run->fabric.spec;
    ft_address address;
    if (spec->transport == TRANSPORT_INFINIBAND) {
        snprintf(address.text, sizeof address.text, "lid-%u", (1 + shuffle(host, UNICAST_LIDS, spec->seed)) & 0xFFFF);
        return address;
    }
    uint32_t subnets = run->fabric.host_count / HOSTS_EACH_SUBNET + 1;
    uint32_t place = shuffle(host, subnets * HOSTS_EACH_SUBNET, spec->seed), subnet = place / HOSTS_EACH_SUBNET;
    snprintf(address.text, sizeof address.text, "10.%u.%u.%u", subnet >> 8 & 0xFF, subnet & 0xFF,
             1 + place % HOSTS_EACH_SUBNET);
    return address;
}
