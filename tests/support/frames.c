#include "support/frames.h"

enum { ETHERNET = 14, IP = 20, TCP = 20, UDP = 8, BTH = 12, RETH = 16, ICRC = 4, WRITE_FIRST = 6, WRITE_ONLY = 10 };

static void put(uint8_t *at, uint64_t value, int width) {
    for (int i = 0; i < width; i++) at[i] = (uint8_t)(value >> 8 * (width - 1 - i));
}

void write_pcap_header(FILE *out) {
    const uint32_t header[6] = {0xA1B2C3D4, 4 << 16 | 2, 0, 0, 262144, 1};
    fwrite(header, sizeof header, 1, out);
}

/* Both return the size of the headers. */
static size_t put_tcp(uint8_t *at, const test_frame *f) {
    put(at, 40000U + f->src, 2);
    put(at + 2, 40000U + f->dst, 2);
    put(at + 4, f->sequence, 4);
    put(at + 8, f->ack, 4);
    put(at + 12, 0x5010, 2);
    return TCP;
}

static size_t put_roce(uint8_t *at, const test_frame *f, size_t size, size_t pad) {
    const size_t headers = UDP + BTH + (f->opcode == WRITE_FIRST || f->opcode == WRITE_ONLY ? RETH : 0);
    put(at, 50000, 2);
    put(at + 2, 4791, 2);
    put(at + 4, headers + size + pad + ICRC, 2);
    put(at + UDP, (uint32_t)f->opcode << 24 | pad << 20 | 0xFFFF, 4);
    put(at + UDP + 4, 17, 4);
    put(at + UDP + 9, f->sequence, 3);
    put(at + UDP + BTH + RETH - 4, f->message_bytes, 4);
    return headers;
}

void write_frame(FILE *out, test_frame f, const void *payload, size_t size) {
    uint8_t head[ETHERNET + IP + UDP + BTH + RETH] = {2, [6] = 2, [12] = 8}, *ip = head + ETHERNET;
    const size_t pad = -size % 4, trailer = f.is_rdma ? pad + ICRC : 0;
    const size_t headers = ETHERNET + IP + (f.is_rdma ? put_roce(ip + IP, &f, size, pad) : put_tcp(ip + IP, &f));
    const uint32_t length = (uint32_t)(headers + size + trailer);
    put(ip, 0x4500, 2);
    put(ip + 2, length - ETHERNET, 2);
    put(ip + 8, 64 << 8 | (f.is_rdma ? 17 : 6), 2);
    put(ip + 12, 0x0A000001U + f.src, 4);
    put(ip + 16, 0x0A000001U + f.dst, 4);
    const uint32_t record[4] = {(uint32_t)(1700000000 + f.time_us / 1000000), (uint32_t)(f.time_us % 1000000), length,
                                length};
    fwrite(record, sizeof record, 1, out);
    fwrite(head, 1, headers, out);
    fwrite(payload, 1, size, out);
    fwrite((uint8_t[8]){0}, 1, trailer, out);
}
