#include "trace/anonymize/key.h"

#include "base/error.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <math.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_FILE = 4096, MIN_BYTES = 16, MIN_BITS = 80 };

/* With room for a conversion to UTF-8, and for an ending. */
typedef struct {
    char bytes[3 * LONGEST_FILE + 4];
    size_t count;
} phrase;

static ft_status read_file(const char *path, phrase *p, ft_error *err) {
    FILE *file = fopen(path, "rbe");
    if (file) setvbuf(file, NULL, _IONBF, 0);
    if (file) p->count = fread(p->bytes, 1, LONGEST_FILE + 1, file);
    const int failure = !file || ferror(file) ? errno : 0;
    if (file) fclose(file);
    if (failure) return ft_fail(err, FT_ERR_IO, "cannot read the key in %.300s: %s", path, strerror(failure));
    if (p->count > LONGEST_FILE) return ft_fail(err, FT_ERR_FORMAT, "%.300s is over 4 KiB, too long for a key", path);
    return FT_OK;
}

static bool starts_with(const phrase *p, const char *mark) {
    return p->count >= strlen(mark) && memcmp(p->bytes, mark, strlen(mark)) == 0;
}

/* Converts from UTF-16. Bytes that do not convert, like most random bytes, stay as they are. */
static void convert_to_utf8(phrase *p, phrase *spare) {
    if (starts_with(p, "\xFF\xFE") || starts_with(p, "\xFE\xFF")) {
        iconv_t utf16 = iconv_open("UTF-8", "UTF-16");
        if ((intptr_t)utf16 == -1) return;
        char *in = p->bytes, *out = spare->bytes;
        size_t left = p->count, room = sizeof spare->bytes;
        if (iconv(utf16, &in, &left, &out, &room) != (size_t)-1)
            memcpy(p->bytes, spare->bytes, p->count = (size_t)(out - spare->bytes));
        iconv_close(utf16);
    }
}

/* An editor may add a byte-order mark, change line endings, or add or trim blanks. */
static void normalize(phrase *p, phrase *spare) {
    convert_to_utf8(p, spare);
    size_t kept = 0;
    for (size_t i = starts_with(p, "\xEF\xBB\xBF") ? 3 : 0; i < p->count; i++)
        if (!p->bytes[i] || !strchr(" \t\r\n", p->bytes[i])) p->bytes[kept++] = p->bytes[i];
    p->count = kept;
}

static double alphabet_of(const phrase *p) {
    static const char *const ALPHABETS[] = {"0123456789", "0123456789abcdef", "0123456789ABCDEF",
                                            "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"};
    for (size_t i = 0; i < FT_COUNT(ALPHABETS); i++) {
        size_t known = 0;
        while (known < p->count && p->bytes[known] && strchr(ALPHABETS[i], p->bytes[known])) known++;
        if (known == p->count) return (double)strlen(ALPHABETS[i]);
    }
    return 64;
}

/* An upper bound on a phrase's strength. A character adds nothing if it continues a run such as 123 or aaa, or if it
 * ends three characters that appeared before. */
static double most_bits(const phrase *p) {
    const char *at = p->bytes;
    size_t surprises = 0;
    for (size_t i = 0; i < p->count; i++)
        surprises += i < 2 || (at[i] - at[i - 1] != at[i - 1] - at[i - 2] && !memmem(at, i, at + i - 2, 3));
    return (double)surprises * log2(alphabet_of(p));
}

/* Argon2id makes each guess at a passphrase slow. The salt is fixed, since every tap must derive the same secret. */
static ft_status derive(const char *path, const phrase *p, ft_key *key, ft_error *err) {
    enum { PASSES = 3, MEMORY_BYTES = 16 << 20 };
    static const unsigned char SALT[crypto_pwhash_argon2id_SALTBYTES + 1] = "fabtap-anonymize";
    if (p->count < MIN_BYTES || most_bits(p) < MIN_BITS)
        return ft_fail(err, FT_ERR_FORMAT, "the key in %.300s is %s; make one with 'head -c 32 /dev/urandom | base64'",
                       path, p->count ? "too short or too regular to resist guessing" : "empty");
    if (sodium_init() < 0) return ft_fail(err, FT_ERR_IO, "libsodium cannot start");
    if (crypto_pwhash(key->secret, sizeof key->secret, p->bytes, p->count, SALT, PASSES, MEMORY_BYTES,
                      crypto_pwhash_ALG_ARGON2ID13) != 0)
        return ft_out_of_memory(err);
    uint64_t hash[2];
    ft_key_hash(key, "id", "", 0, hash);
    key->id = hash[0] | 1;
    return FT_OK;
}

ft_status ft_key_read(const char *path, ft_key *key, ft_error *err) {
    phrase phrases[2] = {0};
    ft_status status = read_file(path, phrases, err);
    if (status == FT_OK) normalize(phrases, phrases + 1);
    if (status == FT_OK) status = derive(path, phrases, key, err);
    sodium_memzero(phrases, sizeof phrases);
    return status;
}

void ft_key_clear(ft_key *key) { sodium_memzero(key, sizeof *key); }

void ft_key_hash(const ft_key *key, const char *purpose, const void *bytes, size_t count, uint64_t out[2]) {
    uint8_t digest[16];
    crypto_generichash_blake2b_state state;
    crypto_generichash_blake2b_init(&state, key->secret, sizeof key->secret, sizeof digest);
    crypto_generichash_blake2b_update(&state, (const uint8_t *)purpose, strlen(purpose) + 1);
    crypto_generichash_blake2b_update(&state, bytes, count);
    crypto_generichash_blake2b_final(&state, digest, sizeof digest);
    out[0] = out[1] = 0;
    for (size_t i = 0; i < sizeof digest; i++) out[i / 8] = out[i / 8] << 8 | digest[i];
}

ft_pseudonym ft_pseudonym_of(const ft_key *key, const char *name) {
    uint64_t hash[2];
    ft_key_hash(key, "host", name, strlen(name), hash);
    ft_pseudonym pseudonym;
    snprintf(pseudonym.text, sizeof pseudonym.text, "h-%016" PRIx64, hash[0]);
    return pseudonym;
}

bool ft_is_pseudonym(const char *name) {
    return strncmp(name, "h-", 2) == 0 && strspn(name + 2, "0123456789abcdef") == 16 && !name[18];
}
