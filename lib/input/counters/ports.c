/* Turns the readings of ports' counters into the trace's ports. Readings stay packed until their counter's turn, so
 * memory holds only one counter unpacked. */
#include "input/counters/shared.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/stats.h"
#include "input/counters/kind.h"
#include "trace/trace.h"

#include <stdio.h>
#include <stdlib.h>

struct ft_polled_port {
    char *device, *name;
    ft_port_kind kind;
    struct counter {
        ft_packed_points readings;
        ft_reading_unit unit;
        uint32_t file; /* that it first came from */
        bool exists;
    } counters[FT_PORT_DIRECTIONS];
};

typedef struct ft_polled_port polled_port;
typedef struct counter counter;

static counter *counter_at(const ft_counters *c, size_t number) {
    return &c->ports[number / FT_PORT_DIRECTIONS].counters[number % FT_PORT_DIRECTIONS];
}

void ft_clear_polled_ports(ft_counters *c) {
    for (size_t i = 0; i < c->port_count; i++) {
        free(c->ports[i].device);
        free(c->ports[i].name);
        for (int way = 0; way < FT_PORT_DIRECTIONS; way++) ft_points_clear(&c->ports[i].counters[way].readings);
    }
    free(c->ports);
    ft_map_clear(&c->ports_by_name);
}

static ft_status add_port(ft_counters *c, const ft_port_counter_name *name, ft_error *err) {
    if (c->port_count == FT_MAX_HOSTS)
        return ft_fail(err, FT_ERR_LIMIT, "the counters bring the ports past the limit of 262,144");
    if (!FT_RESERVE(c->ports, c->port_capacity, c->port_count + 1)) return ft_out_of_memory(err);
    polled_port *port = &c->ports[c->port_count++];
    *port = (polled_port){strdup(name->device), strdup(name->port), .kind = name->kind};
    return port->device && port->name ? FT_OK : ft_out_of_memory(err);
}

ft_status ft_counters_find_port(ft_counters *c, const ft_port_counter_name *name, uint32_t *number, ft_error *err) {
    const uint64_t source = ft_hash_text(name->kind + 1U, name->source ? name->source : "");
    const uint64_t key = ft_hash_text(ft_hash_text(source, name->device), name->port);
    const uint32_t port = ft_map_intern(&c->ports_by_name, key, (uint32_t)c->port_count);
    if (port == FT_NONE) return ft_out_of_memory(err);
    if (port == c->port_count) FT_TRY(add_port(c, name, err));
    *number = port * FT_PORT_DIRECTIONS + name->direction;
    counter *found = counter_at(c, *number);
    if (!found->exists) {
        if (!c->file_count) FT_TRY(ft_counters_begin_file(c, "the input", err));
        *found = (counter){.unit = name->unit, .file = (uint32_t)c->file_count - 1, .exists = true};
    }
    if (found->unit == name->unit) return FT_OK;
    return ft_fail(err, FT_ERR_FORMAT, "%.200s: %.60s %.60s is given in two forms, such as totals and rates; keep one",
                   c->files[c->file_count - 1], name->device, name->port);
}

ft_status ft_counters_add_port(ft_counters *c, uint32_t number, int64_t time_ns, uint64_t value, ft_error *err) {
    counter *to = counter_at(c, number);
    if (time_ns < 0 || time_ns > FT_END_OF_TIME_NS)
        return ft_fail(err, FT_ERR_FORMAT, "%.300s: a reading is dated before 1970 or after 2096", c->files[to->file]);
    if (c->port_reading_count++ == 0 || time_ns < c->first_port_reading_ns) c->first_port_reading_ns = time_ns;
    return ft_points_add(&to->readings, (ft_point){time_ns, value}) ? FT_OK : ft_out_of_memory(err);
}

void ft_counters_drop_port(ft_counters *c, uint32_t number) { ft_points_clear(&counter_at(c, number)->readings); }

static bool is_unstated(ft_reading_unit unit) { return unit == FT_READS_UNSTATED || unit == FT_READS_TOTALS_OR_RATES; }

/* What is known of the counters that one file began. */
typedef struct {
    FT_LIST(uint32_t) counters;
    ft_rate_histogram *rises;
    ft_reading_unit unstated_unit;
    ft_counter_events events;
    bool inferred_totals;
} file_state;

typedef struct {
    ft_counters *counters;
    int64_t from_ns, to_ns;
    const ft_key *key;
    file_state *files;
} finisher;

static int by_time(const void *left, const void *right) {
    const ft_point *a = left, *b = right;
    if (a->time_ns != b->time_ns) return a->time_ns < b->time_ns ? -1 : 1;
    return (a->value > b->value) - (a->value < b->value);
}

static const char *describe(const ft_counters *c, size_t number, ft_arena *arena) {
    const polled_port *port = &c->ports[number / FT_PORT_DIRECTIONS];
    return ft_arena_print(arena, "%s by %.60s%s%.60s", number % FT_PORT_DIRECTIONS == FT_PORT_TX ? "sent" : "received",
                          port->device, *port->name ? " " : "", port->name);
}

/* In order of time. Exports that overlap repeat readings, and those count once. */
static ft_status unpack(const ft_counters *c, size_t number, ft_points *readings, ft_arena *arena, ft_error *err) {
    const counter *from = counter_at(c, number);
    const ft_points all = ft_points_unpack(&from->readings, arena);
    bool sorted = true;
    for (size_t i = 1; i < all.count; i++) sorted &= all.at[i - 1].time_ns <= all.at[i].time_ns;
    if (!sorted) qsort(all.at, all.count, sizeof *all.at, by_time);
    size_t kept = 0;
    FT_EACH (r, all) {
        if (kept == 0 || r->time_ns != all.at[kept - 1].time_ns)
            all.at[kept++] = *r;
        else if (r->value != all.at[kept - 1].value)
            return ft_fail(err, FT_ERR_FORMAT,
                           "%.200s: the bytes %s have two readings at %.3f s; if they are of two ports, give each "
                           "its own name",
                           c->files[from->file], describe(c, number, arena), ft_seconds_of(r->time_ns));
    }
    *readings = (ft_points){all.at, kept};
    return FT_OK;
}

static ft_plateaus plateaus_of(ft_points readings, ft_arena *arena) {
    ft_plateaus plateaus = {0};
    FT_EACH (r, readings) ft_plateaus_add(&plateaus, r->time_ns, r->value, arena);
    return plateaus;
}

/* A total that falls this often is either overrun or no total. */
static bool often_falls(ft_plateaus plateaus) {
    enum { MIN_FALLS = 8, CHANGES_A_FALL = 4 };
    size_t falls = 0;
    for (size_t i = 1; i < plateaus.count; i++) falls += plateaus.at[i].value < plateaus.at[i - 1].value;
    return falls >= MIN_FALLS && falls * CHANGES_A_FALL > plateaus.count;
}

/* Learns a file's usual rates, and its unit if that is unstated, from a sample of its counters. */
static ft_status survey(const ft_counters *c, size_t index, file_state *file, ft_arena *scratch, ft_error *err) {
    enum { MAX_SAMPLE = 128 };
    const size_t count = ft_min(file->counters.count, MAX_SAMPLE);
    if (!count) return FT_OK;
    file->rises = FT_NEW(scratch, ft_rate_histogram, 1);
    const void *mark = scratch->last;
    FT_LIST(ft_plateaus) unstated = {0}, falling = {0};
    size_t changing = 0;
    for (uint32_t turn = 0; turn < count; turn++) {
        const uint32_t number =
            file->counters.at[count < MAX_SAMPLE ? turn : ft_spread_evenly(turn, file->counters.count)];
        ft_points readings;
        FT_TRY(unpack(c, number, &readings, scratch, err));
        const ft_plateaus plateaus = plateaus_of(readings, scratch);
        ft_add_ordinary_rises(file->rises, plateaus);
        if (is_unstated(counter_at(c, number)->unit)) FT_PUSH(scratch, unstated, plateaus);
        if (counter_at(c, number)->unit != FT_READS_TOTALS) continue;
        changing += plateaus.count > 1;
        if (often_falls(plateaus)) FT_PUSH(scratch, falling, plateaus);
    }
    if (2 * falling.count > changing &&
        ft_kind_of(falling.at, falling.count, file->rises, scratch).kind == FT_INCREMENTS)
        return ft_fail(
            err, FT_ERR_FORMAT,
            "%.300s: the metrics are named as running totals, but their values rise and fall; export the totals "
            "themselves, or if they are bytes a second, say so as with --columns tx_bytes_rate=NAME",
            c->files[index]);
    FT_TRY(ft_decide_unit(c, c->files[index], unstated.at, unstated.count, file->rises, &file->unstated_unit, scratch,
                          err));
    file->inferred_totals = unstated.count && file->unstated_unit == FT_READS_TOTALS;
    ft_arena_release(scratch, mark);
    return FT_OK;
}

static bool only_rises(ft_points readings) {
    bool rises = readings.count && readings.at[0].value > 0;
    for (size_t i = 1; i < readings.count; i++) rises &= readings.at[i].value >= readings.at[i - 1].value;
    return rises;
}

/* A total that never falls needs no search for wraps, resets and outliers. */
static ft_points differences(ft_points readings) {
    for (size_t i = readings.count - 1; i > 0; i--) readings.at[i].value -= readings.at[i - 1].value;
    readings.at[0].value = FT_UNKNOWN_BYTES;
    return readings;
}

/* A reading inside an increase is an outlier. A change that no increase covers, as after a set-back, is unknown. */
static ft_points intervals_of_history(ft_points readings, const ft_counter_history *h, ft_arena *arena) {
    ft_points intervals = {FT_ROOM(arena, ft_point, readings.count), 0};
    const ft_increase *next = h->increases.at, *end = next + h->increases.count;
    FT_EACH (r, readings) {
        uint64_t bytes = r > readings.at && r->value == r[-1].value ? 0 : FT_UNKNOWN_BYTES;
        if (next < end && r->time_ns > next->start_ns) {
            if (r->time_ns < next->end_ns) continue;
            bytes = next++->bytes;
        }
        intervals.at[intervals.count++] = (ft_point){r->time_ns, bytes};
    }
    return intervals;
}

/* Where polls are missing from increments that include a 0 they are unknown. Without any 0, the export has left out
 * the idle polls. */
static ft_points intervals_of_amounts(ft_points readings, bool are_rates, ft_arena *arena) {
    double *waits_ns = FT_ROOM(arena, double, readings.count);
    uint64_t missing = are_rates ? FT_UNKNOWN_BYTES : 0;
    for (size_t i = 0; i < readings.count; i++) {
        if (i) waits_ns[i - 1] = (double)(readings.at[i].time_ns - readings.at[i - 1].time_ns);
        if (readings.at[i].value == 0) missing = FT_UNKNOWN_BYTES;
    }
    const int64_t interval_ns = ft_polling_interval_ns(waits_ns, readings.count - 1);
    ft_points intervals = {FT_ROOM(arena, ft_point, 2 * readings.count), 0};
    FT_EACH (r, readings) {
        int64_t start_ns = r > readings.at ? r[-1].time_ns : r->time_ns;
        if (!ft_is_one_poll(r->time_ns - start_ns, interval_ns)) {
            start_ns = r->time_ns > interval_ns ? r->time_ns - interval_ns : 0;
            intervals.at[intervals.count++] = (ft_point){start_ns, r > readings.at ? missing : FT_UNKNOWN_BYTES};
        }
        const double at_rate = fmin((double)r->value * ft_seconds_of(r->time_ns - start_ns), 0x1p63);
        if (start_ns < r->time_ns)
            intervals.at[intervals.count++] =
                (ft_point){r->time_ns, are_rates ? (uint64_t)round(at_rate) : ft_min(r->value, INT64_MAX + 1ULL)};
    }
    return intervals;
}

static ft_status intervals_of(const finisher *f, size_t number, ft_points *intervals, ft_arena *arena, ft_error *err) {
    const ft_counters *c = f->counters;
    const counter *from = counter_at(c, number);
    file_state *file = &f->files[from->file];
    ft_reading_unit unit = is_unstated(from->unit) ? file->unstated_unit : from->unit;
    if (from->unit == FT_READS_TOTALS_OR_RATES && unit == FT_READS_INCREMENTS && !c->increments) unit = FT_READS_RATES;
    ft_points readings;
    FT_TRY(unpack(c, number, &readings, arena, err));
    if (unit != FT_READS_TOTALS) {
        *intervals = intervals_of_amounts(readings, unit == FT_READS_RATES, arena);
    } else if (only_rises(readings)) {
        *intervals = differences(readings);
    } else {
        const ft_counter_history h = ft_history_of(plateaus_of(readings, arena), file->rises, arena);
        if (h.overrun) return ft_refuse_overrun(c->files[from->file], describe(c, number, arena), err);
        ft_add_events(&file->events, h.events);
        *intervals = intervals_of_history(readings, &h, arena);
    }
    return FT_OK;
}

static ft_status keep_span(const finisher *f, ft_points intervals, ft_trace_port *port, size_t way, ft_error *err) {
    ft_packed_points *kept = &port->bytes[way];
    for (const ft_point *p = intervals.at + 1; p < intervals.at + intervals.count; p++) {
        if (p[-1].time_ns < f->from_ns || p[-1].time_ns >= f->to_ns) continue;
        const uint64_t known = p->value == FT_UNKNOWN_BYTES ? 0 : p->value;
        FT_TRY(ft_count_table_bytes(f->counters, known, err));
        port->total[way] += known;
        if ((!kept->count && !ft_points_add(kept, (ft_point){p[-1].time_ns, FT_UNKNOWN_BYTES})) ||
            !ft_points_add(kept, *p))
            return ft_out_of_memory(err);
    }
    return FT_OK;
}

static const char *shown(const finisher *f, const char *name, ft_arena *arena) {
    return f->key && f->key->id ? ft_arena_print(arena, "%s", ft_pseudonym_of(f->key, name).text) : name;
}

/* A NIC belongs to the host that was polled, unless the hosts file names "device:port". Any other port is a host of
 * that name: a switch's port stands for the host behind it, and a GPU is a rank of its own. */
static ft_trace_port name_port(const finisher *f, const polled_port *port, ft_arena *arena) {
    ft_hosts *hosts = f->counters->hosts;
    const char *device = ft_hosts_meet(hosts, port->device), *separator = *port->name ? ":" : "";
    const char *as_written = ft_arena_print(arena, "%s%s%s", port->device, separator, port->name);
    const char *full = ft_arena_print(arena, "%s%s%s", device, separator, port->name);
    const char *given = ft_hosts_meet(hosts, as_written);
    if (given == as_written) given = ft_hosts_meet(hosts, full);
    const bool is_named = given != full;
    hosts->renamed |= is_named || device != port->device;
    return (ft_trace_port){.host = shown(f, is_named || port->kind != FT_PORT_NIC ? given : device, arena),
                           .device = shown(f, device, arena),
                           .name = shown(f, as_written, arena),
                           .kind = port->kind,
                           .is_named = is_named};
}

static ft_status finish_port(const finisher *f, size_t index, ft_arena *scratch, ft_error *err) {
    polled_port *from = &f->counters->ports[index];
    if (!from->counters[FT_PORT_TX].readings.count && !from->counters[FT_PORT_RX].readings.count) return FT_OK;
    ft_trace_port *port;
    FT_TRY(ft_trace_add_port(f->counters->hosts->trace, name_port(f, from, scratch), &port, err));
    for (size_t way = 0; way < FT_PORT_DIRECTIONS; way++) {
        if (!from->counters[way].readings.count) continue;
        ft_points intervals = {0};
        FT_TRY(intervals_of(f, index * FT_PORT_DIRECTIONS + way, &intervals, scratch, err));
        ft_points_clear(&from->counters[way].readings);
        const size_t hosts_way = from->kind == FT_PORT_SWITCH ? FT_PORT_RX - way : way;
        FT_TRY(keep_span(f, intervals, port, hosts_way, err));
    }
    return FT_OK;
}

static ft_status finish_all(void *context, ft_arena *scratch, ft_error *err) {
    finisher *f = context;
    const ft_counters *c = f->counters;
    f->files = FT_NEW(scratch, file_state, c->file_count);
    for (uint32_t number = 0; number < c->port_count * FT_PORT_DIRECTIONS; number++)
        if (counter_at(c, number)->readings.count)
            FT_PUSH(scratch, f->files[counter_at(c, number)->file].counters, number);
    for (size_t i = 0; i < c->file_count; i++) FT_TRY(survey(c, i, &f->files[i], scratch, err));
    const void *mark = scratch->last;
    for (size_t i = 0; i < c->port_count; i++) {
        FT_TRY(finish_port(f, i, scratch, err));
        ft_arena_release(scratch, mark);
    }
    for (size_t i = 0; i < c->file_count; i++)
        ft_note_totals(c, c->files[i], f->files[i].events, !f->files[i].inferred_totals);
    ft_trace_finish_ports(c->hosts->trace);
    return FT_OK;
}

ft_status ft_counters_finish_ports(ft_counters *c, int64_t from_ns, int64_t to_ns, const ft_key *key, ft_error *err) {
    return c->port_count ? ft_with_scratch(finish_all, &(finisher){c, from_ns, to_ns, key, NULL}, err) : FT_OK;
}
