/* Reassembly, Gloo's and RDMA's messages, and the layouts. The input is a script of packets, so that a mutation keeps
 * their headers valid and their sequence numbers close. Each packet is three bytes and its payload: both hosts, the
 * flags below, and the payload's length. */
#include "fuzz.h"

#include "support/frames.h"

enum { RDMA = 1, FIRST = 2, LAST = 4, WRITE = 8, AHEAD = 16, BEHIND = 32, LATE = 64, NOT_COUNTED = 128 };

static uint8_t opcode_of(unsigned flags) {
    static const uint8_t SENDS[] = {1, 0, 2, 4}; /* middle, first, last, only */
    return (uint8_t)(SENDS[(flags & (FIRST | LAST)) / FIRST] + (flags & WRITE ? 6 : 0));
}

static void write_script(FILE *out, const uint8_t *data, size_t size) {
    uint32_t next[2][8][8] = {0};
    uint64_t time_us = 0;
    write_pcap_header(out);
    for (size_t at = 0; at + 3 <= size && at + 3 + data[at + 2] <= size; at += 3 + data[at + 2]) {
        const uint8_t src = data[at] & 7, dst = data[at] >> 3 & 7, flags = data[at + 1], length = data[at + 2];
        const bool is_rdma = flags & RDMA;
        const uint32_t span = is_rdma ? 1 : length, shift = is_rdma ? 1 : 40;
        uint32_t *sequence = &next[is_rdma][src][dst];
        time_us += flags & LATE ? 3000000 : 10;
        const test_frame frame = {src,
                                  dst,
                                  is_rdma,
                                  opcode_of(flags),
                                  3U * length,
                                  *sequence + (flags & AHEAD ? shift : 0) - (flags & BEHIND ? shift : 0),
                                  next[0][dst][src],
                                  time_us};
        write_frame(out, frame, data + at + 3, length);
        if (!(flags & NOT_COUNTED)) *sequence = frame.sequence + span;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *capture;
    size_t capture_size;
    FILE *out = open_memstream(&capture, &capture_size);
    REQUIRE(out);
    write_script(out, data, size);
    REQUIRE(fclose(out) == 0);
    const memory_file file = memory_file_of(capture, capture_size);
    const ft_gradient_options options = {sizeof options, (ft_dtype)(size % 4), .buckets = (uint32_t)(size / 4 % 3)};
    fuzz_gradients(file.path, &options);
    close(file.fd);
    free(capture);
    return 0;
}
