#include "schedule.h"

#include "cell.h"

#include <stdlib.h>

enum {
    IPV4_BYTES = 20,
    IPV6_BYTES = 40,
    UDP_BYTES = 8,
    WIREGUARD_BYTES = 16 + 16, /* its header and its tag */
    WIREGUARD_PADS_TO = 16,
    MAX_BATCH_CELLS = 256
};

static unsigned udp_headers(bool ipv6) { return (ipv6 ? IPV6_BYTES : IPV4_BYTES) + UDP_BYTES; }

/* WireGuard pads a packet to a multiple of 16 bytes, but never past its MTU. The cell is made to need no padding, so
 * that its frame has a known size, which is never more than the SPEC asks for. */
static ft_status fit_cell(const ft_argument *size, cell_path path, uint16_t *frame_bytes, size_t *cell_bytes,
                          ft_error *err) {
    const unsigned outer = FT_ETHERNET_BYTES + (path.wireguard ? udp_headers(path.ipv6_underlay) + WIREGUARD_BYTES : 0),
                   inner = udp_headers(path.ipv6_cells), max_frame = outer + path.mtu_bytes;
    const unsigned wanted = size->word < 0 ? (unsigned)size->number : (unsigned)fmin(max_frame, MAX_CELL_BYTES);
    if (wanted > max_frame)
        return ft_fail(err, FT_ERR_ARGUMENT,
                       "size=%u needs an MTU of %u on the device, which has %u; size=%u would fit", wanted,
                       wanted - outer, path.mtu_bytes, max_frame);
    unsigned packet = wanted - outer;
    if (path.wireguard && packet != path.mtu_bytes) packet -= packet % WIREGUARD_PADS_TO;
    if (packet < inner + MIN_CELL_BYTES)
        return ft_fail(err, FT_ERR_ARGUMENT, "the headers leave no room for data in a frame of %u bytes", wanted);
    *frame_bytes = (uint16_t)(outer + packet);
    *cell_bytes = packet - inner;
    return FT_OK;
}

ft_status schedule_make(const ft_defense *defense, unsigned size_class, size_t peers, cell_path path, int64_t tick_ns,
                        schedule *out, ft_error *err) {
    const ft_defense_use *use = defense->uses;
    if (defense->count != 1 || !use->kind->timetable)
        return ft_fail(err, FT_ERR_ARGUMENT,
                       "the shaper runs one of constant, tamaraw and slots; 'fabtap deploy' says how to deploy %.200s",
                       defense->spec);
    FT_TRY(ft_check_size_class(use, size_class, err));
    *out = (schedule){0};
    uint16_t frame_bytes;
    FT_TRY(fit_cell(ft_argument_named(use, "size"), path, &frame_bytes, &out->cell_bytes, err));
    const ft_timetable t = out->table =
        use->kind->timetable(use->arguments, frame_bytes, size_class ? (int)size_class - 1 : 0);
    if (t.per_host && peers > 1)
        return ft_fail(err, FT_ERR_ARGUMENT, "under per=host the receiver of each cell follows the job; use per=pair");

    const double gap_ns = t.slot_ns * t.busy_share / t.slot_packets;
    out->batch_cells = (size_t)fmax(1, fmin(MAX_BATCH_CELLS, floor((double)tick_ns / gap_ns)));
    out->batch_ns = llround((double)out->batch_cells * gap_ns);
    out->round_ns = llround(fmax(1, t.multiple_ns > 0 ? t.multiple_ns : t.slot_ns));
    return FT_OK;
}

size_t schedule_batch_cells(const schedule *s, uint64_t first_cell) {
    const double slot_cells = s->table.slot_packets;
    if (slot_cells == 1 && s->table.busy_share == 1) return s->batch_cells; /* an even rate, which has no pauses */
    return (size_t)fmin((double)s->batch_cells, slot_cells - fmod((double)first_cell, slot_cells));
}

int64_t schedule_time_ns(const schedule *s, uint64_t cell) { return ft_packet_time_ns(&s->table, (double)cell); }

/* The delay is a random walk between 0 and the dither. Independent delays would average out within one step of a job,
 * but a walk has most of its power at the periods of such steps. A stride is triangular, so that the gaps between
 * batches have no sharp bound against which a small delay would show. */
departure schedule_departure(const schedule *s, uint64_t cell, departure previous, uint64_t random_bits) {
    const int64_t due_ns = schedule_time_ns(s, cell);
    const double max_stride_ns = fmin((double)(due_ns - previous.due_ns), (double)s->dither_ns),
                 stride = ((double)(random_bits >> 32) - (double)(uint32_t)random_bits) * 0x1p-32;
    const int64_t delay_ns = llabs(previous.delay_ns + llround(stride * max_stride_ns));
    return (departure){due_ns, s->dither_ns - llabs(s->dither_ns - delay_ns)}; /* reflected at both ends */
}

uint64_t schedule_cell_at(const schedule *s, int64_t time_ns) {
    return (uint64_t)(ceil((double)time_ns / s->table.slot_ns) * s->table.slot_packets);
}

int64_t schedule_round_end_ns(const schedule *s, int64_t time_ns) { return (time_ns / s->round_ns + 1) * s->round_ns; }

double schedule_bits_each_s(const schedule *s) {
    return 8e9 * s->table.slot_packets * s->table.frame_bytes / s->table.slot_ns;
}
