/* The generator: labelled traffic for described jobs. docs/synth.md explains descriptions and what is modelled.
 *
 * The same description gives the same traffic. A mistake in one is FT_ERR_ARGUMENT, from the call that runs it. */
#ifndef FABTAP_SYNTH_H
#define FABTAP_SYNTH_H

#include <fabtap/trace.h>

FT_BEGIN_DECLS

typedef struct ft_synth ft_synth;

/* A description with every key at its default. NULL when out of memory. */
FT_API ft_synth *ft_synth_new(void);
FT_API void ft_synth_free(ft_synth *synth);

/* These three change the description, and a later call overrides an earlier one. JSON may be UTF-8, or UTF-16 with
 * a byte-order mark. */
FT_API ft_status ft_synth_load(ft_synth *synth, const void *json, size_t count, ft_error *err);
FT_API ft_status ft_synth_preset(ft_synth *synth, const char *name, ft_error *err);
/* Sets one key, for every job. Setting "steps" drops a "plan", and the reverse. */
FT_API ft_status ft_synth_set(ft_synth *synth, const char *key, const char *value, ft_error *err);

typedef enum { FT_SYNTH_FTAP, FT_SYNTH_TABLE, FT_SYNTH_PCAP } ft_synth_format;

typedef struct {
    size_t size;
    uint64_t max_pcap_bytes; /* a larger pcap is FT_ERR_LIMIT before any of it is written; 0 is 1 GiB */
    /* Called now and then with the bytes written, and an estimate of all of them or 0. */
    void (*progress)(void *context, uint64_t done_bytes, uint64_t total_bytes);
    void *progress_context;
} ft_synth_options;

/* Runs the description and writes its traffic front to back, holding about one step in memory. `options` may be NULL.
 */
FT_API ft_status ft_synth_write(ft_synth *synth, ft_synth_format format, const ft_synth_options *options,
                                const ft_sink *sink, ft_error *err);
/* Runs the description and gives its traffic as a finished trace, which the caller frees. */
FT_API ft_status ft_synth_trace(ft_synth *synth, ft_trace **trace, ft_error *err);

/* About the latest run that succeeded: its truth as JSON, and a few lines of text. `capture` may be NULL. */
FT_API ft_status ft_synth_write_truth(const ft_synth *synth, const char *capture, const ft_sink *sink, ft_error *err);
FT_API ft_status ft_synth_write_summary(const ft_synth *synth, const ft_sink *sink, ft_error *err);

/* Lists the presets, models and keys. */
FT_API ft_status ft_synth_write_catalogue(bool as_json, const ft_sink *sink, ft_error *err);

FT_END_DECLS
#endif
