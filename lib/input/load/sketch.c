#include "input/load/sketch.h"

#include "base/array.h"
#include "base/random.h"

#include <stdlib.h>

static int in_order(const void *left, const void *right) {
    const ft_landmark *a = left, *b = right;
    if (a->hash != b->hash) return a->hash < b->hash ? -1 : 1;
    if (a->source != b->source) return a->source < b->source ? -1 : 1;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

void ft_sort_landmarks(ft_landmark *at, size_t count) {
    if (count) qsort(at, count, sizeof *at, in_order);
}

ft_status ft_sketch(ft_loader *l, ft_source *source, size_t size, ft_landmarks *landmarks, ft_error *err) {
    if (!FT_RESERVE(landmarks->at, landmarks->capacity, landmarks->count + 2 * size)) return ft_out_of_memory(err);
    FT_TRY(ft_source_open(source, err));
    ft_landmark *kept = landmarks->at + landmarks->count;
    size_t count = 0;
    uint64_t limit = UINT64_MAX;
    for (const ft_open_file *file = source->file; file->count > 0; ft_source_refill(source)) {
        ft_source_count_progress(l, source);
        ft_report_progress(l, l->done_bytes);
        for (const ft_record *record = file->batch; record < file->batch + file->count; record++) {
            ft_packet p;
            ft_decode_with(&l->input->meter->ports, record, &p);
            const uint64_t hash = ft_mix(p.digest + ft_mix((uint64_t)ft_flow_hash(&p.key) << 16 | p.ip_id));
            if (hash >= limit || p.fate != FT_FATE_FLOW || !(p.is & FT_IS_SEQUENCED || p.rdma_op == FT_RDMA_ACK))
                continue;
            kept[count++] =
                (ft_landmark){hash, p.time_ns, (uint32_t)(source - l->sources),
                              memcmp(p.key.src, p.key.dst, sizeof p.key.src) < 0, ft_is_rdma(p.key.protocol)};
            if (count < 2 * size) continue;
            ft_sort_landmarks(kept, count);
            limit = kept[count = size].hash;
        }
    }
    landmarks->count += source->landmark_count = count;
    source->counted_bytes = 0;
    if (source->file->stream.failure.code == FT_ERR_MEMORY) return ft_out_of_memory(err);
    ft_source_keep_ends(source);
    ft_source_close(source);
    return FT_OK;
}
