/* What an input holds as parts: its .ftap files and, if they are to be merged, written or anonymised, all the rest. */
#ifndef FT_INPUT_LOAD_TRACES_H
#define FT_INPUT_LOAD_TRACES_H

#include "input/facts/facts.h"
#include "trace/anonymize/key.h"
#include "trace/merge/merge.h"

#include <fabtap/load.h>

/* A zeroed struct is empty. */
typedef struct {
    ft_parts parts; /* without their transfers once they are merged */
    ft_key key;
    ft_hosts fact_names; /* of the addresses in restored facts */
    ft_merged merged;    /* if it has `flows`, the trace came of the parts, and these are all its flows */
    uint64_t captures; /* that the parts were reduced from. The meter's tally and the input's counts then cover them. */
} ft_traces;

void ft_traces_clear(ft_traces *traces);

/* trace_counts.c. Saving puts the tally and the input's counts in a part. Restoring sets them to the merged parts'. */
ft_status ft_save_counts(ft_input *input, ft_part *part, ft_error *err);
ft_status ft_part_add_count(ft_part *part, const char *name, uint64_t value, ft_error *err);
uint64_t ft_part_count_of(const ft_part *part, const char *name);
void ft_restore_counts(ft_input *input);

/* trace_facts.c. Restoring replaces the input's facts with those of the merged parts. */
ft_status ft_save_facts(const ft_facts *facts, ft_part *part, ft_error *err);
ft_status ft_restore_facts(ft_input *input, ft_error *err);

#endif
