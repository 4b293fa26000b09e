/* The fast path gives exactly what the full decoder and ft_account() give. Random conversations, with every kind of
 * irregularity and some damage, go through a meter each way. A compact trace of them gives analysis the same links as a
 * full trace. */
#include "support/test.h"

#include "analysis/links/fabric.h"
#include "base/error.h"
#include "input/flow/meter.h"
#include "trace/trace.h"

#include <stdlib.h>

enum { SENDERS = 12, LONGEST_FRAME = 160 };

typedef struct {
    uint8_t bytes[LONGEST_FRAME];
    size_t length;
    ft_record record;
} frame;

typedef struct {
    bool tcp, ipv6, tagged, asks_only;
    uint16_t link_type, ip_id;
    uint32_t sequence, ack;
    uint16_t vlan;
    frame last;
} sender;

typedef struct {
    ft_random random;
    uint64_t calm; /* one packet in so many has each irregularity */
    int64_t time_ns;
    sender senders[SENDERS];
} fabric;

static uint32_t below(fabric *f, uint64_t bound) { return (uint32_t)ft_random_below(&f->random, bound); }
static bool rarely(fabric *f) { return below(f, f->calm) == 0; }
#define ONE_OF(f, ...) ((uint32_t[]){__VA_ARGS__})[below(f, FT_COUNT(((uint32_t[]){__VA_ARGS__})))]

static void put(frame *out, size_t width, uint64_t value) {
    for (; width > 0; width--) out->bytes[out->length++] = (uint8_t)(width > 8 ? 0 : value >> 8 * (width - 1));
}

static void put_link(frame *out, const sender *s) {
    const uint16_t ethertype = s->ipv6 ? 0x86DD : 0x0800, first = s->tagged ? 0x8100 : ethertype;
    if (s->link_type == 276)
        put(out, 2, first), put(out, 18, 0);
    else
        put(out, s->link_type == 113 ? 14 : 12, 0), put(out, 2, first);
    if (s->tagged) put(out, 2, s->vlan), put(out, 2, ethertype);
}

static void put_ip(frame *out, fabric *f, sender *s, uint32_t payload_bytes) {
    const uint32_t index = (uint32_t)(s - f->senders), src = index % 3, dst = index / 3 % 3, ecn = rarely(f) ? 3 : 2;
    const uint8_t protocol = s->tcp ? 6 : 17;
    if (s->ipv6) {
        put(out, 4, 6U << 28 | ecn << 20), put(out, 2, payload_bytes), put(out, 1, protocol), put(out, 1, 64);
        put(out, 16, src + 1), put(out, 16, dst + 1);
    } else {
        put(out, 2, 0x4500 | ecn), put(out, 2, 20 + payload_bytes), put(out, 2, index % 2 ? ++s->ip_id : 0);
        put(out, 4, 0x40004000U | protocol), put(out, 2, 0), put(out, 4, 10 << 24 | src), put(out, 4, 10 << 24 | dst);
    }
    out->record.wire_bytes = (uint32_t)out->length + payload_bytes;
}

static void put_tcp(frame *out, fabric *f, sender *s) {
    const uint32_t payload = ONE_OF(f, 0, 0, 48, 256, 257, 1448, 1448, 8948, 14480, 20000),
                   header = ONE_OF(f, 20, 32, 32);
    put_ip(out, f, s, header + payload);
    s->ack += ONE_OF(f, 0, 1000, 1000, 1000);
    put(out, 4, 0x70007000U + (uint32_t)(s - f->senders)), put(out, 4, s->sequence), put(out, 4, s->ack);
    put(out, 1, header << 2), put(out, 1, rarely(f) ? below(f, 256) : ONE_OF(f, 0x10, 0x18)), put(out, 6, 1ULL << 40);
    put(out, 4, 0x0101080A), put(out, 8, (uint64_t)f->time_ns / 1000000 << 32);
    s->sequence += payload;
}

static void put_roce(frame *out, fabric *f, sender *s) {
    const uint32_t usual = s->asks_only ? ONE_OF(f, 10, 17) : ONE_OF(f, 6, 7, 7, 7, 7, 8, 9, 10, 11, 17, below(f, 18));
    const uint32_t opcode = rarely(f) ? below(f, 256) : usual, pad = s->asks_only ? 0 : ONE_OF(f, 0, 0, 0, 3);
    const uint32_t length = 24 + (s->asks_only ? 16 + 64 : ONE_OF(f, 0, 4, 16 + 64, 256, 260, 276, 4096, 4096, 4096));
    put_ip(out, f, s, length);
    put(out, 2, 50000U + rarely(f)), put(out, 2, 4791), put(out, 2, length), put(out, 2, 0);
    put(out, 1, opcode), put(out, 1, pad << 4), put(out, 2, 0xFFFF), put(out, 4, (uint32_t)(s - f->senders));
    put(out, 4, (opcode == 17 ? (s->ack += below(f, 9)) : s->sequence) & 0xFFFFFF);
    put(out, 1, rarely(f) ? below(f, 256) : 0), put(out, 15, below(f, 40000));
    s->sequence += opcode != 17 && (opcode < 13 || opcode > 16 || rarely(f));
}

static void next_frame(fabric *f, frame *out) {
    sender *s = &f->senders[below(f, SENDERS)];
    f->time_ns += rarely(f) ? ONE_OF(f, 200000, 30000000, 2000000000) : below(f, 12000);
    if (rarely(f) && s->last.length) { /* a mirror's copy */
        *out = s->last;
    } else {
        *out = (frame){.record.link_type = s->link_type};
        if (rarely(f)) s->sequence += below(f, 9) - 4;
        put_link(out, s);
        (s->tcp ? put_tcp : put_roce)(out, f, s);
        out->record.captured_bytes = rarely(f) ? below(f, out->length) : (uint32_t)out->length;
        if (rarely(f)) out->record.wire_bytes = below(f, 5000);
        if (rarely(f)) out->bytes[below(f, out->length)] ^= (uint8_t)ONE_OF(f, 1U << below(f, 8), below(f, 256));
        s->last = *out;
    }
    out->record.time_ns = f->time_ns - (rarely(f) ? below(f, 300000) : 0);
    out->record.tap = rarely(f);
}

static fabric new_fabric(uint64_t seed) {
    fabric f = {.random = {seed}, .calm = seed % 2 ? 25 : 400, .time_ns = 1000000000};
    for (sender *s = f.senders; s < f.senders + SENDERS; s++) {
        s->tcp = below(&f, 2), s->ipv6 = below(&f, 2), s->tagged = below(&f, 2), s->asks_only = below(&f, 4) == 0;
        s->link_type = (uint16_t)ONE_OF(&f, 1, 1, 1, 113, 276);
        s->sequence = -below(&f, s->tcp ? 1000000 : 200), s->ack = -below(&f, 500); /* they soon wrap */
    }
    return f;
}

typedef struct {
    ft_hosts hosts;
    ft_meter *meter;
    size_t parsed, taken; /* packets that got a fast header, and packets that the fast path took */
} tap;

static void open_tap(tap *s, uint64_t seed) {
    *s = (tap){.hosts.trace = ft_trace_new()};
    s->meter = ft_meter_new(&s->hosts, seed % 5 == 0 ? 1500 : 0, false);
    s->meter->keeps_merge_log = seed % 3 == 0;
    s->hosts.trace->compact = seed % 3 == 1;
    if (seed % 7 == 0) s->meter->folder.max_rows = 1000;
}

static void close_tap(tap *s) {
    ft_meter_free(s->meter);
    ft_trace_free(s->hosts.trace);
    ft_hosts_clear(&s->hosts);
}

/* Each frame is a heap block of its captured length, so that AddressSanitizer sees a fast header that goes too far. */
static void feed(tap *s, const frame *frames, bool in_full) {
    static ft_batch batch = {.count = FT_BATCH};
    for (size_t i = 0; i < FT_BATCH; i++) {
        const size_t length = frames[i].record.captured_bytes;
        batch.records[i] = frames[i].record;
        batch.records[i].bytes = memcpy(malloc(length + !length), frames[i].bytes, length);
    }
    const ft_salt salt = ft_process_salt();
    ft_batch_decode(&batch, NULL, &salt, in_full);
    for (size_t i = 0; i < FT_BATCH; i++) s->parsed += batch.fast_headers[i].kind != FT_HEADER_FULL;
    assert_ok(ft_meter_add_decoded(s->meter, &batch, NULL));
    for (size_t i = 0; i < FT_BATCH; i++) {
        s->taken += batch.fast_headers[i].kind != FT_HEADER_FULL;
        free((void *)batch.records[i].bytes);
    }
}

#define assert_same(field) assert_int_equal(a->field, b->field)
#define assert_same_bytes(field, size) assert_memory_equal(&a->field, &b->field, size)

static void compare_flows(const ft_flow *a, const ft_flow *b) {
    assert_same_bytes(fingerprint, offsetof(ft_flow, saw) + 1);
    for (size_t kind = 0; kind < 2; kind++) assert_same_bytes(open[kind], offsetof(ft_open_transfer, flags) + 2);
    assert_same_bytes(src, offsetof(ft_flow, sequence) - offsetof(ft_flow, src));
    assert_same_bytes(sequence, offsetof(ft_sequence, mid_message) + 1);
    assert_same_bytes(sequence.singles, sizeof(ft_count) + sizeof a->sequence.read_slack);
    assert_same(sequence.origin);
    assert_same(sequence.owed_bytes);
    assert_same(first_ns);
    assert_same(label);
}

static void compare_meters(const ft_meter *a, const ft_meter *b) {
    assert_same(table.count);
    for (size_t i = 0; i < a->table.count; i++) compare_flows(&a->table.flows[i], &b->table.flows[i]);
    assert_same_bytes(tally.fates, offsetof(ft_tally, unknown));
    assert_same_bytes(tally.losses, sizeof a->tally - offsetof(ft_tally, losses));
    assert_same_bytes(trace->totals, offsetof(ft_totals, has_packets));
    assert_same(trace->omitted);
    assert_same(trace->count);
    assert_same(recent.added);
    assert_same(merge_log.packets);
    assert_same(merge_log.candidate_count);
    assert_same(merge_log.range_count);
}

static void compare_links(const ft_link *a, const ft_link *b) {
    assert_same_bytes(src, offsetof(ft_link, reverse));
    assert_same(data.count);
    assert_same(control.count);
    assert_same_bytes(data.at[0], a->data.count * sizeof(ft_link_transfer));
    assert_same_bytes(control.at[0], a->control.count * sizeof(ft_link_transfer));
    assert_same_bytes(sums[0], ft_sum_count(a->data.count) * sizeof(double));
    assert_same(flags);
}

static void compare_fabrics(ft_trace *one, ft_trace *other) {
    ft_arena arena = {0}, scratch = {0};
    assert_ok(ft_trace_finish(one, NULL));
    assert_ok(ft_trace_finish(other, NULL));
    const ft_links a = ft_fabric_of(one, NULL, &(ft_worker){&arena, &scratch, 1}).links,
                   b = ft_fabric_of(other, NULL, &(ft_worker){&arena, &scratch, 2}).links;
    assert_true(a.count == b.count && a.count > 1);
    for (size_t i = 0; i < a.count; i++) compare_links(&a.at[i], &b.at[i]);
    ft_arena_release(&arena, NULL);
}

static void compare_at_the_end(const ft_meter *a, const ft_meter *b) {
    if (a->trace->count) assert_same_bytes(trace->transfers[0], a->trace->count * ft_row_bytes(a->trace));
    compare_fabrics(a->trace, b->trace);
    assert_same_bytes(recent.ring, a->recent.added * sizeof(ft_recent_packet));
    for (size_t i = 0; i < a->table.pairs_by_hosts.count; i++)
        assert_same_bytes(table.pairs[i], offsetof(ft_pair, has_copies) + 1);
}

TEST(the_fast_path_changes_nothing) {
    enum { SEEDS = 60, BATCHES = 150 };
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        fabric f = new_fabric(seed);
        for (size_t i = 0; i < SENDERS; i++) f.senders[i].vlan = (uint16_t)(i % 2 + seed % 4); /* some are tenants */
        tap fast, full;
        open_tap(&fast, seed);
        open_tap(&full, seed);
        for (size_t round = 0; round < BATCHES; round++) {
            frame frames[FT_BATCH];
            for (size_t i = 0; i < FT_BATCH; i++) next_frame(&f, &frames[i]);
            feed(&fast, frames, false);
            feed(&full, frames, true);
            compare_meters(fast.meter, full.meter);
        }
        compare_at_the_end(fast.meter, full.meter);
        assert_true(fast.parsed > BATCHES * FT_BATCH / 2 && full.parsed == 0);
        assert_true(fast.taken > BATCHES * FT_BATCH / 4 && full.taken == 0);
        close_tap(&fast);
        close_tap(&full);
    }
}

TEST(a_compact_trace_has_all_that_analysis_reads) {
    for (uint64_t seed = 1; seed <= 30; seed++) {
        fabric f = new_fabric(seed);
        tap compact, whole;
        open_tap(&compact, 1);
        open_tap(&whole, 2);
        for (size_t round = 0; round < 150; round++) {
            frame frames[FT_BATCH];
            for (size_t i = 0; i < FT_BATCH; i++) next_frame(&f, &frames[i]);
            feed(&compact, frames, false);
            feed(&whole, frames, false);
        }
        assert_int_equal(compact.hosts.trace->count + compact.hosts.trace->omitted, whole.hosts.trace->count);
        assert_true(compact.hosts.trace->omitted > 0);
        compare_fabrics(compact.hosts.trace, whole.hosts.trace);
        close_tap(&compact);
        close_tap(&whole);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_fast_path_changes_nothing),
                                       cmocka_unit_test(a_compact_trace_has_all_that_analysis_reads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
