/* The headers of one packet, sFlow, and nDPI. The input is a link type, the bytes that were not captured, and a frame.
 */
#include "fuzz.h"

#include "input/decode/netflow.h"
#include "input/decode/sflow.h"
#include "input/flow/dpi.h"
#include "services/capture/strip.h"

#include <string.h>

static void check(const ft_record *record, ft_packet *p) {
    static ft_dpi *dpi;
    if (!dpi) dpi = ft_dpi_new();
    ft_decode(record, p);
    REQUIRE(p->fate < FT_FATE_COUNT && p->key.protocol < FT_PROTOCOL_COUNT && p->rdma_op < FT_RDMA_OP_COUNT);
    REQUIRE(!p->payload || (p->payload >= record->bytes && p->payload <= p->captured_end));
    REQUIRE(!ft_has_int_shim(p) || p->payload_bytes >= 12);
    REQUIRE(p->fate != FT_FATE_PAUSE || ft_paused_priorities(p) % UINT8_MAX == 0);
    if (p->fate != FT_FATE_FLOW || !ft_can_inspect(p)) return;
    ft_inspection *inspection = ft_inspection_new();
    ft_inspect(dpi, inspection, p);
    ft_application_name(dpi, ft_inspection_end(dpi, inspection));
}

/* What `capture` keeps of a frame says all that the frame did of its flow. */
static void check_stripped(const ft_record *record, const ft_packet *p) {
    uint8_t *kept = malloc(record->captured_bytes + 1);
    ft_record stripped = *record;
    stripped.bytes = kept;
    stripped.captured_bytes = ft_strip(NULL, record, kept);
    REQUIRE(stripped.captured_bytes <= record->captured_bytes);
    ft_packet q;
    ft_decode(&stripped, &q);
    if (p->fate == FT_FATE_FLOW) {
        REQUIRE(q.fate == p->fate && q.is == p->is && memcmp(&q.key, &p->key, sizeof q.key) == 0);
        REQUIRE(q.wire_bytes == p->wire_bytes && q.payload_bytes == p->payload_bytes && q.sequence == p->sequence);
        REQUIRE(q.rdma_op == p->rdma_op && q.message_bytes == p->message_bytes && q.mss == p->mss);
    }
    free(kept);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 4) return 0;
    const uint32_t captured = (uint32_t)size - 4;
    ft_packet p, sampled;
    const ft_record record = {data + 4, 0, captured, captured + ft_be16(data + 2), ft_be16(data), 0, 0};
    check(&record, &p);
    check_stripped(&record, &p);
    if (p.key.protocol == FT_PROTOCOL_UDP && ft_is_flow_export(&p)) REQUIRE(p.payload_bytes >= 20);
    if (p.fate != FT_FATE_SFLOW) return 0;
    ft_sflow sflow = ft_sflow_open(&p), counters = sflow;
    for (ft_counter_sample sample; ft_sflow_next_counters(&counters, &sample);)
        REQUIRE(!sample.name.left || sample.name.at + sample.name.left <= p.captured_end);
    for (ft_sample sample; ft_sflow_next(&sflow, &sample);) check(&sample.frame, &sampled);
    return 0;
}
