/* The jobs of a page, each with all its pictures. */
#include "output/page/page.h"

#include "output/analysis.h"
#include "output/job_summary.h"
#include "output/ports.h"

enum { MAX_JOBS = 16, ROOM_FOR_HOSTS = 1024, ROOM_FOR_PHASES = 1200, MAX_STRAGGLERS = 6, ROOM_FOR_STEP_RANGES = 1000 };
enum { MAX_DRAWN_WHOLE = 16 }; /* hosts; a larger job shows only the heaviest group of each role */

/* A straggler's steps as [first, last] ranges. Ranges are joined across ever wider gaps until at most `room` remain. */
static json_t *step_ranges_json(const ft_straggler *s, size_t room) {
    json_t *ranges = NULL;
    for (size_t hole = 1; hole == 1 || json_array_size(ranges) > room; hole *= 2) {
        json_decref(ranges);
        ranges = json_array();
        for (size_t first = 0, last; first < s->step_count; first = last + 1) {
            for (last = first; last + 1 < s->step_count && s->steps[last + 1] - s->steps[last] <= hole;) last++;
            ranges = ft_json_append(ranges, json_pack("[II]", (json_int_t)s->steps[first], (json_int_t)s->steps[last]));
        }
    }
    return ranges;
}

static json_t *phrase_json(ft_phrase p) {
    return p.value ? json_pack("[ooo]", ft_json_text(p.before), ft_json_text(p.value), ft_json_text(p.after))
                   : json_null();
}

static json_t *statement_json(const ft_statement *s) {
    json_t *notes = json_array();
    if (s->support.evidence) notes = ft_json_append(notes, ft_json_text(s->support.evidence));
    FT_EACH (note, s->notes) notes = ft_json_append(notes, ft_json_text(*note));
    return json_pack("{so so sb ss? so}", "line", phrase_json(s->line), "brief", phrase_json(s->brief), "unknown",
                     s->unknown, "confidence", s->support.evidence ? ft_confidence_word(s->support.confidence) : NULL,
                     "notes", notes);
}

static json_t *topics_json(const ft_job_summary *summary, ft_topic_layout layout) {
    json_t *list = json_array();
    for (const ft_summary_topic *topic = summary->topics; topic < summary->topics + FT_TOPIC_COUNT; topic++) {
        if (topic->layout != layout || !topic->statements.count) continue;
        json_t *statements = json_array();
        FT_EACH (s, topic->statements) statements = ft_json_append(statements, statement_json(s));
        list = ft_json_append(list, json_pack("{ss so}", "label", topic->label, "statements", statements));
    }
    return list;
}

static json_t *summary_json(const ft_job *job, ft_arena *arena) {
    const ft_job_summary summary = ft_summarize_job(job, false, arena);
    return json_pack("{so so so}", "title", ft_json_text(summary.title), "cards", topics_json(&summary, FT_LAYOUT_CARD),
                     "remarks", topics_json(&summary, FT_LAYOUT_REMARK));
}

/* The job as `analyze --json` gives it, with its summary, and with long lists cut short. */
static json_t *add_findings(const ft_page *page, json_t *jobs, const ft_selection *selection, size_t id) {
    json_t *job = ft_page_append(page, jobs, ft_job_json(selection->job, id, page->options.explain));
    json_object_del(job, "groups");
    ft_page_set(page, job, "summary", summary_json(selection->job, page->arena));
    ft_page_trim(page, job, "hosts", ft_selection_room(selection, ROOM_FOR_HOSTS), "host_count");
    ft_page_trim(page, job, "phases", ft_selection_room(selection, ROOM_FOR_PHASES), "phase_count");
    ft_page_trim(page, job, "stragglers", MAX_STRAGGLERS, "straggler_count");
    size_t index;
    json_t *straggler;
    json_array_foreach(json_object_get(job, "stragglers"), index, straggler) {
        ft_page_trim(page, straggler, "steps", 0, "step_count");
        ft_page_set(page, straggler, "step_ranges",
                    step_ranges_json(ft_job_straggler(selection->job, index),
                                     ft_selection_room(selection, ROOM_FOR_STEP_RANGES)));
    }
    return job;
}

static void add_traffic(const ft_page *page, json_t *object, const ft_selection *selection,
                        const ft_host_order *order) {
    ft_page_set(page, object, "rate", ft_page_traffic(selection, FT_WITHIN, page->arena));
    ft_page_set(page, object, "spectrum", ft_page_spectrum(selection, page->arena));
    ft_page_set(page, object, "matrix", ft_page_matrix(selection, order, page->arena));
}

static void add_job(const ft_page *page, json_t *jobs, const ft_selection *selection, size_t id) {
    ft_arena *arena = page->arena;
    json_t *job = add_findings(page, jobs, selection, id);
    const ft_host_order order = ft_order_hosts(selection, arena);
    add_traffic(page, job, selection, &order);
    ft_page_set(page, job, "outside_rate", ft_page_traffic(selection, FT_WITH_OTHERS, arena));
    ft_page_set(page, job, "steps", ft_page_steps(selection, arena));
    ft_page_set(page, job, "collectives", ft_page_collectives(selection, arena));
    ft_page_set(page, job, "typical", ft_page_typical_step(selection, &order, arena));
    json_t *groups = ft_page_set(page, job, "groups", json_array());
    const ft_roles roles = ft_roles_of(selection->job, arena);
    const bool small = selection->job->host_count <= MAX_DRAWN_WHOLE;
    ft_page_set(page, job, "all_groups", json_boolean(small));
    FT_EACH (role, roles)
        for (size_t rank = 0; rank < (small ? role->groups.count : 1); rank++)
            ft_page_append(page, groups, ft_page_group(selection, role, rank, arena));
}

ft_status ft_page_add_jobs(const ft_page *page, const ft_analysis *analysis, const ft_trace *trace, ft_error *err) {
    const size_t count = ft_analysis_job_count(analysis), asked = page->options.job;
    if (!ft_trace_is_finished(trace)) return ft_fail(err, FT_ERR_ARGUMENT, "a page needs a finished trace");
    if (asked > count) return ft_fail(err, FT_ERR_ARGUMENT, "there is no job %zu: the input holds %zu", asked, count);
    ft_page_add_origin(page, ft_page_set(page, page->data, "capture", ft_capture_json(trace)));
    ft_page_set(page, page->data, "job_count", ft_json_count(count));
    json_t *jobs = ft_page_set(page, page->data, "jobs", json_array());
    const size_t first = asked ? asked - 1 : 0, end = asked ? asked : ft_min(count, MAX_JOBS);
    for (size_t i = first; i < end; i++) {
        const struct ft_arena_piece *mark = page->arena->last;
        ft_selection selection = ft_selection_of_run(trace, ft_analysis_job(analysis, i), page->arena);
        selection.count_on_page = end - first;
        add_job(page, jobs, &selection, i + 1);
        ft_arena_release(page->arena, mark);
    }
    const char *unresolved = ft_unresolved_sentence(analysis, FT_NEW(page->arena, ft_port_sentence, 1));
    if (count == 0)
        ft_page_set(page, page->data, "why_no_job", ft_json_text(unresolved ? unresolved : ft_why_no_job(trace)));
    if (count == 0 && ft_trace_count(trace) > 0) {
        const ft_selection selection = ft_selection_of(trace, NULL, page->arena);
        const ft_host_order order = ft_order_hosts(&selection, page->arena);
        add_traffic(page, ft_page_set(page, page->data, "traffic", json_object()), &selection, &order);
    }
    return FT_OK;
}
