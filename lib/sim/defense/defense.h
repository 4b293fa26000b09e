/* The interface of a defense. Each is one file in kinds/ and one line in kinds.def.
 *
 * The job's traffic passes through the defenses of a chain as packet trains, in order of time at each. A defense may
 * resize a train, delay it or add dummies, and then passes the result on. The job feels only the time at which each
 * train is delivered. */
#ifndef FT_SIM_DEFENSE_DEFENSE_H
#define FT_SIM_DEFENSE_DEFENSE_H

#include "base/random.h"
#include "base/remarks.h"
#include "sim/defense/cap.h"
#include "sim/defense/packets.h"
#include "sim/defense/plan.h"

enum { FT_MAX_PARAMETERS = 6, FT_MAX_CHAIN = 16 };

typedef struct {
    const char *name;
    const char *preset; /* NULL if it must be given */
    const char *help;
    ft_unit unit;
    double min, max;   /* `max` is 0 for a parameter that takes only words */
    const char *words; /* "a|b": what it takes besides a quantity, or NULL */
    bool whole;
} ft_parameter;

/* The rest of a parameter, after its name, preset and help. */
#define FT_A_RATE .unit = FT_UNIT_BITRATE, .min = 1e3, .max = 1e15
#define FT_A_TIME .unit = FT_UNIT_SECONDS, .min = 1e-6, .max = 86400
#define FT_A_SIZE .unit = FT_UNIT_BYTES, .min = 1, .max = 1e15
#define FT_A_COUNT(limit) .unit = FT_UNIT_NUMBER, .min = 1, .max = (limit), .whole = true
#define FT_A_FRAME .unit = FT_UNIT_BYTES, .min = FT_MIN_FRAME_BYTES, .max = 16384, .words = "mtu", .whole = true

typedef struct {
    double number; /* in the unit's base; 0 for a word */
    int word;      /* its place in `words`, or -1 */
} ft_argument;

typedef struct {
    ft_transfer transfer;
    uint32_t path;
    uint32_t piece; /* FT_NONE for a dummy */
} ft_packet_train;

/* Where in a chain a defense acts, whatever its place in the SPEC. */
typedef enum {
    FT_PLACE_APPLICATION, /* it changes what the job sends */
    FT_PLACE_PATH,
    FT_PLACE_WIRE /* it sends by a timetable of its own, so nothing comes after it */
} ft_place;

typedef struct ft_stage ft_stage;

/* FT_DEPLOY_ bits, or 0 where fabtap has no way to deploy the defense. */
typedef struct {
    uint32_t over_tcp, over_rdma;
    bool needs_replicas; /* its hook works with DDP, and not with a sharded model */
} ft_deploy_row;

/* Any of the functions may be NULL. */
typedef struct {
    const char *name, *family, *summary;
    ft_parameter parameters[FT_MAX_PARAMETERS];
    ft_place place;
    ft_deploy_row deploy;
    bool encrypts;
    bool pads; /* it adds bytes that must pass for data, which implies encryption */

    void (*prepare)(ft_stage *stage); /* may edit the plan */
    void (*start)(ft_stage *stage);   /* the plan is final */
    void (*pass)(ft_stage *stage, ft_packet_train train);
    void (*wake)(ft_stage *stage, uint32_t path, int64_t now_ns);
    void (*finish)(ft_stage *stage); /* all real bytes are delivered */

    /* The fixed timetable that the replay and fabtap-shaper both follow. `size_class` counts from 0. */
    struct ft_timetable (*timetable)(const ft_argument *arguments, uint16_t frame_bytes, int size_class);
} ft_defense_kind;

static inline size_t ft_parameter_count(const ft_defense_kind *kind) {
    size_t count = 0;
    while (count < FT_MAX_PARAMETERS && kind->parameters[count].name) count++;
    return count;
}

#define KIND(id) extern const ft_defense_kind ft_defense_##id;
#include "sim/defense/kinds.def"

/* NULL after the last. */
const ft_defense_kind *ft_defense_kind_at(size_t index);

typedef struct {
    const ft_defense_kind *kind;
    ft_argument arguments[FT_MAX_PARAMETERS];
} ft_defense_use;

/* The argument of the parameter with this name, or NULL. */
const ft_argument *ft_argument_named(const ft_defense_use *use, const char *name);

struct ft_defense {
    ft_defense_use uses[FT_MAX_CHAIN];
    size_t count;
    char *spec;
};

/* spec.c. A new chain of those defenses that `target`, an FT_DEPLOY_ bit, deploys over TCP. There must be some. */
ft_status ft_defense_part(const ft_defense *defense, uint32_t target, ft_defense **part, ft_error *err);

/* deployability.c. The rows of a chain together. The bits are 0 if it has an obstacle, and for "none". */
typedef struct {
    uint32_t over_tcp, over_rdma;
    bool needs_replicas;
    const ft_defense_kind *obstacle; /* the first that cannot be deployed at all, or NULL */
    const char *reason;              /* static; why not */
} ft_deployability;
ft_deployability ft_deployability_of(const ft_defense *defense);

/* One defense of a chain, during a replay. */
struct ft_stage {
    const ft_defense_kind *kind;
    const ft_argument *arguments; /* in the order of the kind's parameters */
    struct ft_replay *replay;
    ft_plan *plan;
    ft_defense_cost *cost;
    const struct ft_sites *sites;
    ft_wire_variants *wires;
    ft_remarks *notes;
    ft_random random;
    uint16_t mtu_bytes; /* of the trains that come in; `prepare` sets it to that of those that go out */
    void *state;        /* the kind's own, from the plan's arena */
};

/* The value of an FT_A_FRAME. */
static inline uint16_t ft_frame_argument(const ft_stage *stage, size_t index) {
    return (uint16_t)(stage->arguments[index].word < 0 ? stage->arguments[index].number : stage->mtu_bytes);
}

/* Hands a train to the next stage. It must not start before the present. */
void ft_pass_on(ft_stage *stage, ft_packet_train train);
/* The same for a new dummy in full packets. */
void ft_pass_dummy(ft_stage *stage, uint32_t path, int64_t start_ns, int64_t end_ns, double wire_bytes);
void ft_wake_at(ft_stage *stage, uint32_t path, int64_t time_ns);

/* A defense at FT_PLACE_WIRE reports when each train is delivered, and which packets an observer sees. It passes a
 * train on only if the train still has to queue at the receiver's port. */
void ft_deliver_train(ft_stage *stage, const ft_packet_train *train, int64_t start_ns, int64_t end_ns);
void ft_show_packets(ft_stage *stage, uint32_t path, int64_t start_ns, int64_t end_ns, uint32_t packets,
                     uint16_t frame_bytes);

/* Whether the job still has real bytes to send at this time, and the latest delivery of real bytes so far. */
bool ft_job_is_running(const ft_stage *stage, int64_t now_ns);
int64_t ft_job_end_ns(const ft_stage *stage);

/* Call it from `start` with the rate that the stage adds to a port whatever the job does. If that leaves no room on
 * a port of the estimated rate, the estimate is taken to be too low and does not limit the replay. */
void ft_claim_ports(ft_stage *stage, double bits_each_s);
/* Adds a note if the defense needs a higher rate than a port has. */
void ft_note_ports(ft_remarks *notes, const char *who, const ft_defense_cost *cost);

/* ft_fill() that ends the replay if it cannot. */
void ft_refill(ft_stage *stage, ft_transfer *transfer, double wire_bytes, uint16_t frame_bytes);

/* Ends the replay unless the defended trace has room for this many more transfers. */
bool ft_expect_transfers(ft_stage *stage, double count);
/* Ends the replay with an error, once the calling function has returned. */
FT_PRINTF(3) void ft_refuse(ft_stage *stage, ft_status code, const char *format, ...);

#endif
