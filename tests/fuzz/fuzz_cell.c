/* Any bytes as a peer's cells, each after its length in one byte; and the same pieces as packets that go through the
 * writer and back. */
#include "fuzz.h"

#include "base/cursor.h"
#include "shaper/cell.h"
#include "shaper/peers.h"

#include <stdlib.h>

/* An allocation of the exact size, so that a sanitizer sees any read past the end. NULL after the last piece. */
static uint8_t *next_piece(ft_cursor *input, size_t before, size_t *bytes) {
    const uint8_t *length = ft_take(input, 1), *piece = length ? ft_take(input, *length) : NULL;
    if (!piece) return NULL;
    *bytes = *length;
    uint8_t *copy = malloc(before + *bytes ? before + *bytes : 1);
    REQUIRE(copy);
    memcpy(copy + before, piece, *bytes);
    return copy;
}

static void inspect(void *delivered_bytes, const uint8_t *packet, size_t bytes) {
    REQUIRE(bytes > 0 && bytes <= MAX_PACKET_BYTES);
    ip_address source, destination;
    packet_addresses(packet, bytes, &source, &destination);
    *(size_t *)delivered_bytes += bytes;
}

static void read_as_cells(ft_cursor input) {
    static cell_reader reader;
    reader.started = false, reader.missing_bytes = 0;
    size_t bytes, read_bytes = 0, delivered_bytes = 0;
    for (uint8_t *cell; (cell = next_piece(&input, 0, &bytes)); free(cell)) {
        cell_read(&reader, cell, bytes, inspect, &delivered_bytes);
        REQUIRE(delivered_bytes <= (read_bytes += bytes));
        REQUIRE(!reader.missing_bytes || reader.held_bytes + reader.missing_bytes <= MAX_PACKET_BYTES);
    }
}

static void skip_empty_pieces(ft_cursor *input) {
    while (input->left && *input->at == 0) ft_take(input, 1);
}

static void compare(void *expected, const uint8_t *packet, size_t bytes) {
    skip_empty_pieces(expected);
    const uint8_t *piece = ft_take(expected, 1 + bytes);
    REQUIRE(piece && piece[0] == bytes && memcmp(piece + 1, packet, bytes) == 0);
}

static void send_as_packets(ft_cursor input) {
    static cell_reader reader;
    reader.started = false, reader.missing_bytes = 0;
    uint8_t cell[MIN_CELL_BYTES + 256];
    const size_t cell_bytes = MIN_CELL_BYTES + input.left % 257;
    byte_queue queue;
    REQUIRE(queue_init(&queue, 1000));
    cell_writer writer = {.sequence = UINT32_MAX - 2};
    ft_cursor expected = input;
    size_t bytes, packets_end = input.left;
    for (uint8_t *record; (record = next_piece(&input, CELL_LENGTH_BYTES, &bytes)); free(record)) {
        while (bytes && !cell_queue_packet(&queue, record, bytes)) {
            cell_write(&writer, &queue, cell, cell_bytes);
            cell_read(&reader, cell, cell_bytes, compare, &expected);
        }
        if (bytes) packets_end = input.left;
    }
    while (cell_write(&writer, &queue, cell, cell_bytes)) cell_read(&reader, cell, cell_bytes, compare, &expected);
    REQUIRE(expected.left == packets_end);
    queue_free(&queue);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    read_as_cells((ft_cursor){data, size});
    send_as_packets((ft_cursor){data, size});
    return 0;
}
