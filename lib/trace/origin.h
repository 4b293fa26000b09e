/* Where traffic came from, and the marks by which a file says so. Only reports and the rule for outputs read it. */
#ifndef FT_TRACE_ORIGIN_H
#define FT_TRACE_ORIGIN_H

#include <fabtap/trace.h>

enum {
    FT_ORIGIN_MARKS = FT_ORIGIN_GENERATED | FT_ORIGIN_SIMULATED,
    FT_ORIGIN_BITS = FT_ORIGIN_MARKS | FT_ORIGIN_RECORDED
};

/* What an input adds to the origin of all. One without a mark is taken to be a recording. */
static inline uint32_t ft_origin_or_recorded(uint32_t origin) { return origin ? origin : FT_ORIGIN_RECORDED; }
/* As ft_totals has it. */
static inline uint32_t ft_origin_if_marked(uint32_t origin) { return origin & FT_ORIGIN_MARKS ? origin : 0; }

/* "recorded", "generated" and "simulated", joined by "+"; and back. Any other text is a recording's. */
const char *ft_origin_name(uint32_t origin);
uint32_t ft_origin_named(const char *name);

/* A sentence for a report, or NULL for a recording. */
const char *ft_origin_sentence(uint32_t origin);

/* A table names the origin of each row in this column. */
#define FT_ORIGIN_COLUMN "origin"
#define FT_GENERATED_TABLE_HEADER "start_s,end_s,src,dst,bytes," FT_ORIGIN_COLUMN "\n"

/* A pcap has its mark in its snap length, which is only an upper bound. The header's unused words stay 0, since that
 * is how a second header is known in files that were joined with `cat`. */
uint32_t ft_origin_snap_bytes(uint32_t origin, uint32_t unmarked_bytes);
uint32_t ft_origin_of_snap_bytes(uint32_t snap_bytes);

/* Tools that convert or merge captures write a header of their own, so Ethernet addresses bear the mark too, in their
 * first two bytes. */
uint16_t ft_origin_mac_prefix(uint32_t origin);
uint32_t ft_origin_of_mac_prefix(uint16_t prefix);

#endif
