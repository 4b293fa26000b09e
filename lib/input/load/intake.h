/* Takes in the transfers of tables and .ftap files as they are read, so that a large input is never held whole.
 *
 * - Transfers outside the span to keep are summed into a few rows for each flow. Those rows still give the first time
 *   and the ends of each flow, which aligning clocks needs. They are trimmed away later, like any other.
 * - When the rows fill their share of the memory, all that were read are coarsened to one grain, and later transfers
 *   are joined to that grain on the way in.
 * - For an analysis, the transfers of one large part go into compact rows. The part itself gets only their sums, which
 *   is enough for renaming, trimming and counting. */
#ifndef FT_INPUT_LOAD_INTAKE_H
#define FT_INPUT_LOAD_INTAKE_H

#include "trace/joiner.h"
#include "trace/part.h"

/* An input with fewer transfers is simply stored, if the memory allows. */
enum { FT_MANY_TRANSFERS = 1 << 18 };

typedef struct {
    int64_t from_ns, to_ns;
} ft_time_window;

typedef struct {
    ft_trace *trace; /* with hosts of its own, under their given names */
    struct ft_flow_link {
        uint32_t src, dst, link; /* the link is counted from 1 */
    } * flows;
    size_t flow_capacity;
    ft_joiner joiner;
} ft_compact_intake;

/* A zeroed struct is ready. */
typedef struct {
    uint64_t taken;      /* transfers inside the window */
    uint64_t expected;   /* all the transfers of the input, if its index tells */
    int64_t earliest_ns; /* of all so far; valid once one was taken */
    int64_t grain_ns;    /* 0 until the rows were coarsened */

    /* The span with a margin for the clocks. It is set once the input proves large, or by an earlier reading. */
    ft_time_window window;
    bool has_window, is_guessed;
    uint64_t shed;         /* transfers outside the window that have no row of their own */
    int64_t correction_ns; /* the most that aligning the clocks moved any time */
    bool missed_span;      /* the window did not fit the span, so this reading is discarded */

    ft_trace *target;   /* the trace that is being filled, or NULL */
    size_t max_rows;    /* for it, or for the compact rows */
    double other_bytes; /* the cost of the parts before it */
    size_t counted_parts;
    ft_trace outside; /* only its rows are used */
    ft_joiner inside, before, after;
    ft_compact_intake compact;
} ft_intake;

#endif
