/* Cuts arriving messages into blocks, and keeps finished messages in queues. */
#include "audit/gradients/reader.h"

#include "base/random.h"
#include "base/stats.h"

#include <stdlib.h>

void ft_message_clear(ft_tensor_reader *r, ft_tensor_message *message) {
    for (size_t i = 0; i < message->block_count; i++) ft_block_release(&r->blocks, message->blocks[i]);
    free(message->blocks);
    message->blocks = NULL;
    message->block_count = message->block_capacity = 0;
}

void ft_list_stream(ft_tensor_stream *s) {
    ft_tensor_reader *r = s->reader;
    if (s->is_listed) return;
    s->is_listed = true;
    FT_PUSH(r->arena, r->nodes.at[s->src].out, s);
    FT_PUSH(r->arena, r->nodes.at[s->dst].in, s);
}

void ft_message_begin(ft_tensor_stream *s, uint64_t tag, int64_t time_ns) {
    ft_message_clear(s->reader, &s->open);
    s->open = (ft_tensor_message){
        .tag = tag, .position = s->position, .gaps = s->gaps, .start_ns = time_ns, .end_ns = time_ns, .is_zero = true};
    s->buffered = 0;
    ft_list_stream(s);
}

void ft_count_message(ft_tensor_stream *s, uint64_t bytes) {
    ft_recorded_stream *recorded = &s->reader->recording->streams.at[s->id];
    recorded->bytes += bytes;
    recorded->longest_message = ft_max(recorded->longest_message, bytes);
}

static void store_block(ft_tensor_stream *s) {
    ft_tensor_reader *r = s->reader;
    ft_tensor_message *m = &s->open;
    FT_MAKE_ROOM(r, m->blocks, m->block_capacity, m->block_count + 1);
    ft_tensor_block *block = ft_block_add(&r->blocks, s->buffer, s->buffered, &s->votes, r->given_type);
    m->blocks[m->block_count++] = block;
    m->is_zero &= block->is_zero;
    for (size_t i = 0; i < FT_COUNT(m->digest.words); i++)
        m->digest.words[i] = ft_mix(m->digest.words[i]) + block->digest.words[i];
    s->buffered = 0;
    ft_block_store_fit(&r->blocks);
}

void ft_message_add(ft_tensor_stream *s, ft_cursor bytes, int64_t time_ns) {
    s->open.bytes += bytes.left;
    if (time_ns < s->open.start_ns) s->open.start_ns = time_ns;
    if (time_ns > s->open.end_ns) s->open.end_ns = time_ns;
    while (bytes.left && !s->open.flaw) {
        const size_t count = ft_min(bytes.left, FT_BLOCK_BYTES - s->buffered);
        const size_t old_capacity = s->buffer_capacity;
        FT_MAKE_ROOM(s->reader, s->buffer, s->buffer_capacity, s->buffered + count);
        s->reader->kept_bytes += s->buffer_capacity - old_capacity;
        memcpy(s->buffer + s->buffered, ft_take(&bytes, count), count);
        s->buffered += count;
        if (s->buffered == FT_BLOCK_BYTES) store_block(s);
    }
}

void ft_message_skip(ft_tensor_stream *s, uint64_t bytes, ft_flaw why) {
    s->open.bytes += bytes;
    s->open.flaw = ft_worse_flaw(s->open.flaw, why);
    s->buffered = 0;
    ft_message_clear(s->reader, &s->open);
}

void ft_message_finish(ft_tensor_stream *s) {
    if (s->buffered) store_block(s);
}

ft_tensor_message *ft_message_enqueue(ft_tensor_stream *s, ft_queue *queue) {
    FT_MAKE_ROOM(s->reader, queue->at, queue->capacity, queue->count + 1);
    queue->at[queue->count] = s->open;
    queue->bytes += s->open.bytes;
    s->reader->kept_bytes += sizeof s->open;
    s->open = (ft_tensor_message){0};
    return &queue->at[queue->count++];
}

void ft_queue_drop(ft_tensor_reader *r, ft_queue *queue, size_t count) {
    if (count == 0) return;
    for (size_t i = 0; i < count; i++) {
        queue->bytes -= queue->at[i].bytes;
        ft_message_clear(r, &queue->at[i]);
    }
    r->kept_bytes -= count * sizeof *queue->at;
    queue->count -= count;
    queue->dropped += count;
    memmove(queue->at, queue->at + count, queue->count * sizeof *queue->at);
}

void ft_queue_clear(ft_tensor_reader *r, ft_queue *queue) {
    ft_queue_drop(r, queue, queue->count);
    free(queue->at);
    *queue = (ft_queue){0};
}

bool ft_is_copy(const ft_tensor_message *a, const ft_tensor_message *b) {
    return !a->flaw && !b->flaw && a->bytes == b->bytes && ft_same_digest(a->digest, b->digest);
}

void ft_note_loss(ft_tensor_stream *s, uint64_t tag, const ft_tensor_message *messages, size_t count, ft_flaw why) {
    ft_loss loss = {s->id, tag, .flaw = why, .is_from_ring = why == FT_FLAW_INCOMPLETE};
    bool is_tensor = false;
    for (size_t i = 0; i < count; i++) {
        loss.bytes += messages[i].bytes;
        loss.flaw = ft_worse_flaw(loss.flaw, messages[i].flaw);
        is_tensor |= messages[i].bytes >= FT_MIN_TENSOR_BYTES;
    }
    if (!is_tensor) return;
    FT_PUSH(s->reader->arena, s->reader->recording->losses, loss);
    s->reader->kept_bytes += sizeof loss;
}
