/* Takes the packets out of a peer's cells. */
#include "cell.h"

#include "base/cursor.h"

/* A sequence number further behind or ahead than this is the random start of a restarted peer. */
enum { MAX_LATE_CELLS = 1 << 10, MAX_LOST_CELLS = 1 << 22 };

static cell_result place_in_sequence(const cell_reader *reader, uint32_t sequence) {
    if (!reader->started) return (cell_result){CELL_ACCEPTED, 0};
    const uint32_t ahead = sequence - reader->next_sequence, behind = reader->next_sequence - sequence;
    if (ahead <= MAX_LOST_CELLS) return (cell_result){CELL_ACCEPTED, ahead};
    return (cell_result){behind <= MAX_LATE_CELLS ? CELL_LATE : CELL_AFTER_RESTART, 0};
}

/* Moves past the next `count` bytes or, if the cell ends first, past the rest of the cell. */
static ft_cursor take_up_to(ft_cursor *cell, size_t count) {
    const ft_cursor part = {cell->at, count < cell->left ? count : cell->left};
    ft_take(cell, part.left);
    return part;
}

static void hold(cell_reader *reader, ft_cursor part) {
    memcpy(reader->packet + reader->held_bytes, part.at, part.left);
    reader->held_bytes += part.left;
    reader->missing_bytes -= part.left;
}

cell_result cell_read(cell_reader *reader, const uint8_t *bytes, size_t cell_bytes, cell_deliver *deliver,
                      void *context) {
    ft_cursor cell = {bytes, cell_bytes};
    const uint8_t *header = ft_take(&cell, CELL_HEADER_BYTES);
    if (!header || ft_be16(header) != CELL_MAGIC) return (cell_result){CELL_MALFORMED, 0};
    const uint16_t continued_bytes = ft_be16(header + 2);
    const uint32_t sequence = ft_be32(header + 4);

    const cell_result result = place_in_sequence(reader, sequence);
    if (result.status == CELL_LATE) return result;
    if (sequence != reader->next_sequence || continued_bytes != reader->missing_bytes) reader->missing_bytes = 0;
    reader->started = true;
    reader->next_sequence = sequence + 1;

    const ft_cursor continued = take_up_to(&cell, continued_bytes);
    if (reader->missing_bytes) {
        hold(reader, continued);
        if (reader->missing_bytes == 0) deliver(context, reader->packet, reader->held_bytes);
    }
    for (const uint8_t *length; (length = ft_take(&cell, CELL_LENGTH_BYTES)) && ft_be16(length);) {
        const ft_cursor packet = take_up_to(&cell, ft_be16(length));
        if (packet.left == ft_be16(length)) {
            deliver(context, packet.at, packet.left);
        } else {
            reader->held_bytes = 0;
            reader->missing_bytes = ft_be16(length);
            hold(reader, packet);
        }
    }
    return result;
}
