/* Findings and alerts that the user has accepted. */
#ifndef FT_AUDIT_SILENCE_H
#define FT_AUDIT_SILENCE_H

#include <fabtap/audit.h>

bool ft_is_silenced(const ft_audit_options *options, const char *key);

#endif
