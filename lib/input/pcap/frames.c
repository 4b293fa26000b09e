/* Which frames are queued does not depend on the number of threads, so a damaged file gives the same bytes with any. */
#include "input/pcap/frames.h"

#include "base/array.h"
#include "base/stats.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

enum { POOL_RUNS = 16, QUEUE_RUNS = 5 };
enum { MAX_RUN_BYTES = 2 << 20, FRAME_HEADER_BYTES = 18, READ_BYTES = 1 << 15 };

typedef enum { UNUSED, WAITING, CLAIMED, DECOMPRESSED, DAMAGED } run_state;

/* Whole frames that follow one another in a file. */
typedef struct ft_frame_run {
    run_state state; /* guarded by the pool's lock */
    uint64_t turn;
    struct ft_frame_run *next;
    uint64_t end_offset;
    uint8_t *packed, *content;
    size_t packed_bytes, packed_capacity, content_bytes, content_capacity;
    ZSTD_DCtx *zstd;
} ft_frame_run;

struct ft_frame_pool {
    pthread_mutex_t lock;
    pthread_cond_t decompressed;
    uint64_t turns;
    ft_frame_run runs[POOL_RUNS];
};

ft_frame_pool *ft_frame_pool_new(void) {
    ft_frame_pool *pool = malloc(sizeof *pool);
    if (pool) *pool = (ft_frame_pool){.lock = PTHREAD_MUTEX_INITIALIZER, .decompressed = PTHREAD_COND_INITIALIZER};
    return pool;
}

void ft_frame_pool_free(ft_frame_pool *pool) {
    if (!pool) return;
    for (ft_frame_run *run = pool->runs; run < pool->runs + POOL_RUNS; run++) {
        free(run->packed);
        free(run->content);
        ZSTD_freeDCtx(run->zstd);
    }
    free(pool);
}

/* The lock is held on entry and on return. */
static void decompress(ft_frame_pool *pool, ft_frame_run *run) {
    run->state = CLAIMED;
    pthread_mutex_unlock(&pool->lock);
    const size_t count =
        ZSTD_decompressDCtx(run->zstd, run->content, run->content_bytes, run->packed, run->packed_bytes);
    pthread_mutex_lock(&pool->lock);
    run->state = count == run->content_bytes ? DECOMPRESSED : DAMAGED;
    pthread_cond_signal(&pool->decompressed);
}

static ft_frame_run *oldest_waiting(ft_frame_pool *pool) {
    ft_frame_run *oldest = NULL;
    for (ft_frame_run *run = pool->runs; run < pool->runs + POOL_RUNS; run++)
        if (run->state == WAITING && (!oldest || run->turn < oldest->turn)) oldest = run;
    return oldest;
}

bool ft_frame_pool_work(ft_frame_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    ft_frame_run *run = oldest_waiting(pool);
    if (run) decompress(pool, run);
    pthread_mutex_unlock(&pool->lock);
    return run;
}

/* False if the run is damaged. While another thread has it, this one decompresses later runs. */
static bool await_content(ft_frame_pool *pool, ft_frame_run *run) {
    pthread_mutex_lock(&pool->lock);
    while (run->state == WAITING || run->state == CLAIMED) {
        ft_frame_run *waiting = run->state == WAITING ? run : oldest_waiting(pool);
        if (waiting)
            decompress(pool, waiting);
        else
            pthread_cond_wait(&pool->decompressed, &pool->lock);
    }
    const bool sound = run->state == DECOMPRESSED;
    pthread_mutex_unlock(&pool->lock);
    return sound;
}

/* Adds the whole frames among the run's first `read_bytes`. False if the next frame cannot join, however much of it is
 * read. */
static bool add_frames(ft_frame_run *run, size_t read_bytes) {
    for (;;) {
        const uint8_t *frame = run->packed + run->packed_bytes;
        const size_t left = read_bytes - run->packed_bytes;
        const unsigned long long content_bytes = ZSTD_getFrameContentSize(frame, left); /* huge if it is unknown */
        if (content_bytes > MAX_RUN_BYTES - run->content_bytes) return false;
        const size_t packed_bytes = ZSTD_findFrameCompressedSize(frame, left);
        if (ZSTD_isError(packed_bytes)) return true;
        run->packed_bytes += packed_bytes;
        run->content_bytes += content_bytes;
    }
}

/* Reads until the run holds a frame. False if it cannot, for whatever reason: the codec will meet that reason too. */
static bool read_run(ft_frame_run *run, int fd, uint64_t offset) {
    run->packed_bytes = run->content_bytes = 0;
    for (size_t read_bytes = 0; run->packed_bytes == 0 && read_bytes < MAX_RUN_BYTES;) {
        const size_t wanted = read_bytes ? READ_BYTES : FRAME_HEADER_BYTES;
        if (!FT_RESERVE(run->packed, run->packed_capacity, read_bytes + wanted)) return false;
        const ssize_t count = pread(fd, run->packed + read_bytes, wanted, (off_t)(offset + read_bytes));
        if (count <= 0 || !add_frames(run, read_bytes += (size_t)count)) break;
    }
    run->end_offset = offset + run->packed_bytes;
    if (run->packed_bytes == 0) return false;
    if (!run->zstd) run->zstd = ZSTD_createDCtx();
    return run->zstd && FT_RESERVE(run->content, run->content_capacity, run->content_bytes + 1);
}

static ft_frame_run *find_unused(ft_frame_pool *pool) {
    ft_frame_run *run = pool->runs, *end = run + POOL_RUNS;
    pthread_mutex_lock(&pool->lock);
    while (run < end && run->state != UNUSED) run++;
    pthread_mutex_unlock(&pool->lock);
    return run < end ? run : NULL;
}

static void top_up(ft_frame_queue *queue, int fd, uint64_t offset) {
    ft_frame_pool *pool = queue->pool;
    for (; queue->count < QUEUE_RUNS; queue->count++) {
        ft_frame_run *run = find_unused(pool);
        if (!run || !read_run(run, fd, queue->count ? queue->last->end_offset : offset)) return;
        run->next = NULL;
        *(queue->count ? &queue->last->next : &queue->first) = run;
        queue->last = run;
        pthread_mutex_lock(&pool->lock);
        run->state = WAITING;
        run->turn = pool->turns++;
        pthread_mutex_unlock(&pool->lock);
    }
}

static void drop_first(ft_frame_queue *queue) {
    ft_frame_pool *pool = queue->pool;
    ft_frame_run *run = queue->first;
    queue->first = run->next;
    queue->count--;
    queue->given_bytes = 0;
    pthread_mutex_lock(&pool->lock);
    while (run->state == CLAIMED) pthread_cond_wait(&pool->decompressed, &pool->lock);
    run->state = UNUSED;
    pthread_mutex_unlock(&pool->lock);
}

void ft_frame_queue_clear(ft_frame_queue *queue) {
    while (queue->first) drop_first(queue);
}

size_t ft_frame_queue_read(ft_frame_queue *queue, int fd, uint64_t *offset, uint8_t *out, size_t room) {
    size_t count = 0;
    while (count == 0) {
        if (queue->given_bytes == 0) top_up(queue, fd, *offset);
        ft_frame_run *run = queue->first;
        if (!run || !await_content(queue->pool, run)) {
            ft_frame_queue_clear(queue);
            return 0;
        }
        count = ft_min(room, run->content_bytes - queue->given_bytes);
        memcpy(out, run->content + queue->given_bytes, count);
        queue->given_bytes += count;
        if (queue->given_bytes < run->content_bytes) break;
        *offset = run->end_offset;
        drop_first(queue);
    }
    return count;
}
