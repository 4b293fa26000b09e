/* A BPF expression, compiled by libpcap for each link type as it is met. */
#ifndef FT_INPUT_PCAP_FILTER_H
#define FT_INPUT_PCAP_FILTER_H

#include "base/error.h"
#include "input/pcap/record.h"

typedef struct ft_filter ft_filter;

/* `text` must outlive the filter. */
ft_status ft_filter_new(const char *text, ft_filter **filter, ft_error *err);
void ft_filter_free(ft_filter *filter);

/* Keeps the records that match, in their order. */
ft_status ft_filter_apply(ft_filter *filter, ft_record *batch, size_t *count, ft_error *err);

#endif
