/* What remains of a capture once its tensors have been read: a few sums for each collective, and what was lost. */
#ifndef FT_AUDIT_GRADIENTS_RECORDING_H
#define FT_AUDIT_GRADIENTS_RECORDING_H

#include "audit/gradients/moments.h"
#include "input/decode/packet.h"

#include <fabtap/gradients.h>

/* Why something could not be read. Of two flaws, the later in this list is reported. */
typedef enum {
    FT_FLAW_NONE,
    FT_FLAW_UNKNOWN_LAYOUT,
    FT_FLAW_SHARED_HOST,
    FT_FLAW_INCOMPLETE, /* some of a collective's messages were not seen */
    FT_FLAW_NOT_FLOATS,
    FT_FLAW_UNKNOWN_TYPE,
    FT_FLAW_OTHER_TYPE, /* than the one given */
    FT_FLAW_MISSING_BYTES,
    FT_FLAW_ENCRYPTED,
    FT_FLAW_CUT,
    FT_FLAW_COUNT
} ft_flaw;

static inline ft_flaw ft_worse_flaw(ft_flaw a, ft_flaw b) { return a > b ? a : b; }

typedef struct {
    uint64_t passed_on, altered;
} ft_transit_count;

enum { FT_PROFILE_POINTS = 256 };

/* One all-reduce, or one push from each worker. */
typedef struct {
    uint64_t tag; /* rises by the same amount in each step */
    uint64_t bytes;
    int64_t start_ns, end_ns;
    double position; /* the mean of its messages' positions on their streams */
    uint64_t gaps;   /* on its streams so far */
    ft_flaw flaw;
    const uint32_t *streams;   /* those of its group */
    ft_dtype type;             /* with FT_FLAW_OTHER_TYPE, the type that the bits show, if they show one */
    ft_transit_count *transit; /* for each worker; NULL on a star */

    /* The rest is set only without a flaw. */
    ft_moments moments;
    bool ends_in_other_data; /* what was gathered is not the sum that was scattered */
    /* The typical magnitude at some coordinates, in quarters of a power of two. It tells buckets of one size apart. */
    int16_t profile[FT_PROFILE_POINTS];
} ft_reduced_bucket;

/* Workers that reduce over one set of streams. They are in the order of their hosts' numbers. */
typedef struct {
    ft_gradient_layout layout;
    size_t workers;
    uint32_t *hosts, *streams; /* each worker's stream is the one on which it sends */
    uint32_t *receivers;       /* the hosts at the other ends */
    bool saw_start;            /* the capture holds the opening of its connections */
    FT_LIST(ft_reduced_bucket *) buckets;
} ft_worker_group;

static inline bool ft_has_stream(const ft_worker_group *group, uint32_t stream) {
    for (size_t w = 0; w < group->workers; w++)
        if (group->streams[w] == stream) return true;
    return false;
}

static inline bool ft_has_worker(const ft_worker_group *group, uint32_t host) {
    for (size_t w = 0; w < group->workers; w++)
        if (group->hosts[w] == host) return true;
    return false;
}

/* A part of a collective that was never completed. */
typedef struct {
    uint32_t stream;
    uint64_t tag, bytes;
    ft_flaw flaw;
    bool is_from_ring; /* otherwise it may be other traffic */
} ft_loss;

/* All the messages on one stream, whether or not they could be read. */
typedef struct {
    uint32_t src, dst;
    bool is_rdma;
    uint64_t bytes, longest_message;
} ft_recorded_stream;

typedef struct {
    uint8_t address[16], family;
    ft_network tenant;
    uint64_t answers, shared_answers; /* a parameter server sends the same weights to every worker */
} ft_recorded_host;

typedef struct {
    FT_LIST(ft_recorded_host) hosts;
    FT_LIST(ft_recorded_stream) streams;
    FT_LIST(ft_worker_group) groups;
    FT_LIST(ft_loss) losses;
    uint64_t payload_bytes;
    uint64_t unread_bytes[FT_FLAW_COUNT]; /* of traffic that gave no message */
} ft_recording;

#endif
