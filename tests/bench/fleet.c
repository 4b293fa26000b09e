/* Writes the one-second counters of a generated fleet, as a table or as Prometheus's answer, and its jobs as JSON.
 *
 * usage: fleet NODES SECONDS JOBS TRUTH.json csv|prometheus > counters
 *
 * A node has eight ports, and is polled at its own offset. Jobs have random nodes, steps of 4 to 40 s that jitter, and
 * a checkpoint now and then. Every fifth job repeats the settings of the one before. Other nodes idle or serve
 * requests.
 */
#include "base/random.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PORTS_A_NODE = 8, TICKS_A_SECOND = 20, MAX_BURSTS = 3, START_S = 1800000000 };
static const double IN_JOBS = 0.85, MISSED_SCRAPES = 0.005;

typedef struct {
    double period_s, jitter, sending, step_bytes; /* bytes of one port */
    int bursts;
} settings;

typedef struct {
    const double *exchanged, *written; /* its job's bytes before each tick; NULL outside jobs */
    int offset_ticks;
    double request_bytes; /* in a second, on each port */
    uint64_t others[PORTS_A_NODE][2];
    uint64_t (*readings)[PORTS_A_NODE][2]; /* by second: sent and received; 0 for a missed scrape */
} node;

static void *take(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) exit(EXIT_FAILURE);
    return memory;
}

static double between(ft_random *r, double low, double high) { return low * pow(high / low, ft_random_uniform(r)); }

static void send_evenly(double *ticks, size_t count, double from_s, double to_s, double bytes) {
    const double from = from_s * TICKS_A_SECOND, to = to_s * TICKS_A_SECOND;
    for (size_t i = (size_t)from; (double)i < to && i + 1 < count; i++)
        ticks[i + 1] += bytes * (fmin(to, (double)i + 1) - fmax(from, (double)i)) / (to - from);
}

/* A step computes, and then sends in bursts of falling size. */
static void run_job(settings s, ft_random *r, size_t ticks, double *exchanged, double *written) {
    const double end_s = (double)ticks / TICKS_A_SECOND;
    double at_s = ft_random_uniform(r) * (ft_random_below(r, 4) ? s.period_s : end_s / 4);
    for (int step = 1; at_s < end_s; step++) {
        const double step_s = s.period_s * (1 + s.jitter * ft_random_normal(r)), slot_s = s.sending * step_s / s.bursts;
        at_s += step_s;
        for (int i = 0; i < s.bursts; i++) {
            const double share = 2.0 * (s.bursts - i) / (s.bursts * (s.bursts + 1));
            const double from_s = at_s - (s.bursts - i) * slot_s;
            send_evenly(exchanged, ticks, from_s, from_s + slot_s * (s.bursts - i) / (s.bursts + 0.2),
                        share * s.step_bytes);
        }
        if (step % 60) continue;
        send_evenly(written, ticks, at_s, at_s + 2.5 * s.period_s, s.step_bytes / 2);
        at_s += 2.5 * s.period_s;
    }
    for (size_t i = 1; i < ticks; i++) exchanged[i] += exchanged[i - 1], written[i] += written[i - 1];
}

/* Returns the memory that the nodes point into. */
static double *place_jobs(node *nodes, uint32_t node_count, size_t ticks, uint32_t jobs, ft_random *r, FILE *truth) {
    double *totals = take(2 * ticks * jobs, sizeof *totals);
    uint32_t *order = take(node_count, sizeof *order), next = 0;
    for (uint32_t i = 0; i < node_count; i++) order[i] = i;
    ft_random_shuffle(r, order, node_count);
    settings s = {0};
    for (uint32_t job = 0; job < jobs; job++) {
        if (job % 5 != 4)
            s = (settings){between(r, 4, 40), between(r, 0.005, 0.06), between(r, 0.1, 0.6), between(r, 1e8, 1e10),
                           1 + (int)ft_random_below(r, MAX_BURSTS)};
        double *exchanged = totals + 2 * ticks * job;
        run_job(s, r, ticks, exchanged, exchanged + ticks);
        const double fair = (IN_JOBS * node_count - next) / (jobs - job);
        const double size = fmin(fmax(2, fair * between(r, 0.25, 2.4)), node_count - next - 2.0 * (jobs - job - 1));
        fprintf(truth, "%s{\"period_s\": %g, \"hosts\": [", job ? ",\n" : "[", s.period_s);
        for (uint32_t i = 0; i < (uint32_t)size; i++, next++) {
            nodes[order[next]] = (node){exchanged, exchanged + ticks, .offset_ticks = 0};
            fprintf(truth, "%s\"gpu%" PRIu32 "\"", i ? ", " : "", order[next]);
        }
        fprintf(truth, "]}");
    }
    fprintf(truth, "]\n");
    for (; next < node_count; next += 2) nodes[order[next]].request_bytes = between(r, 1e5, 1e8);
    free(order);
    return totals;
}

static void poll_node(node *n, size_t second, ft_random *r) {
    const size_t tick = second * TICKS_A_SECOND + (size_t)n->offset_ticks;
    const uint64_t both = n->exchanged ? (uint64_t)n->exchanged[tick] : 0,
                   out = n->written ? (uint64_t)n->written[tick] : 0;
    const int missed = ft_random_uniform(r) < MISSED_SCRAPES;
    for (int port = 0; port < PORTS_A_NODE; port++) {
        uint64_t *others = n->others[port];
        for (int way = 0; way < 2; way++)
            others[way] += (uint64_t)((500 + n->request_bytes) * 2 * ft_random_uniform(r));
        if (missed) continue;
        n->readings[second][port][0] = others[0] + both + out;
        n->readings[second][port][1] = others[1] + both;
    }
}

static int hundredths(const node *n) { return n->offset_ticks * 100 / TICKS_A_SECOND; }

static void write_table(const node *nodes, uint32_t count, size_t seconds) {
    puts("timestamp,host,port,tx_bytes,rx_bytes");
    for (size_t second = 0; second <= seconds; second++)
        for (uint32_t i = 0; i < count; i++)
            for (int port = 0; port < PORTS_A_NODE; port++) {
                const uint64_t *bytes = nodes[i].readings[second][port];
                if (bytes[0])
                    printf("%zu.%02d,gpu%" PRIu32 ",mlx5_%d,%" PRIu64 ",%" PRIu64 "\n", START_S + second,
                           hundredths(&nodes[i]), i, port, bytes[0], bytes[1]);
            }
}

/* As query_range gives it: at whole seconds, each with the latest scrape before it. */
static void write_series(const node *n, uint32_t number, int port, int way, size_t seconds) {
    printf("{\"metric\":{\"__name__\":\"node_infiniband_port_data_%s_bytes_total\",\"device\":\"mlx5_%d\","
           "\"instance\":\"gpu%" PRIu32 ":9100\"},\"values\":[",
           way ? "received" : "transmitted", port, number);
    uint64_t latest = 0;
    for (size_t second = 0; second <= seconds; second++) {
        const char *comma = latest ? "," : "";
        if (n->readings[second][port][way]) latest = n->readings[second][port][way];
        if (latest) printf("%s[%zu,\"%" PRIu64 "\"]", comma, START_S + second + 1, latest);
    }
    printf("]}");
}

static void write_prometheus(const node *nodes, uint32_t count, size_t seconds) {
    printf("{\"status\":\"success\",\"data\":{\"resultType\":\"matrix\",\"result\":[");
    for (uint32_t i = 0; i < count; i++)
        for (int series = 0; series < 2 * PORTS_A_NODE; series++) {
            if (i || series) putchar(',');
            write_series(&nodes[i], i, series / 2, series % 2, seconds);
        }
    puts("]}}");
}

int main(int argc, char **argv) {
    const uint32_t count = argc == 6 ? (uint32_t)strtoul(argv[1], NULL, 10) : 0;
    const size_t seconds = count ? strtoul(argv[2], NULL, 10) : 0;
    const uint32_t jobs = count ? (uint32_t)strtoul(argv[3], NULL, 10) : 0;
    FILE *truth = jobs && 2 * jobs <= count ? fopen(argv[4], "w") : NULL;
    if (!truth) {
        fprintf(stderr, "usage: fleet NODES SECONDS JOBS TRUTH.json csv|prometheus > counters\n");
        return EXIT_FAILURE;
    }
    ft_random r = {count + seconds + jobs};
    node *nodes = take(count, sizeof *nodes);
    double *totals = place_jobs(nodes, count, (seconds + 1) * TICKS_A_SECOND, jobs, &r, truth);
    for (node *n = nodes; n < nodes + count; n++) {
        n->readings = take(seconds + 1, sizeof *n->readings);
        n->offset_ticks = (int)ft_random_below(&r, TICKS_A_SECOND);
        for (int i = 0; i < 2 * PORTS_A_NODE; i++) n->others[i / 2][i % 2] = (uint64_t)between(&r, 1e11, 1e14);
    }
    for (size_t second = 0; second <= seconds; second++)
        for (uint32_t i = 0; i < count; i++) poll_node(&nodes[i], second, &r);
    (strcmp(argv[5], "csv") == 0 ? write_table : write_prometheus)(nodes, count, seconds);
    for (uint32_t i = 0; i < count; i++) free(nodes[i].readings);
    free(totals);
    free(nodes);
    return fclose(truth) == 0 && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
