/* Whether traffic was recorded, generated or simulated, and how a file is marked to say so. Only reports and the rule
 * for replacing outputs read the origin. */
#ifndef FT_TRACE_ORIGIN_H
#define FT_TRACE_ORIGIN_H

#include <fabtap/trace.h>

enum {
    FT_ORIGIN_MARKS = FT_ORIGIN_GENERATED | FT_ORIGIN_SIMULATED,
    FT_ORIGIN_BITS = FT_ORIGIN_MARKS | FT_ORIGIN_RECORDED
};

/* An input without a mark counts as a recording. */
static inline uint32_t ft_origin_or_recorded(uint32_t origin) { return origin ? origin : FT_ORIGIN_RECORDED; }
/* The form that ft_totals uses, in which a plain recording is 0. */
static inline uint32_t ft_origin_if_marked(uint32_t origin) { return origin & FT_ORIGIN_MARKS ? origin : 0; }

/* A name is "recorded", "generated" or "simulated", or several of them joined by "+". Any other text means a
 * recording. */
const char *ft_origin_name(uint32_t origin);
uint32_t ft_origin_named(const char *name);

/* A sentence for a report, or NULL for a recording. */
const char *ft_origin_sentence(uint32_t origin);

/* A table names the origin of each row in this column. */
#define FT_ORIGIN_COLUMN "origin"
#define FT_GENERATED_TABLE_HEADER "start_s,end_s,src,dst,bytes," FT_ORIGIN_COLUMN "\n"

/* A pcap is marked in its snap length, which is only an upper bound. The header's unused words must stay 0, since the
 * reader relies on them to find the second header in files that were joined with `cat`. */
uint32_t ft_origin_snap_bytes(uint32_t origin, uint32_t unmarked_bytes);
uint32_t ft_origin_of_snap_bytes(uint32_t snap_bytes);

/* Tools that convert or merge captures write their own header, so the first two bytes of Ethernet addresses carry the
 * mark too. */
uint16_t ft_origin_mac_prefix(uint32_t origin);
uint32_t ft_origin_of_mac_prefix(uint16_t prefix);

#endif
