/* Describes a job that was found in ports. The sum of its ports stands in for its links, so the steps, the phases and
 * the changes of pace come from the same stages as for any job. */
#include "analysis/ports/job.h"

#include "base/units.h"

static const char NO_PEERS[] = "the counters of ports name no peers, and so show neither the scheme nor its degrees";

static size_t count_names(const char *const *names) {
    size_t count = 0;
    while (names[count]) count++;
    return count;
}

static void sum_up_links(ft_study *study, const ft_port_job *job) {
    const ft_set_traffic t = ft_traffic_of(job->ranks, study->scratch);
    FT_PUSH(study->arena, study->found.links, ft_link_of_bins(job->grid, t.bins, t.exchanged, study->arena));
    ft_link *out = ft_link_of_bins(job->grid, t.bins, t.written, study->arena);
    out->dst = (uint32_t)count_names(study->names); /* no host: its name is NULL */
    FT_PUSH(study->arena, study->found.exits, out);
}

static void describe_unresolved(ft_study *study, const ft_port_job *job) {
    const ft_port_grid *grid = job->grid;
    FT_PUSH(study->arena, study->spans, ft_heaviest_stretch(study->found.links, study->scratch));
    study->explanation.traffic.sample = study->spans;
    ft_study_phases(study);
    ft_study_timing(study);
    ft_job *j = &study->job;
    j->cadence_support.evidence = ft_arena_print(
        study->arena, "the counters were %s too slowly to show steps (every %s), or their traffic does not repeat",
        grid->is_stale ? "refreshed" : "polled", ft_show_seconds(grid->width_s).text);
    j->period_s = j->step_bytes = ft_unknown(j->cadence_support.evidence);
    j->workload_support.evidence = "these ports keep time or carry equal bytes, and each receives about what it sends; "
                                   "that may be one job, several, or other traffic";
    ft_model *m = &study->model;
    m->support.evidence = "without steps, the bytes of one are unknown";
    m->parameters = m->gradient_bytes = m->reduced_parameters = ft_unknown(m->support.evidence);
}

static bool is_unread(const ft_port_job *job, const ft_phase *phase) {
    const ft_intervals gaps = job->ranks.at[0]->unread;
    double unread_s = 0;
    FT_EACH (gap, gaps) unread_s += ft_overlap(gap->low, gap->high, phase->start_s, phase->end_s);
    return unread_s > (phase->end_s - phase->start_s) / 2;
}

/* Counters do not show tiny messages among other traffic, so an evaluation that sends only those looks idle. */
static void qualify_phases(ft_study *study, const ft_port_job *job) {
    FT_EACH (phase, study->phases) {
        if (phase->phase == FT_PHASE_TRAIN) continue;
        phase->support.confidence = fmin(phase->support.confidence, phase->phase == FT_PHASE_IDLE ? 0.5 : 0.7);
        if (phase->phase == FT_PHASE_IDLE)
            phase->support.evidence = "the hosts sent next to nothing; they may have been evaluating";
        if (phase->phase == FT_PHASE_CHECKPOINT)
            phase->support.evidence = "the hosts sent bulk data that none of them received, while training stood still";
        if (is_unread(job, phase))
            *phase = (ft_phase){FT_PHASE_UNKNOWN, phase->start_s, phase->end_s, phase->bytes,
                                .support = {0, "the counters were not read"}};
    }
}

static const char *workload_evidence(const ft_study *study, const ft_port_job *job) {
    static const char *const PORTS[FT_PORT_KINDS] = {"ports of these hosts", "switch ports", "NVLinks of these GPUs",
                                                     "PCIe links of these GPUs"};
    return ft_arena_print(study->arena, "the %s exchange the same bytes at a steady pace; other software could too%s",
                          PORTS[job->ranks.at[0]->port->kind],
                          job->switches > 1 ? ". An uplink that carries one rank's bytes looks like a rank, so name "
                                              "the hosts' ports with --hosts"
                                            : "");
}

/* One host or one direction cannot show an exchange. And a solver exchanges bytes at a steady pace too. The recordings
 * behind the measured rates are nearly all of training, so those overstate how well ports tell the two apart. */
static ft_support claim_training(ft_study *study, const ft_port_job *job) {
    static const double PART_OF_A_VIEW_BITS = 1, NEVER_SURE = 0.79;
    const bool whole = job->hosts.count > 1 && job->switches <= 1 && ft_has_both_ways(job->ranks.at[0]);
    const double bits = fmin(study->steps_margin_bits, whole ? INFINITY : PART_OF_A_VIEW_BITS);
    ft_support support = ft_claim_with(study, FT_CLAIM_JOB, bits, workload_evidence(study, job));
    support.confidence = fmin(support.confidence, NEVER_SURE);
    return support;
}

static void describe_training(ft_study *study, const ft_port_job *job) {
    ft_cadence *cadence = &study->explanation.cadence;
    *cadence =
        (ft_cadence){{FT_COPY(study->arena, job->cadence.steps.at, job->cadence.steps.count), job->cadence.steps.count},
                     job->cadence.period_s,
                     job->cadence.score,
                     job->cadence.coverage,
                     job->cadence.tolerance,
                     .by_time = job->cadence.by_time};
    study->spans =
        (ft_step_spans){FT_COPY(study->arena, cadence->steps.at, cadence->steps.count), cadence->steps.count};
    study->spans.at[0].start_s = fmax(0, study->spans.at[0].start_s);
    study->explanation.traffic.sample = ft_sample_steps(cadence->steps, cadence->period_s, study->arena);
    study->explanation.cycle_margin_bits = job->cadence.rival ? job->cadence.rival->bits : INFINITY;
    study->job.workload = FT_WORKLOAD_TRAINING;
    study->steps_margin_bits = ft_steps_margin(study);
    ft_study_phases(study);
    qualify_phases(study, job);
    ft_study_timing(study);

    ft_job *j = &study->job;
    j->unexplained_bytes = 0;
    j->workload_support = claim_training(study, job);
    ft_study_port_size(study, job);
    ft_study_late_ports(study, job);
}

void ft_study_port_job(ft_study *study, const ft_port_job *job) {
    study->port_count = job->ranks.count;
    study->found.hosts = (ft_host_list){FT_COPY(study->arena, job->hosts.at, job->hosts.count), job->hosts.count};
    sum_up_links(study, job);
    study->parallelism = (ft_parallelism){.reason = NO_PEERS, .support.evidence = NO_PEERS};
    study->model = (ft_model){.activation_bytes = ft_unknown("counters do not show single messages"),
                              .dtype = study->setting.options->dtype};
    if (job->cadence.steps.count)
        describe_training(study, job);
    else
        describe_unresolved(study, job);
    ft_publish_job(study);
}
