/* How each link is protected, with links of one kind taken together. */
#ifndef FT_AUDIT_CHANNELS_H
#define FT_AUDIT_CHANNELS_H

#include "audit/context.h"

/* Fills the audit's `channels`, by job and then by traffic. */
void ft_list_channels(ft_audit_context *ctx);

/* Adds one finding for a job's unencrypted channels of this traffic. Returns NULL if there are none. Channels of
 * unknown protection make the check unknown. `*seen` is set if the job has any such traffic. */
ft_finding *ft_report_cleartext(ft_audit_context *ctx, const ft_audit_job *job, const char *traffic,
                                ft_severity severity, bool *seen);

/* The display name of a channel's `carrier` or `protection`. */
const char *ft_channel_words(const char *key);

#endif
