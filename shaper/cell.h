/* The format of a cell. Packets are packed end to end and may span cells, as in IP-TFS (RFC 9347). All numbers are
 * big-endian.
 *
 *   2 bytes   CELL_MAGIC
 *   2 bytes   how many bytes of an earlier packet are still to come; they follow the header, as far as the cell goes
 *   4 bytes   the sequence number, which starts at a random value
 *   then      packets, each after its length in 2 bytes, and zeros to the end of the cell
 *
 * Every cell says where its first whole packet starts. A receiver therefore needs no handshake, and carries on after a
 * lost cell or a restart of either end. */
#ifndef SHAPER_CELL_H
#define SHAPER_CELL_H

#include "queue.h"

enum {
    CELL_MAGIC = 0xf701, /* the second byte is the version */
    CELL_HEADER_BYTES = 8,
    CELL_LENGTH_BYTES = 2,
    MIN_CELL_BYTES = CELL_HEADER_BYTES + CELL_LENGTH_BYTES + 1,
    MAX_CELL_BYTES = 16384,
    MAX_PACKET_BYTES = UINT16_MAX
};

/* cell_writer.c */
typedef struct {
    uint32_t sequence;
    size_t unsent_bytes; /* of a packet that an earlier cell began */
} cell_writer;

/* Queues a packet of 1 to MAX_PACKET_BYTES, or returns false. `record` holds the packet after CELL_LENGTH_BYTES of free
 * space. */
bool cell_queue_packet(byte_queue *queue, uint8_t *record, size_t packet_bytes);
/* Writes every byte of the next cell, and returns how many of them belong to packets. */
size_t cell_write(cell_writer *writer, byte_queue *queue, uint8_t *cell, size_t cell_bytes);

/* cell_reader.c */
typedef struct {
    bool started;
    uint32_t next_sequence;
    size_t held_bytes, missing_bytes; /* of an unfinished packet; `missing_bytes` is 0 if there is none */
    uint8_t packet[MAX_PACKET_BYTES];
} cell_reader;

typedef enum { CELL_ACCEPTED, CELL_AFTER_RESTART, CELL_LATE, CELL_MALFORMED } cell_status;

typedef struct {
    cell_status status;
    uint32_t lost_cells; /* just before this one */
} cell_result;

typedef void cell_deliver(void *context, const uint8_t *packet, size_t bytes);

/* Delivers each packet that the cell completes. A late or malformed cell changes nothing. */
cell_result cell_read(cell_reader *reader, const uint8_t *bytes, size_t cell_bytes, cell_deliver *deliver,
                      void *context);

#endif
