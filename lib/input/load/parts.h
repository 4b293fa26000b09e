/* The parts of an input: those of its .ftap files, and one for the other inputs if they are to be merged, written or
 * anonymised. */
#ifndef FT_INPUT_LOAD_PARTS_H
#define FT_INPUT_LOAD_PARTS_H

#include "input/facts/facts.h"
#include "trace/anonymize/key.h"
#include "trace/merge/merge.h"

#include <fabtap/load.h>

/* The name of a count: the part lacks some of its input. */
#define FT_DAMAGED_COUNT "damaged"

/* A zeroed struct is empty. */
typedef struct {
    ft_parts parts; /* without their transfers once they are merged */
    ft_key key;
    ft_hosts fact_names; /* of the addresses in restored facts */
    ft_merged merged;    /* if `flows` is set, the trace was merged from the parts, and these are its flows */
    uint64_t captures;   /* the captures that the parts were reduced from; the input's counts include them */
    uint64_t wire_bytes; /* of the transfers, if the trace has compact rows for them */
} ft_reduced;

void ft_reduced_clear(ft_reduced *reduced);

/* part_counts.c. Saving puts the tally and the input's counts in a part. Restoring sets them from the merged parts. */
ft_status ft_save_counts(ft_input *input, ft_part *part, ft_error *err);
void ft_restore_counts(ft_input *input);

#endif
