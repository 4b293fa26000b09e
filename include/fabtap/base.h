/* What every stage shares: errors, output sinks, and quantities with units.
 *
 * The library never prints, never exits and keeps no mutable global state. Each `_free` accepts NULL.
 *
 * Structs grow only at their end. One that the caller fills starts with `size`, to be set to its sizeof, and zero in
 * any other field means the default. One that the library fills is handed out by pointer, one element at a time. */
#ifndef FABTAP_BASE_H
#define FABTAP_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __GNUC__
#define FT_API __attribute__((visibility("default")))
#else
#define FT_API
#endif

#ifdef __cplusplus
#define FT_BEGIN_DECLS extern "C" {
#define FT_END_DECLS }
#else
#define FT_BEGIN_DECLS
#define FT_END_DECLS
#endif

FT_BEGIN_DECLS

typedef enum {
    FT_OK,
    FT_ERR_ARGUMENT, /* the caller asked for something impossible */
    FT_ERR_IO,       /* the system refused a read or a write */
    FT_ERR_FORMAT,   /* the input is not what it should be */
    FT_ERR_MEMORY,
    FT_ERR_LIMIT, /* the input is past a documented limit */
    FT_ERR_EXISTS /* an output would replace a file that must be kept */
} ft_status;

/* The caller's, and may be NULL wherever it is taken. The message is one sentence: what failed, where and why. It can
 * quote the input, so pass it through ft_write_text() on its way to a terminal. */
typedef struct {
    ft_status code;
    char message[512];
} ft_error;

/* Where output goes. `write` takes all the bytes and returns 0, or returns an errno value. */
typedef struct {
    int (*write)(void *context, const void *bytes, size_t count);
    void *context;
} ft_sink;

/* "MAJOR.MINOR.PATCH" */
FT_API const char *ft_version(void);

/* The limit on memory that applies: `given_bytes`, or for 0 the default. The default is 8 GiB, or nine tenths of what
 * the machine, the control group and the resource limits leave, if that is less. */
FT_API uint64_t ft_memory_limit(uint64_t given_bytes);

/* Writes text of unknown origin so that a terminal shows it and does not obey it. */
FT_API ft_status ft_write_text(const ft_sink *sink, const char *text, ft_error *err);

typedef enum {
    FT_UNIT_NUMBER,  /* 1.5, 7e9, or with k, M, B or G, T */
    FT_UNIT_SECONDS, /* ns, us, ms, s, min, h, d; a bare number is seconds */
    FT_UNIT_BYTES,   /* B, kB, MB, GB, TB, KiB, MiB, GiB, TiB; a bare number is bytes */
    FT_UNIT_BITRATE, /* bit, kbit, Mbit, Gbit, Tbit, each with an optional /s; the result is in bit/s */
    FT_UNIT_SHARE    /* 0.1 or 10% */
} ft_unit;

/* Reads a finite quantity of zero or more, such as "200Mbit", whatever the locale. */
FT_API ft_status ft_parse_quantity(const char *text, ft_unit unit, double *value, ft_error *err);

FT_END_DECLS
#endif
