/* Packs queued packets into cells. */
#include "cell.h"

#include "base/cursor.h"

static void put_be(uint8_t *at, size_t width, size_t value) {
    for (; width--; value >>= 8) at[width] = (uint8_t)value;
}

bool cell_queue_packet(byte_queue *queue, uint8_t *record, size_t packet_bytes) {
    put_be(record, CELL_LENGTH_BYTES, packet_bytes);
    return queue_push(queue, record, CELL_LENGTH_BYTES + packet_bytes);
}

size_t cell_write(cell_writer *writer, byte_queue *queue, uint8_t *cell, size_t cell_bytes) {
    put_be(cell, 2, CELL_MAGIC);
    put_be(cell + 2, 2, writer->unsent_bytes);
    put_be(cell + 4, 4, writer->sequence++);
    size_t used = CELL_HEADER_BYTES, carried = 0;
    while (used < cell_bytes) {
        if (writer->unsent_bytes == 0) {
            if (cell_bytes - used <= CELL_LENGTH_BYTES || queue_length(queue) == 0) break;
            queue_pop(queue, cell + used, CELL_LENGTH_BYTES);
            writer->unsent_bytes = ft_be16(cell + used);
            used += CELL_LENGTH_BYTES;
        }
        const size_t count = writer->unsent_bytes < cell_bytes - used ? writer->unsent_bytes : cell_bytes - used;
        queue_pop(queue, cell + used, count);
        writer->unsent_bytes -= count;
        used += count;
        carried += count;
    }
    memset(cell + used, 0, cell_bytes - used);
    return carried;
}
