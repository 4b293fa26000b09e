/* Keyed pseudonyms, by libsodium. docs/ftap.md specifies the construction, which must never change. */
#ifndef FT_TRACE_ANONYMIZE_KEY_H
#define FT_TRACE_ANONYMIZE_KEY_H

#include "trace/part.h"

enum { FT_KEY_BYTES = 32 };

/* A zeroed struct is no key. */
typedef struct {
    uint8_t secret[FT_KEY_BYTES];
    uint64_t id; /* public, and not 0 */
} ft_key;

/* Refuses a key that is empty or easy to guess. No message quotes it. */
ft_status ft_key_read(const char *path, ft_key *key, ft_error *err);
void ft_key_clear(ft_key *key);

/* Keyed BLAKE2b. `purpose` keeps its uses apart. */
void ft_key_hash(const ft_key *key, const char *purpose, const void *bytes, size_t count, uint64_t out[2]);

typedef struct {
    char text[24];
} ft_pseudonym;

ft_pseudonym ft_pseudonym_of(const ft_key *key, const char *name);
bool ft_is_pseudonym(const char *name);

/* part.c. Anonymises a part, unless this key already has. Finish the part afterwards: until then it holds the old
 * words, and is in the order of the old names. */
ft_status ft_anonymize(ft_part *part, const ft_key *key, ft_error *err);

/* Anonymises every part, unless the key is zeroed. Then fails unless all parts are under the same key, or under none.
 */
ft_status ft_anonymize_parts(ft_parts *parts, const ft_key *key, ft_error *err);

#endif
