/* Sets up the capture and the analysis of a watch, and runs each on its own thread. */
#include <fabtap/watch.h>

#include "services/watch/analyzer.h"
#include "services/watch/feed.h"
#include "services/watch/saved_state.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The memory for a transfer in the window, its share of the chunks in flight, and its share of the analysis. */
enum { BYTES_EACH_TRANSFER = 512 };

struct ft_watch {
    ft_feed feed;
    ft_mailbox box;
    ft_analyzer analyzer;
    ft_analysis_options analysis;
    ft_audit_options audit;
    bool *met; /* for each expected host */
    ft_sink nowhere;
    ft_remarks notes;
    ft_error failure; /* of the analysis thread */
    bool has_run;
};

static int discard(void *context, const void *bytes, size_t count) {
    (void)context, (void)bytes, (void)count;
    return 0;
}

static ft_status check_options(ft_watch_options *o, ft_error *err) {
    if (o->interval_s == 0) o->interval_s = 1;
    if (o->window_s == 0) o->window_s = 3600;
    if (o->stall_after_s == 0) o->stall_after_s = 60;
    if (o->memory_bytes == 0) o->memory_bytes = 256 << 20;
    if (!(o->interval_s >= 0.1 && o->interval_s <= 3600))
        return ft_fail(err, FT_ERR_ARGUMENT, "the interval must be between 100ms and 1h");
    if (!(o->window_s >= 10 && o->window_s >= 4 * o->interval_s && o->window_s <= 7 * 86400))
        return ft_fail(err, FT_ERR_ARGUMENT, "the window must be between 10s and 7d, and at least four intervals");
    if (!(o->shortest_step_s >= 0 && 4 * o->shortest_step_s <= o->window_s))
        return ft_fail(err, FT_ERR_ARGUMENT, "the window must hold at least four of the shortest steps");
    if (!(o->stall_after_s >= 1 && o->stall_after_s <= 86400))
        return ft_fail(err, FT_ERR_ARGUMENT, "the time after which a job counts as stalled must be between 1s and 1d");
    if (o->memory_bytes < 1 << 20) return ft_fail(err, FT_ERR_ARGUMENT, "a watch needs at least 1MiB of memory");
    if (o->mtu && (o->mtu < 256 || o->mtu > UINT16_MAX))
        return ft_fail(err, FT_ERR_ARGUMENT, "an MTU of %u is not between 256 and 65535", o->mtu);
    if ((unsigned)o->form > FT_WATCH_VIEW) return ft_fail(err, FT_ERR_ARGUMENT, "there is no form %u", o->form);
    return FT_OK;
}

/* Validates the analysis options by analysing an empty trace. Analysis uses one thread, to leave the others to the
 * capture. */
static ft_status check_analysis(ft_watch *w, ft_error *err) {
    ft_watch_state *s = &w->analyzer.state;
    FT_TRY(ft_load_options(s->options.analysis, &w->analysis, sizeof w->analysis, err));
    w->analysis.size = sizeof w->analysis;
    if (w->analysis.threads == 0) w->analysis.threads = 1;
    s->options.analysis = &w->analysis;
    ft_analysis *analysis;
    FT_TRY(ft_trace_finish(s->window, err));
    FT_TRY(ft_analyze(s->window, &w->analysis, &analysis, err));
    ft_analysis_free(analysis);
    return FT_OK;
}

/* The facts of a .ftap carry their own host names, which a hosts file or a key given here would not change. */
static ft_status open_backlog(ft_watch *w, ft_error *err) {
    ft_watch_state *s = &w->analyzer.state;
    const ft_input *whole = w->feed.loaded;
    const ft_facts *facts = whole ? ft_input_facts(whole) : NULL;
    if (facts && facts->names && facts->names->given_count) {
        if (s->options.hosts_path || s->options.key_path) {
            ft_remark(&w->notes,
                      "the hosts of a .ftap are being renamed, so the checks that need packets are left out");
            return FT_OK;
        }
        s->facts->names = facts->names;
    }
    return ft_backlog_open(&w->feed.backlog, facts) ? FT_OK : ft_out_of_memory(err);
}

/* It is not known which tenant of an address will appear first, so an expected tenant gets its full name at once. */
static ft_status declare_tenants(ft_watch *w, ft_error *err) {
    for (size_t i = 0; i < w->audit.expected_count; i++) {
        const char *name = w->audit.expected[i], *kept;
        if (strchr(name, '%') && ft_is_address(name)) FT_TRY(ft_hosts_name(&w->feed.hosts, name, name, &kept, err));
    }
    return FT_OK;
}

/* The watch silences alerts itself, since not all of them are findings. A misspelt kind would silence nothing. */
static ft_status take_silences(ft_watch *w, ft_error *err) {
    ft_watch_state *s = &w->analyzer.state;
    s->silences = (ft_audit_options){.silenced = w->audit.silenced, .silenced_count = w->audit.silenced_count};
    w->audit.size = sizeof w->audit;
    w->audit.silenced_count = 0;
    s->options.audit = &w->audit;
    for (size_t i = 0; i < s->silences.silenced_count; i++) {
        const char *key = s->silences.silenced[i];
        const size_t length = strcspn(key, ":");
        if (strcspn(key, "*?[") >= length && !ft_alert_kind(key, length))
            return ft_fail(err, FT_ERR_ARGUMENT, "cannot silence '%.200s': there is no such kind of alert", key);
    }
    return FT_OK;
}

static ft_status set_up(ft_watch *w, ft_live *live, const ft_watch_options *given, ft_error *err) {
    ft_watch_state *s = &w->analyzer.state;
    ft_watch_options *o = &s->options;
    FT_TRY(ft_load_options(given, o, sizeof *o, err));
    FT_TRY(check_options(o, err));
    w->box = (ft_mailbox)FT_MAILBOX;
    w->nowhere.write = discard;
    s->out.sink = o->sink ? o->sink : &w->nowhere;
    s->source = live->options;
    if (s->options.key_path && s->source.path) s->source.path = "(withheld)";
    s->max_transfers = o->memory_bytes / BYTES_EACH_TRANSFER;
    s->window_ns = ft_ns_of(o->window_s);
    s->window = ft_trace_new();
    s->facts = ft_facts_new(&w->feed.hosts); /* it reads only the given names, which never change */
    if (!s->window || !s->facts) return ft_out_of_memory(err);
    FT_TRY(check_analysis(w, err));
    FT_TRY(ft_load_options(o->audit, &w->audit, sizeof w->audit, err));
    FT_TRY(take_silences(w, err));
    if (!(w->met = calloc(w->audit.expected_count + 1, sizeof *w->met))) return ft_out_of_memory(err);
    w->feed = (ft_feed){
        .live = live, .box = &w->box, .interval_ns = ft_ns_of(o->interval_s), .max_transfers = s->max_transfers / 2};
    FT_TRY(ft_feed_open(&w->feed, o->hosts_path, o->mtu, &w->notes, err));
    s->status = live->status;
    FT_TRY(declare_tenants(w, err));
    if (o->key_path) FT_TRY(ft_key_read(o->key_path, &w->feed.hosts.key, err));
    FT_TRY(open_backlog(w, err));
    s->key_id = w->feed.hosts.key.id;
    s->reads_packets = !w->feed.loaded;
    if (o->state_path) FT_TRY(ft_load_state(s, &w->analyzer.damage, err));
    if (w->analyzer.damage.code != FT_OK)
        ft_remark(&w->notes, "%.200s: %.280s", o->state_path, w->analyzer.damage.message);
    if (!o->listen) return FT_OK;
    FT_TRY(ft_server_new(o->listen, &w->analyzer.server, err));
    ft_remark(&w->notes, "metrics are at http://%s/metrics", ft_server_address(w->analyzer.server));
    return FT_OK;
}

ft_status ft_watch_new(ft_live *live, const ft_watch_options *options, ft_watch **watch, ft_error *err) {
    if (!(*watch = calloc(1, sizeof **watch))) return ft_out_of_memory(err);
    const ft_status status = set_up(*watch, live, options, err);
    if (status == FT_OK) return FT_OK;
    ft_watch_free(*watch);
    *watch = NULL;
    return status;
}

void ft_watch_free(ft_watch *w) {
    if (!w) return;
    ft_feed_clear(&w->feed);
    ft_trace_chunk_clear(&w->box.held);
    ft_analyzer_clear(&w->analyzer);
    free(w->met);
    free(w);
}

const char *ft_watch_note(const ft_watch *w, size_t index) { return ft_remark_at(&w->notes, index); }

static void *analyse_chunks(void *watch) {
    ft_watch *w = watch;
    ft_status status = FT_OK;
    for (ft_trace_chunk chunk; status == FT_OK && ft_mailbox_take(&w->box, &chunk); ft_trace_chunk_clear(&chunk)) {
        for (size_t i = 0; i < w->audit.expected_count; i++)
            w->met[i] |= ft_trace_find_host(chunk.trace, w->audit.expected[i]) != FT_NONE;
        status = ft_analyzer_take(&w->analyzer, &chunk, &w->failure);
    }
    if (status == FT_OK) return NULL;
    ft_mailbox_close(&w->box);
    ft_live_stop(w->feed.live);
    return NULL;
}

static void note_absent_hosts(ft_watch *w) {
    const ft_hosts *hosts = &w->feed.hosts;
    const ft_input *whole = w->feed.loaded;
    if (w->analyzer.state.options.hosts_path && hosts->given_count && !hosts->renamed &&
        !(whole && ft_hosts_named_in(hosts, ft_input_trace(whole))))
        ft_note_unused_hosts_file(&w->notes, w->analyzer.state.options.hosts_path, NULL);
    for (size_t i = 0; i < w->audit.expected_count; i++)
        if (!w->met[i]) ft_remark(&w->notes, "the expected host '%.300s' never appeared", w->audit.expected[i]);
}

/* The metrics of a whole file, read at full speed, are a report on it. Any others describe the present. */
static bool has_read_a_whole_file(const ft_live *live) {
    struct stat file;
    const char *path = live->options.path;
    return path && live->options.speed == 0 && !live->stop && strcmp(path, "-") != 0 && stat(path, &file) == 0 &&
           (S_ISREG(file.st_mode) || S_ISDIR(file.st_mode));
}

ft_status ft_watch_run(ft_watch *w, ft_error *err) {
    if (w->has_run) return ft_fail(err, FT_ERR_ARGUMENT, "a watch runs only once");
    w->has_run = true;
    FT_TRY(ft_analyzer_begin(&w->analyzer, err));
    pthread_t analyzer;
    const int cause = pthread_create(&analyzer, NULL, analyse_chunks, w);
    if (cause) return ft_fail(err, FT_ERR_MEMORY, "cannot start a thread: %s", strerror(cause));
    const ft_status status = ft_feed_run(&w->feed, err);
    ft_mailbox_close(&w->box);
    pthread_join(analyzer, NULL);
    ft_error failure;
    if (ft_analyzer_end(&w->analyzer, status == FT_OK && has_read_a_whole_file(w->feed.live), &failure) != FT_OK)
        ft_remark(&w->notes, "the metrics may still list jobs: %.400s", failure.message);
    if (status == FT_OK && w->failure.code == FT_OK) note_absent_hosts(w);
    return w->failure.code == FT_OK ? status : ft_fail(err, w->failure.code, "%s", w->failure.message);
}
