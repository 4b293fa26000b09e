#include "analysis/ports/signals.h"

#include "analysis/steps/cycle.h"

#include <stdlib.h>

/* A port is idle in a bin with less than this share of its mean. */
static const double IDLE = 0.02;

/* One job ends and another begins where a port rests this long, and its rate then differs by this share. */
enum { MIN_REST_BINS = 16, BEYOND_PAUSES = 4, RESTS_A_RUN = 8, MAX_RUNS = 8 };
static const double OTHER_RATE = 0.25;

/* Bytes leave a set of ports where it sends this many times what it receives. If that is so for more than this share of
 * its bytes, the set is only a part of a job. */
static const double WRITING = 3, MAX_WRITTEN = 0.3;

/* How one port was polled. */
typedef struct {
    double resolution_s, some_poll_s, bytes;
    bool is_stale;
} polling;

static polling polling_of(const ft_port_source *port, ft_arena *scratch) {
    const void *mark = scratch->last;
    ft_polls polls = ft_polls_of(port, FT_PORT_TX, scratch);
    if (!polls.busy.count) polls = ft_polls_of(port, FT_PORT_RX, scratch);
    polling p = {polls.resolution_s, .is_stale = polls.is_stale};
    FT_EACH (poll, polls.busy) p.bytes += poll->bytes;
    if (polls.busy.count) p.some_poll_s = polls.busy.at[polls.busy.count / 2].end_s;
    ft_arena_release(scratch, mark);
    return p;
}

/* The median resolution, by bytes, of a sample of the ports. Its bytes are 0 if all are idle. */
static polling usual_polling(ft_port_sources ports, ft_arena *scratch) {
    enum { MAX_SAMPLE = 256 };
    polling sample[MAX_SAMPLE + 1] = {{0}};
    ft_ranked order[MAX_SAMPLE + 1] = {{0}};
    uint32_t count = 0;
    double bytes = 0;
    const size_t stride = ports.count / MAX_SAMPLE + 1;
    for (size_t offset = 0; offset < stride; offset++)
        for (size_t i = offset; i < ports.count && count < MAX_SAMPLE; i += stride) {
            sample[count] = polling_of(&ports.at[i], scratch);
            order[count] = (ft_ranked){sample[count].resolution_s, count};
            bytes += sample[count].bytes;
            count += sample[count].bytes > 0;
        }
    ft_rank(order, count);
    size_t middle = 0;
    for (double passed = 0; (passed += sample[order[middle].index].bytes) < bytes / 2;) middle++;
    return sample[order[middle].index];
}

/* Bins line up with the usual port's polls, so an export whose ports share their times loses nothing. Readings that lie
 * so far apart that the grid would dwarf them make it coarser. */
static ft_port_grid lay_out_grid(ft_port_sources ports, ft_arena *scratch) {
    enum { BINS_A_READING = 4, SPARE_BINS = 1 << 20 };
    const polling usual = usual_polling(ports, scratch);
    if (usual.bytes == 0) return (ft_port_grid){0};
    double spans_s = 0, last_s = 0, readings = 0;
    FT_EACH (port, ports)
        for (ft_port_direction way = 0; way < FT_PORT_DIRECTIONS; way++) {
            size_t count;
            const ft_range span = ft_port_span(port, way, &count);
            spans_s += span.high - span.low;
            last_s = fmax(last_s, span.high);
            readings += (double)count;
        }
    const double width_s = fmax(usual.resolution_s, fmax(spans_s, last_s) / (BINS_A_READING * readings + SPARE_BINS));
    return (ft_port_grid){fmod(usual.some_poll_s, width_s) - 2 * width_s, width_s, .is_stale = usual.is_stale};
}

static double place_of(const ft_port_grid *grid, double time_s) {
    const double place = fmax(0, (time_s - grid->origin_s) / grid->width_s), whole = floor(place + 0.5);
    return fabs(place - whole) < 1e-3 ? whole : place; /* rounding must not leak bytes into an idle bin */
}

static float *spread(const ft_port_grid *grid, ft_link_transfers polls, ft_bin_range bins, ft_arena *arena) {
    float *bytes = FT_NEW(arena, float, ft_bin_count(bins));
    FT_EACH (poll, polls) {
        const double from = place_of(grid, poll->start_s), to = ft_higher(place_of(grid, poll->end_s), from + 1e-6);
        const double rate = poll->bytes / (to - from);
        for (size_t i = ft_max((size_t)from, bins.first); (double)i < to && i < bins.end; i++)
            bytes[i - bins.first] += (float)(rate * (ft_lower(to, (double)i + 1) - ft_higher(from, (double)i)));
    }
    return bytes;
}

static ft_signal part_of(const ft_signal *whole, size_t from, size_t to) {
    ft_signal part = {whole->port, {whole->bins.first + from, whole->bins.first + to}, .unread = whole->unread};
    for (ft_port_direction way = 0; way < FT_PORT_DIRECTIONS; way++) {
        if (!whole->bytes[way]) continue;
        part.bytes[way] = whole->bytes[way] + from;
        for (size_t i = 0; i < to - from; i++) part.total[way] += part.bytes[way][i];
    }
    return part;
}

static ft_signal signal_of(const ft_port_grid *grid, const ft_port_source *port, const ft_worker *worker) {
    const ft_polls polls[] = {ft_polls_of(port, FT_PORT_TX, worker->scratch),
                              ft_polls_of(port, FT_PORT_RX, worker->scratch)};
    ft_signal s = {port, .bins = {SIZE_MAX, 0}};
    for (ft_port_direction way = 0; way < FT_PORT_DIRECTIONS; way++) {
        if (polls[way].resolution_s == 0) continue;
        s.bins.first = ft_min(s.bins.first, (size_t)place_of(grid, polls[way].span.low - grid->width_s));
        s.bins.end = ft_max(s.bins.end, (size_t)ceil(place_of(grid, polls[way].span.high)));
    }
    if (s.bins.end <= s.bins.first) return (ft_signal){.port = port};
    for (ft_port_direction way = 0; way < FT_PORT_DIRECTIONS; way++) {
        if (polls[way].resolution_s == 0) continue;
        s.bytes[way] = spread(grid, polls[way].busy, s.bins, worker->arena);
        if (!s.unread.count)
            FT_EACH (gap, polls[way].unread) FT_PUSH(worker->arena, s.unread, *gap);
    }
    return part_of(&s, 0, ft_bin_count(s.bins));
}

typedef FT_LIST(ft_signal) signals;
typedef FT_LIST(ft_bin_range) bin_ranges;

static bin_ranges busy_stretches(const ft_signal *s, size_t shortest_rest, ft_arena *scratch) {
    const size_t count = ft_bin_count(s->bins);
    const float *tx = ft_signal_way(s, FT_PORT_TX), *rx = ft_signal_way(s, FT_PORT_RX);
    const double idle = IDLE * 2 * ft_signal_bytes(s) / (double)count;
    bin_ranges busy = {0};
    for (size_t i = 0; i < count; i++) {
        if (tx[i] + rx[i] <= idle) continue;
        if (!busy.count || i - busy.at[busy.count - 1].end >= shortest_rest)
            FT_PUSH(scratch, busy, (ft_bin_range){i, i});
        busy.at[busy.count - 1].end = i + 1;
    }
    return busy;
}

/* Rests that come often are the pauses of the steps, so one between two jobs must be far longer. */
static size_t shortest_rest_between_jobs(const ft_signal *s, ft_arena *scratch) {
    const bin_ranges busy = busy_stretches(s, MIN_REST_BINS / BEYOND_PAUSES, scratch);
    double longest[MAX_RUNS] = {0}; /* falling */
    for (size_t i = 1; i < busy.count; i++) {
        const double rest = (double)(busy.at[i].first - busy.at[i - 1].end);
        size_t k = MAX_RUNS - 1;
        if (rest <= longest[k]) continue;
        for (; k > 0 && longest[k - 1] < rest; k--) longest[k] = longest[k - 1];
        longest[k] = rest;
    }
    return ft_max(MIN_REST_BINS, BEYOND_PAUSES * (size_t)longest[MAX_RUNS - 1]);
}

static double rate_in(const ft_signal *s, ft_bin_range busy) {
    const ft_signal part = part_of(s, busy.first, busy.end);
    return ft_signal_bytes(&part) / (double)ft_bin_count(busy);
}

static void split_into_runs(const ft_signal *s, signals *runs, const ft_worker *worker) {
    const size_t rest = shortest_rest_between_jobs(s, worker->scratch);
    const bin_ranges busy = busy_stretches(s, rest, worker->scratch);
    size_t from = 0;
    const ft_bin_range *last_run = NULL;
    FT_EACH (next, busy) {
        if (ft_bin_count(*next) < RESTS_A_RUN * rest) continue;
        if (last_run && !ft_near(rate_in(s, *last_run), rate_in(s, *next), OTHER_RATE)) {
            const size_t cut = (last_run->end + last_run[1].first) / 2;
            FT_PUSH(worker->arena, *runs, part_of(s, from, cut));
            from = cut;
        }
        last_run = next;
    }
    FT_PUSH(worker->arena, *runs, from ? part_of(s, from, ft_bin_count(s->bins)) : *s);
}

typedef struct {
    const ft_port_grid *grid;
    ft_port_sources ports;
    signals *runs; /* by port */
} gridding;

static void add_port(void *context, size_t index, const ft_worker *worker) {
    const gridding *g = context;
    const ft_signal whole = signal_of(g->grid, &g->ports.at[index], worker);
    if (ft_signal_bytes(&whole) > 0) split_into_runs(&whole, &g->runs[index], worker);
}

ft_port_grid ft_port_grid_of(ft_port_sources ports, const ft_worker *worker) {
    ft_port_grid grid = lay_out_grid(ports, worker->scratch);
    if (grid.width_s == 0) return grid;
    gridding g = {&grid, ports, FT_NEW(worker->arena, signals, ports.count)};
    ft_share_out(worker, add_port, &g, ports.count, FT_EFFORT_A_PORT * ports.count);
    ft_signal_set busy = {0};
    for (size_t i = 0; i < ports.count; i++)
        FT_EACH (run, g.runs[i]) {
            grid.bytes += ft_signal_bytes(run);
            if (ft_signal_bytes(run) >= FT_MIN_STEPS * FT_SMALLEST_STEP) FT_PUSH(worker->arena, busy, run);
        }
    ft_ranked *order = FT_ROOM(worker->arena, ft_ranked, busy.count);
    for (uint32_t i = 0; i < busy.count; i++) order[i] = (ft_ranked){ft_signal_bytes(busy.at[i]), i};
    ft_rank(order, busy.count);
    for (size_t i = 0; i < busy.count; i++) FT_PUSH(worker->arena, grid.signals, busy.at[order[i].index]);
    return grid;
}

ft_bin_range ft_bins_of(ft_signal_set set) {
    ft_bin_range all = set.at[0]->bins;
    FT_EACH (s, set) all = (ft_bin_range){ft_min(all.first, (*s)->bins.first), ft_max(all.end, (*s)->bins.end)};
    return all;
}

double *ft_sum_signals(ft_signal_set set, ft_port_direction way, ft_bin_range bins, ft_arena *arena) {
    double *sum = FT_NEW(arena, double, ft_bin_count(bins));
    FT_EACH (s, set) {
        const ft_bin_range shared = ft_shared_bins((*s)->bins, bins);
        const float *bytes = ft_signal_way(*s, way);
        for (size_t i = shared.first; i < shared.end; i++) sum[i - bins.first] += bytes[i - (*s)->bins.first];
    }
    return sum;
}

static int by_port_and_time(const void *left, const void *right) {
    const ft_signal *a = *(const ft_signal *const *)left, *b = *(const ft_signal *const *)right;
    if (a->port != b->port) return a->port < b->port ? -1 : 1;
    return a->bins.first < b->bins.first ? -1 : 1;
}

/* The runs of a port are slices of one array, so the first only has to be extended. */
ft_signal_set ft_rejoin_runs(ft_signal_set set, ft_arena *arena) {
    const ft_signal **sorted = FT_COPY(arena, set.at, set.count);
    qsort(sorted, set.count, sizeof(ft_signal *), by_port_and_time);
    size_t kept = 0;
    for (size_t i = 0; i < set.count; i++) {
        if (!kept || sorted[kept - 1]->port != sorted[i]->port) {
            sorted[kept++] = sorted[i];
            continue;
        }
        ft_signal *joined = FT_NEW(arena, ft_signal, 1);
        *joined = part_of(sorted[kept - 1], 0, sorted[i]->bins.end - sorted[kept - 1]->bins.first);
        sorted[kept - 1] = joined;
    }
    return (ft_signal_set){sorted, kept};
}

/* Ports are polled at different moments and miss polls, so one port's bytes may seem to reach another two bins early or
 * late. A bin beside a write has its edge. */
ft_set_traffic ft_traffic_of(ft_signal_set set, ft_arena *arena) {
    const ft_bin_range bins = ft_bins_of(set);
    const size_t count = ft_bin_count(bins);
    const double *sent = ft_sum_signals(set, FT_PORT_TX, bins, arena),
                 *received = ft_sum_signals(set, FT_PORT_RX, bins, arena);
    const ft_set_traffic t = {bins, FT_ROOM(arena, double, count), FT_NEW(arena, double, count)};
    double all = 0, written = 0;
    for (size_t i = 0; i < count; i++) {
        double surplus = 0, nearby = 0;
        for (size_t k = i - ft_min(i, 2); k < ft_min(count, i + 3); k++) {
            surplus += sent[k] - received[k];
            if (k + 1 >= i && k <= i + 1 && sent[k] > WRITING * received[k])
                nearby = fmax(nearby, sent[k] - received[k]);
        }
        if (nearby > 0 && surplus > nearby / 2) t.written[i] = fmax(0, sent[i] - received[i]);
        all += sent[i], written += t.written[i];
    }
    for (size_t i = 0; i < count; i++) {
        if (written > MAX_WRITTEN * all) t.written[i] = 0;
        t.exchanged[i] = sent[i] - t.written[i];
    }
    return t;
}
