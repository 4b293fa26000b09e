/* Turns operations into tasks: one for each operation, or one for each of its messages. */
#include "sim/synth/net.h"

#include "base/array.h"

#include <string.h>

enum { TRAINS_EACH_MESSAGE = 4 }; /* the message, the clear-to-send, and an acknowledgement of each */

struct ft_errand {
    union {
        struct {
            ft_op op;
            size_t arrivals; /* in the net's `moments`, and after them the communicator's `idle` */
        };
        struct {
            uint32_t path;
            uint64_t bytes;
            ft_moment room; /* when the receiver sent its clear-to-send */
        };
    };
};

struct ft_crossing {
    uint32_t path;
    union {
        struct {
            ft_link_operation sent;
            int64_t start_ns;
        };
        struct {
            uint64_t messages, slice; /* `slice` counts within `chunks` */
            uint32_t chunks;
            size_t ends; /* of its messages, in the net's `moments` */
        };
    };
};

static ft_moment add_errand(ft_net *net, struct ft_errand errand, const ft_moment *after, size_t count) {
    if (!ft_net_allocated(net, FT_RESERVE(net->errands, net->errand_capacity, net->errand_count + 1)))
        return ft_moment_at(0);
    net->errands[net->errand_count] = errand;
    return ft_schedule_add(&net->schedule, (uint32_t)net->errand_count++, after, count);
}

static bool plan(ft_net *net, const ft_op *op) {
    ft_route *route = &net->route;
    ft_route_plan(route, net->fabric->spec, net->job, op);
    if (net->training && op->kind <= OP_BROADCAST)
        net->call_bytes[op->kind][route->method.algorithm][route->method.protocol] += op->bytes;
    ft_net_allocated(net,
                     !route->out_of_memory && FT_RESERVE(net->crossings, net->crossing_capacity, route->link_count));
    for (size_t i = 0; i < route->link_count && ft_net_ok(net); i++)
        net->crossings[i] = (struct ft_crossing){.path = ft_net_path(net, op, &route->links[i])};
    return ft_net_ok(net);
}

/* The receiver of a send is taken to be ready as soon as the sender. */
static ft_moment arrival_of(const ft_op *op, const ft_moment *arrivals, uint32_t rank) {
    return arrivals[op->group.size == 1 ? 0 : (rank - op->group.first) / op->group.stride];
}

static void load_link(const ft_route *route, const ft_synth_link *link, const ft_synth_path *path,
                      ft_link_operation *sent) {
    for (const ft_chunks *c = route->chunks + link->first_chunks; c < route->chunks + link->end_chunks; c++) {
        uint64_t whole = c->bytes / c->slice_bytes, rest = c->bytes % c->slice_bytes;
        ft_wire_load(sent, path, ft_route_inflate(route, c->slice_bytes), c->count * whole);
        ft_wire_load(sent, path, ft_route_inflate(route, rest), rest ? c->count : 0);
        ft_wire_load(sent, path, 0, c->count * (link->slices - whole - (rest > 0)));
    }
}

/* A link starts once both its ranks have arrived and it has data to forward. No link can finish before the last rank
 * has arrived and the slowest link has carried its share, so all end together. */
static int64_t perform_operation(void *context, uint32_t tag, int64_t ready_ns) {
    ft_net *net = context;
    const ft_op *op = &net->errands[tag].op;
    if (!ft_net_ok(net) || !plan(net, op) || net->route.link_count == 0) return ready_ns;
    const ft_moment *arrivals = net->moments + net->errands[tag].arrivals;
    const ft_route *route = &net->route;
    int64_t latencies_ns = 0, idle_ns = ft_schedule_time(&net->schedule, arrivals[op->group.size]);
    for (size_t i = 0; i < route->link_count; i++) {
        const ft_synth_link *link = &route->links[i];
        struct ft_crossing *c = &net->crossings[i];
        const ft_synth_path *path = &net->paths[c->path];
        load_link(route, link, path, &c->sent);
        c->start_ns = ft_later(ft_schedule_time(&net->schedule, arrival_of(op, arrivals, link->from)),
                               ft_schedule_time(&net->schedule, arrival_of(op, arrivals, link->to)));
        c->start_ns = ft_later(c->start_ns, ft_later(idle_ns, ft_wire_free_ns(net, path)));
        for (uint32_t feed = 0; link->lead == 0 && feed < link->feed_count; feed++)
            c->start_ns = ft_later(c->start_ns, ft_after(net->crossings[link->feeds[feed]].start_ns, path->latency_ns));
        latencies_ns += path->latency_ns;
    }
    int64_t latency_ns = latencies_ns / (int64_t)route->link_count;
    int64_t end_ns = ft_after(ready_ns, latency_ns * (route->hops - 1));
    for (struct ft_crossing *c = net->crossings; c < net->crossings + route->link_count; c++)
        end_ns = ft_later(end_ns,
                          ft_later(c->start_ns, ft_wire_send_operation(net, &net->paths[c->path], ready_ns, &c->sent)));
    for (struct ft_crossing *c = net->crossings; c < net->crossings + route->link_count; c++)
        ft_wire_record(net, &net->paths[c->path], (ft_span){c->start_ns, end_ns}, &c->sent);
    return ft_after(end_ns, latency_ns);
}

static ft_moment submit_operation(ft_net *net, const ft_op *op, const ft_moment *arrivals, ft_moment idle) {
    size_t at = net->moment_count, count = op->group.size;
    if (!ft_net_allocated(net, FT_RESERVE(net->moments, net->moment_capacity, at + count + 1))) return ft_moment_at(0);
    memcpy(net->moments + at, arrivals, count * sizeof *arrivals);
    net->moments[at + count] = idle;
    net->moment_count += count + 1;
    return add_errand(net, (struct ft_errand){.op = *op, .arrivals = at}, net->moments + at, count + 1);
}

static int64_t perform_message(void *context, uint32_t tag, int64_t ready_ns) {
    ft_net *net = context;
    const struct ft_errand *message = &net->errands[tag];
    const ft_synth_path *path = &net->paths[message->path];
    if (!ft_net_ok(net) || (message->bytes == 0 && path->skips_empty)) return ready_ns;
    ft_wire_clear_to_send(net, path, ft_schedule_time(&net->schedule, message->room));
    return ft_wire_message(net, path, ready_ns, message->bytes);
}

static uint64_t next_message_bytes(const ft_route *route, const ft_synth_link *link, struct ft_crossing *c) {
    const ft_chunks *chunks = &route->chunks[c->chunks];
    uint64_t offset = c->slice % link->slices * chunks->slice_bytes;
    uint64_t left = chunks->bytes > offset ? chunks->bytes - offset : 0;
    if (++c->slice == chunks->count * link->slices) c->chunks++, c->slice = 0;
    return ft_route_inflate(route, left < chunks->slice_bytes ? left : chunks->slice_bytes);
}

/* A message waits for the one before it, for room at the receiver, and for the messages that it passes on. */
static void submit_message(ft_net *net, const ft_op *op, const ft_moment *arrivals, size_t link_index, uint64_t i) {
    const ft_route *route = &net->route;
    const ft_synth_link *link = &route->links[link_index];
    struct ft_crossing *c = &net->crossings[link_index];
    const struct ft_crossing *drain = link->drain == FT_NONE ? c : &net->crossings[link->drain];
    ft_synth_path *path = &net->paths[c->path];
    ft_moment room =
        i < route->window ? arrival_of(op, arrivals, link->to) : net->moments[drain->ends + i - route->window];
    ft_moment after[3 + MAX_FEEDS] = {arrival_of(op, arrivals, link->from),
                                      path->batch == net->batch ? path->last : ft_moment_at(0),
                                      ft_moment_plus(room, path->ready_bytes ? path->latency_ns : 0)};
    size_t count = 3;
    for (uint32_t feed = 0; i >= link->lead && feed < link->feed_count; feed++) {
        const struct ft_crossing *source = &net->crossings[link->feeds[feed]];
        uint64_t fed =
            link->lead || source->messages >= c->messages ? i - link->lead : i * source->messages / c->messages;
        after[count++] = ft_moment_plus(net->moments[source->ends + fed], path->latency_ns);
    }
    struct ft_errand message = {.path = c->path, .bytes = next_message_bytes(route, link, c), .room = room};
    path->last = net->moments[c->ends + i] = add_errand(net, message, after, count);
    path->batch = net->batch;
}

static ft_moment submit_messages(ft_net *net, const ft_op *op, const ft_moment *arrivals, ft_moment idle) {
    if (!plan(net, op)) return ft_moment_at(0);
    const ft_route *route = &net->route;
    uint64_t total = 0, longest = 0;
    for (size_t i = 0; i < route->link_count; i++) {
        const ft_synth_link *link = &route->links[i];
        struct ft_crossing *c = &net->crossings[i];
        c->chunks = link->first_chunks;
        c->ends = total;
        for (uint32_t k = link->first_chunks; k < link->end_chunks; k++)
            c->messages += route->chunks[k].count * link->slices;
        total += c->messages;
        if (c->messages > longest) longest = c->messages;
    }
    if (!ft_wire_admits(net, net->load += total * TRAINS_EACH_MESSAGE) ||
        !ft_net_allocated(net, FT_RESERVE(net->moments, net->moment_capacity, total + op->group.size)))
        return ft_moment_at(0);
    ft_moment *ready = net->moments + total; /* the ends of the messages come first */
    for (uint32_t member = 0; member < op->group.size; member++)
        ready[member] = ft_schedule_latest(&net->schedule, arrivals[member], idle);
    for (uint64_t i = 0; i < longest; i++)
        for (size_t link = 0; link < route->link_count; link++)
            if (i < net->crossings[link].messages) submit_message(net, op, ready, link, i);
    for (size_t link = 0; link < route->link_count; link++) {
        const ft_synth_path *path = &net->paths[net->crossings[link].path];
        net->moments[link] = ft_moment_plus(path->last, path->latency_ns);
    }
    memmove(net->moments + route->link_count, ready, op->group.size * sizeof *ready);
    return ft_schedule_add(&net->schedule, FT_NONE, net->moments, route->link_count + op->group.size);
}

static bool by_message(const ft_net *net) { return net->fabric->spec->detail == DETAIL_MESSAGE; }

ft_moment ft_net_submit(ft_net *net, const ft_op *op, const ft_moment *arrivals, ft_moment idle) {
    uint64_t members = op->group.size,
             links = op->kind == OP_DISPATCH || op->kind == OP_COMBINE ? members * members : members;
    if (!ft_net_ok(net) || !ft_wire_admits(net, net->load += links)) return ft_moment_at(0);
    return (by_message(net) ? submit_messages : submit_operation)(net, op, arrivals, idle);
}

void ft_net_run(ft_net *net) {
    if (!ft_net_ok(net)) return;
    ft_net_allocated(net, ft_schedule_run(&net->schedule, by_message(net) ? perform_message : perform_operation, net));
}

void ft_net_begin(ft_net *net) {
    ft_schedule_reset(&net->schedule);
    net->errand_count = net->moment_count = net->load = 0;
    net->batch++;
}
