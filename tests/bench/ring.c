/* ring gloo|roce fp32|bf16|fp16 WORKERS BUCKET_MIB BUCKETS: writes three steps of a ring all-reduce, as a pcap with
 * payload, to standard output. To be quick it draws each worker's part of a segment from a pool of random numbers. */
#include "support/frames.h"

#include "base/random.h"
#include "base/stats.h"

#include <stdlib.h>

enum { SEGMENT_BYTES = 1 << 20, POOL = 3 << 20, MAX_WORKERS = 64, STEPS = 3, GLOO_HEADER = 48, MSS = 8948, MTU = 4096 };

typedef struct {
    bool is_rdma;
    bool is_bf16;
    size_t workers, elements; /* of a segment */
    float *pool, *sums;
    uint8_t *message;
    uint32_t sequences[MAX_WORKERS];
    uint64_t time_us;
} ring;

/* It cuts the fraction short, and flushes the subnormals of fp16. */
static uint16_t half_of(const ring *g, float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    const uint32_t magnitude = bits & 0x7FFFFFFF;
    if (g->is_bf16) return (uint16_t)(bits >> 16);
    return (uint16_t)((bits >> 16 & 0x8000) | (magnitude < 113U << 23 ? 0 : (magnitude - (112U << 23)) >> 13));
}

/* The sum of the first `parts` workers' parts of a segment. */
static void fill(const ring *g, uint64_t segment, size_t parts) {
    memset(g->sums, 0, g->elements * sizeof *g->sums);
    for (size_t part = 0; part < parts; part++) {
        const float *own = g->pool + ft_mix(segment * MAX_WORKERS + part) % (POOL - g->elements);
        for (size_t i = 0; i < g->elements; i += 8)
            for (size_t k = 0; k < 8; k++) g->sums[i + k] += own[i + k];
    }
    uint16_t *halves = (uint16_t *)(g->message + GLOO_HEADER);
    if (g->elements * sizeof(float) == SEGMENT_BYTES)
        memcpy(halves, g->sums, SEGMENT_BYTES);
    else
        for (size_t i = 0; i < g->elements; i++) halves[i] = half_of(g, g->sums[i]);
}

static void send_segment(ring *g, size_t rank, uint64_t tag) {
    const uint64_t header[6] = {GLOO_HEADER + SEGMENT_BYTES, 1, UINT64_C(4) << 56 | tag << 24, 0, SEGMENT_BYTES, 0};
    memcpy(g->message, header, sizeof header);
    const size_t first = g->is_rdma ? GLOO_HEADER : 0, end = GLOO_HEADER + SEGMENT_BYTES, most = g->is_rdma ? MTU : MSS;
    for (size_t at = first; at < end; at += most) {
        const size_t size = ft_min(most, end - at);
        const uint8_t opcode = at == first ? 6 : at + size == end ? 8 : 7;
        const test_frame frame = {(uint8_t)rank,
                                  (uint8_t)((rank + g->workers - 1) % g->workers),
                                  g->is_rdma,
                                  opcode,
                                  SEGMENT_BYTES,
                                  g->sequences[rank],
                                  0,
                                  g->time_us++};
        write_frame(stdout, frame, g->message + at, size);
        g->sequences[rank] += g->is_rdma ? 1 : (uint32_t)size;
    }
}

static void all_reduce(ring *g, uint64_t tag, size_t per_rank) {
    const size_t n = g->workers, segments = n * per_rank;
    for (size_t turn = 0; turn < 2 * (n - 1) * per_rank; turn++) {
        for (size_t rank = 0; rank < n; rank++) {
            fill(g, tag * segments + ((rank + 1) * per_rank + turn) % segments, ft_min(n, turn / per_rank + 1));
            send_segment(g, rank, tag);
        }
    }
}

int main(int argc, char **argv) {
    const size_t workers = argc == 6 ? strtoul(argv[3], NULL, 10) : 0;
    if (workers < 3 || workers > MAX_WORKERS)
        return fputs("usage: ring gloo|roce TYPE WORKERS BUCKET_MIB BUCKETS\n", stderr), 2;
    static float pool[POOL], sums[SEGMENT_BYTES / 2];
    static uint64_t message[(GLOO_HEADER + SEGMENT_BYTES) / 8];
    ring g = {.is_rdma = strcmp(argv[1], "roce") == 0,
              .is_bf16 = strcmp(argv[2], "bf16") == 0,
              .workers = workers,
              .elements = SEGMENT_BYTES / (strcmp(argv[2], "fp32") == 0 ? 4U : 2U),
              .pool = pool,
              .sums = sums,
              .message = (uint8_t *)message};
    ft_random random = {1};
    for (size_t i = 0; i < POOL; i++) pool[i] = (float)(0.003 * ft_random_normal(&random));
    const size_t per_rank = ft_max(2, strtoul(argv[4], NULL, 10) / workers), buckets = strtoul(argv[5], NULL, 10);
    write_pcap_header(stdout);
    for (uint64_t tag = 0; tag < STEPS * buckets; tag++) {
        if (tag % buckets == 0) g.time_us += 10000000;
        all_reduce(&g, tag, per_rank);
    }
    return fflush(stdout) != 0;
}
