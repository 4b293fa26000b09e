/* Reads captures, tables and .ftap files into one trace. docs/inputs.md and tables.md describe them. */
#ifndef FABTAP_LOAD_H
#define FABTAP_LOAD_H

#include <fabtap/trace.h>

FT_BEGIN_DECLS

typedef struct {
    size_t size;
    const char *filter;     /* keep the records that match this BPF expression */
    const char *from, *to;  /* keep this span: times after the first record ("90s"), or dates (ISO 8601) */
    const char *hosts_path; /* a file that names addresses; those of one name become one host */

    /* Called now and then, on the calling thread, with the file bytes read so far. `total_bytes` is 0 when unknown. */
    void (*progress)(void *context, uint64_t done_bytes, uint64_t total_bytes);
    void *progress_context;

    uint32_t mtu;     /* the size of the IP packets that offloaded frames become; inferred by default */
    bool cumulative;  /* counter tables hold running totals; by default their readings tell */
    bool label_flows; /* name each flow's application, which only ft_flows_write() shows */
    bool keep_clocks; /* do not align the clocks of several taps, or allow for one that was set back */
    bool keep_facts;  /* gather what an audit needs to know of packets: see ft_input_facts() */

    /* A file with a secret key. Hosts get pseudonyms, and flows lose their addresses and ports. */
    const char *key_path;

    /* Past about this, neighbouring transfers of a flow are joined: see ft_totals.grain_ns. 8 GiB by default. */
    uint64_t max_memory_bytes;
    uint32_t threads; /* by default one for each processor; the result does not depend on it */

    /* Keep no more of captures than analysis reads, in less time and memory. The trace may then list no transfers and
     * count as unfinished: it serves only ft_analyze(), ft_analysis_write() and ft_input_write_summary(). */
    bool outline_only;
    bool increments; /* counter tables hold what moved in each interval; the opposite of `cumulative` */
    uint8_t reserved[2];

    /* What UDP ports carry, where that is not the usual: "14790=vxlan,7932=hp-erm". docs/inputs.md lists the names. */
    const char *udp_ports;
    bool one_tenant; /* an address is one host in every VLAN and VXLAN */
    uint8_t reserved_too[7];

    /* Reads a table's columns, and Prometheus's labels and metrics, under known names: "src=from,tx_bytes=out". */
    const char *columns;
    double sample_interval_s; /* between the samples of `dcgmi dmon`, which prints no times */
} ft_input_options;

/* A trace, and what was learnt about the inputs while reading them. */
typedef struct ft_input ft_input;

/* Each path is a file, a directory, or "-" for standard input. An input that is cut short or damaged does not fail the
 * call: the result covers what could be read, and ft_input_damage() says so. */
FT_API ft_status ft_load(const char *const *paths, size_t path_count, const ft_input_options *options, ft_input **input,
                         ft_error *err);
FT_API void ft_input_free(ft_input *input);

/* Owned by the input, and finished unless `outline_only` was given. */
FT_API const ft_trace *ft_input_trace(const ft_input *input);

/* What packet headers say beyond timing and volume, for ft_audit_run(). */
typedef struct ft_facts ft_facts;

/* Owned by the input. NULL without the option `keep_facts`. */
FT_API const ft_facts *ft_input_facts(const ft_input *input);

/* Sentences, numbered from 0, and NULL after the last. They can quote the input: see ft_write_text().
 * Damage means that the trace lacks part of an input. A note tells of a choice made in reading. */
FT_API const char *ft_input_damage(const ft_input *input, size_t index);
FT_API const char *ft_input_note(const ft_input *input, size_t index);

FT_END_DECLS
#endif
