/* How each link is protected, with links of one kind taken together. */
#ifndef FT_AUDIT_CHANNELS_H
#define FT_AUDIT_CHANNELS_H

#include "audit/inquiry.h"

/* Fills the audit's `channels`, by job and then by traffic. */
void ft_list_channels(ft_inquiry *q);

/* One finding for a job's channels of this traffic that are not encrypted, with its evidence; or NULL. Channels of
 * unknown protection make the check unknown. `*seen` is whether there was any such traffic. */
ft_finding *ft_find_cleartext(ft_inquiry *q, const ft_audit_job *job, const char *traffic, ft_severity severity,
                              bool *seen);

/* The words for people that go with a channel's `carrier` or `protection`. */
const char *ft_channel_words(const char *key);

#endif
