/* Finds the host whose ports stay silent in a step after the others' have begun. */
#include "analysis/ports/job.h"

#include "analysis/timeline/lateness.h"

/* A host has begun once this share of its bytes in the step have passed. */
static const double BEGUN = 0.005;

/* The hosts finish a step within this share of it. */
static const double TAIL = 0.15;

/* Two hosts that begin together can seem this many polls apart. */
static const double BLUR_POLLS = 1;

typedef struct {
    const ft_port_job *job;
    const uint32_t *place; /* of each rank's host */
    ft_bin_range bins;
    double *bytes; /* by host and bin */
} window;

static void fill_window(const window *w, bool with_received) {
    const size_t width = ft_bin_count(w->bins);
    memset(w->bytes, 0, w->job->hosts.count * width * sizeof *w->bytes);
    for (size_t k = 0; k < w->job->ranks.count; k++) {
        const ft_signal *s = w->job->ranks.at[k];
        const ft_bin_range shared = ft_shared_bins(s->bins, w->bins);
        const float *tx = ft_signal_way(s, FT_PORT_TX), *rx = ft_signal_way(s, FT_PORT_RX);
        for (size_t i = shared.first; i < shared.end; i++)
            w->bytes[w->place[k] * width + i - w->bins.first] +=
                tx[i - s->bins.first] + (with_received ? rx[i - s->bins.first] : 0);
    }
}

/* The longest run of bins in which one host is silent. A late host's covers the others' wait for it. */
static ft_bin_range longest_silence(const double *bytes, size_t width) {
    double all = 0, passed = 0;
    for (size_t i = 0; i < width; i++) all += bytes[i];
    ft_bin_range longest = {0, 0};
    for (size_t first = 0, end = 0; end < width; end++) {
        for (passed += bytes[end]; passed > BEGUN * all && first <= end; first++) passed -= bytes[first];
        if (end + 1 - first > ft_bin_count(longest)) longest = (ft_bin_range){first, end + 1};
    }
    return longest;
}

static double begins_at(const double *bytes, size_t width, size_t from) {
    double all = 0, passed = 0;
    for (size_t i = 0; i < width; i++) all += bytes[i];
    while (from < width && (passed += bytes[from]) <= BEGUN * all) from++;
    return all > 0 ? (double)from : 0;
}

static ft_lateness lateness_in(const window *w, double *begins) {
    const size_t width = ft_bin_count(w->bins), hosts = w->job->hosts.count;
    ft_bin_range longest = {0, 0};
    for (size_t h = 0; h < hosts; h++) {
        const ft_bin_range own = longest_silence(w->bytes + h * width, width);
        if (ft_bin_count(own) > ft_bin_count(longest)) longest = own;
    }
    const double tail = fmax(1, TAIL * w->job->cadence.period_s / w->job->grid->width_s);
    const size_t quiet = longest.first + ft_min(ft_bin_count(longest), (size_t)tail);
    for (size_t h = 0; h < hosts; h++) begins[h] = begins_at(w->bytes + h * width, width, quiet);
    const ft_latest last = ft_latest_of(begins, hosts);
    const double usual = ft_quantile(begins, hosts, 0.25), poll_s = w->job->grid->width_s;
    if (last.lead_s <= BLUR_POLLS) return (ft_lateness){FT_NONE, .spread_s = INFINITY};
    return (ft_lateness){w->job->hosts.at[last.place], (last.at_s - usual) * poll_s,
                         fmax(0, last.at_s - last.lead_s - usual - BLUR_POLLS) * poll_s, INFINITY};
}

/* Some backends send to a host that is not ready, and others wait. So a late host is the last to send, or the last to
 * have any traffic. Ranks that take turns begin at different times by design, and two cannot tell who waited. */
void ft_study_late_ports(ft_study *study, const ft_port_job *job) {
    ft_arena *scratch = study->scratch;
    if (job->hosts.count < 3 || study->steps_margin_bits < 0 || ft_ranks_take_turns(job, scratch)) return;
    uint32_t *place = FT_ROOM(scratch, uint32_t, job->ranks.count);
    for (size_t k = 0; k < job->ranks.count; k++) place[k] = ft_host_index(job->hosts, job->ranks.at[k]->port->host);
    double *begins = FT_ROOM(scratch, double, job->hosts.count);
    ft_lateness *late = FT_ROOM(scratch, ft_lateness, study->spans.count);
    const size_t lead = (size_t)(job->cadence.period_s / job->grid->width_s * 0.9);
    for (size_t i = 0; i < study->spans.count; i++) {
        const void *mark = scratch->last;
        window w = {job, place, ft_bins_of_step(job->grid, &study->spans.at[i]), NULL};
        w.bins.first -= ft_min(w.bins.first, lead); /* the steps may have been cut at the wait for the late host */
        w.bytes = FT_ROOM(scratch, double, job->hosts.count *ft_bin_count(w.bins));
        fill_window(&w, true);
        late[i] = lateness_in(&w, begins);
        if (late[i].host == FT_NONE) {
            fill_window(&w, false);
            late[i] = lateness_in(&w, begins);
        }
        ft_arena_release(scratch, mark);
    }
    ft_name_stragglers(study, late);
}
