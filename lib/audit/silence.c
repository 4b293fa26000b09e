#include "audit/silence.h"

#include <fnmatch.h>
#include <string.h>

/* A key is first compared as plain text, because a host's name may hold a wildcard. */
bool ft_is_silenced(const ft_audit_options *options, const char *key) {
    const size_t id_length = strcspn(key, ":");
    for (size_t i = 0; i < options->silenced_count; i++) {
        const char *given = options->silenced[i];
        if (strcmp(given, key) == 0 || (strlen(given) == id_length && strncmp(given, key, id_length) == 0) ||
            fnmatch(given, key, FNM_NOESCAPE) == 0)
            return true;
    }
    return false;
}
