/* Analyses a live source as it goes, in bounded memory. docs/watch.md describes the events and the metrics. */
#ifndef FABTAP_WATCH_H
#define FABTAP_WATCH_H

#include <fabtap/audit.h>
#include <fabtap/live.h>

FT_BEGIN_DECLS

typedef enum {
    FT_WATCH_TEXT, /* a line for each event but steps */
    FT_WATCH_JSON, /* a JSON object on a line, for each event */
    FT_WATCH_VIEW  /* a screen that is drawn again and again, for a terminal */
} ft_watch_form;

/* What the pointers lead to must outlive the watch. */
typedef struct {
    size_t size;
    const ft_sink *sink; /* written from the thread that analyses; NULL for no output */
    const ft_analysis_options *analysis;
    const ft_audit_options *audit;
    const char *hosts_path;   /* a file that names addresses */
    const char *metrics_path; /* Prometheus metrics replace this file at every interval */
    const char *listen;       /* and are served at "PORT" on loopback, or at "ADDRESS:PORT"; port 0 takes a free one */

    /* The size of the view, asked before each drawing. What is left at 0 has no limit. */
    void (*measure)(void *context, uint32_t *rows, uint32_t *columns);
    void *measure_context;

    double interval_s;      /* between two analyses, if they keep up; 1 by default */
    double window_s;        /* the traffic that is searched for jobs; an hour by default */
    double shortest_step_s; /* what repeats faster is taken for layers or micro-batches, and is not reported */
    uint64_t memory_bytes;  /* for the window and its analysis; 256 MiB by default */
    ft_watch_form form;
    uint32_t mtu;   /* as in ft_input_options */
    uint32_t ascii; /* 1 for a terminal without Unicode */
    uint32_t reserved;
    const char *key_path;   /* as in ft_input_options */
    uint64_t overwrite;     /* 1 replaces `metrics_path` even if it holds anything but fabtap's metrics */
    const char *state_path; /* jobs and standing alerts are kept in this file, and read from it at the start */
    double stall_after_s;   /* the least silence of a job or of the tap that raises an alert; a minute by default */
} ft_watch_options;

typedef struct ft_watch ft_watch;

/* Reads the hosts file and the state, and takes the port, but writes nothing and starts no thread: privileges can be
 * dropped after it. `live` must outlive the watch. */
FT_API ft_status ft_watch_new(ft_live *live, const ft_watch_options *options, ft_watch **watch, ft_error *err);
FT_API void ft_watch_free(ft_watch *watch);

/* Sentences on how it was set up, such as the address of the metrics; NULL after the last. They can quote the input.
 * A run may add more, such as an expected host that never appeared, so do not call this during one. */
FT_API const char *ft_watch_note(const ft_watch *watch, size_t index);

/* Reads packets on the calling thread until the source ends or the sink fails, and then reports what is left. Call it
 * once. */
FT_API ft_status ft_watch_run(ft_watch *watch, ft_error *err);

FT_END_DECLS
#endif
