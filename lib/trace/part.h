/* A part is the trace from one reading of some inputs, with the details that are needed to merge it with other parts. A
 * .ftap file is a set of parts, and docs/ftap.md gives the meaning of each field.
 *
 * Parts are stored, so they name things by text and not by the numbers of an enum. The one exception is ft_rdma_op,
 * which goes into packet digests. The row structs have no padding, and are compared as bytes. */
#ifndef FT_TRACE_PART_H
#define FT_TRACE_PART_H

#include "trace/trace.h"

/* Bits of ft_part_flow.flags. */
enum {
    FT_FLOW_COUNTS_BYTES = 1 << 0,   /* its sequence numbers count bytes, not packets */
    FT_FLOW_READ_RESPONSES = 1 << 1, /* of RDMA, which are numbered apart from the queue pair's requests */
    FT_FLOW_OPENS = 1 << 2,          /* the part holds its SYN, or its packet number 0 */
    FT_FLOW_ONE_SIDED = 1 << 3,
    FT_FLOW_GUESSED = 1 << 4 /* its application was guessed from ports or addresses */
};

/* Describes a flow. Each text is the number of one of the part's words, or 0 for none. A flow whose `protocol` is 0 is
 * not described. */
typedef struct {
    uint64_t channel; /* both ports, the queue pair or the SPI; a keyed hash of the whole flow if it is anonymised */
    uint32_t protocol, src_address, dst_address, label, evidence, application;
    uint32_t flags;
    uint16_t mtu; /* used to cut its offloaded frames, if a handshake or the user gave it; else 0 */
    uint8_t ip_protocol;
    uint8_t number_bits; /* the width of its sequence numbers on the wire */
} ft_part_flow;

typedef enum {
    FT_DATA_GAP,    /* never seen, and credited to a data transfer with `bytes` */
    FT_CONTROL_GAP, /* likewise to a control transfer */
    FT_EARLY_DATA,  /* before the first number that the part saw, and counted at `time_ns` with `bytes` */
    FT_EARLY_CONTROL,
    FT_RANGE_KINDS
} ft_range_kind;

static inline bool ft_is_gap(uint32_t kind) { return kind <= FT_CONTROL_GAP; }

/* An exception to the transfers' own sequence ranges: numbers [first, end) that were missed, or that came early. */
typedef struct {
    uint64_t first, end, bytes;
    int64_t time_ns;
    uint32_t flow, kind;
} ft_part_range;

/* The digest of one packet. Packets are selected by their digests, so every tap selects the same ones. */
typedef struct {
    int64_t time_ns;
    uint32_t flow, hash;
} ft_part_digest;

/* A count of packets of some kind. `kind` is a word, and so are `src`, `dst` and `mac`, which name hosts or are 0. */
typedef struct {
    int64_t first_ns, last_ns;
    uint64_t count, bytes;
    uint32_t kind, src, dst, mac;
} ft_part_fact;

typedef struct {
    uint64_t word, value;
} ft_part_count;

typedef struct {
    ft_trace *trace;
    ft_trace *words;     /* only its names are used: word n is its host n - 1 */
    uint32_t flow_count; /* every flow's number is below it */
    ft_part_flow *flows; /* the first `described` of them */
    size_t described, flow_capacity;
    ft_part_range *ranges;
    size_t range_count, range_capacity;
    ft_part_digest *digests; /* any prefix of this list is also a fair sample */
    size_t digest_count, digest_capacity;
    ft_part_fact *facts;
    size_t fact_count, fact_capacity;
    ft_part_count *counts;
    size_t count_count, count_capacity;
    uint64_t key_id; /* of the key that anonymised it, or 0 */

    /* Not stored. */
    char *name;        /* for messages */
    int64_t offset_ns; /* added to its times to align its clock */
} ft_part;

/* NULL when out of memory. */
ft_part *ft_part_new(void);
void ft_part_free(ft_part *part);

/* Finds the word or adds it. The text NULL is word 0. */
ft_status ft_part_intern(ft_part *part, const char *text, uint32_t *word, ft_error *err);
const char *ft_part_word(const ft_part *part, uint64_t word);

/* Counts are stored by name, so that a later version can add more. A count of 0 is not stored. */
ft_status ft_part_add_count(ft_part *part, const char *name, uint64_t value, ft_error *err);
uint64_t ft_part_count_of(const ft_part *part, const char *name);

ft_status ft_part_add_fact(ft_part *part, ft_part_fact fact, ft_error *err);

/* NULL if the flow is not described. */
static inline const ft_part_flow *ft_part_describe(const ft_part *part, uint32_t flow) {
    return flow < part->described && part->flows[flow].protocol ? &part->flows[flow] : NULL;
}

/* A hash that is the same in every part that has this flow. */
uint64_t ft_part_flow_identity(const ft_part *part, const ft_part_flow *flow);

/* Gives each host the name that `rename` returns. That text must last until the next call. Hosts with the same new name
 * become one host, and the transfers between them are dropped. */
typedef const char *ft_renamer(void *context, const char *name);
ft_status ft_part_rename_hosts(ft_part *part, ft_renamer *rename, void *context, ft_error *err);

/* Makes the part canonical, as ft_trace_finish() does a trace, and drops whatever no transfer refers to. */
ft_status ft_part_finish(ft_part *part, ft_error *err);

/* Owns its parts. A zeroed struct is empty. */
typedef struct {
    ft_part **at;
    size_t count, capacity;
} ft_parts;

/* Appends an empty part. NULL when out of memory. */
ft_part *ft_parts_add(ft_parts *parts);
void ft_parts_clear(ft_parts *parts);

/* The origin of all the parts' traffic, as in ft_totals. */
uint32_t ft_parts_origin(const ft_parts *parts);

/* Fails if the parts' bytes add up to 2^63 or more, so that no later sum can overflow. */
ft_status ft_parts_check_bytes(const ft_parts *parts, ft_error *err);

/* part_trim.c. Both add each part's `offset_ns` to its times, and need finished parts. The first gives the earliest
 * start of a part, or `latest_ns` if that is earlier. The second keeps the transfers that start in [from_ns, to_ns),
 * and adds the number of the others to `*dropped`. */
int64_t ft_parts_first_ns(const ft_parts *parts, int64_t latest_ns);
ft_status ft_parts_trim(ft_parts *parts, int64_t from_ns, int64_t to_ns, uint64_t *dropped, ft_error *err);

/* Sorts by start. Two finished parts tie only if they are equal. */
void ft_parts_sort(ft_parts *parts);

/* Finishes and sorts the parts, and drops those that equal another. */
ft_status ft_parts_finish(ft_parts *parts, ft_error *err);

/* Whether one of `parts` has the same transfers as `part`, and at least as much detail. All must be finished. */
bool ft_parts_cover(const ft_parts *parts, const ft_part *part);

/* Sorts a trace and numbers its flows as ft_trace_finish() does. `becomes` has a place for each of the `flow_count` old
 * numbers, and gets the new one, or FT_NONE for a flow with no transfer. */
ft_status ft_trace_finish_flows(ft_trace *trace, uint32_t *becomes, uint32_t *flow_count, ft_error *err);

#endif
