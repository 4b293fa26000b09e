/* What a picture is of: one job's part of a trace, or all of it. Bytes are those on the wire, and times are seconds
 * after the start of the capture. */
#ifndef FT_OUTPUT_SCENE_H
#define FT_OUTPUT_SCENE_H

#include "analysis/steps/spectrum.h"
#include "base/stats.h"

#include <fabtap/analysis.h>

typedef struct {
    const ft_trace *trace;
    const ft_job *job;     /* NULL for all the traffic */
    const bool *is_member; /* by host */
    double from_s, to_s;
    double longest_s; /* of a transfer */
    size_t sharers;   /* scenes on the page, which share its room equally */
} ft_scene;

/* scene.c. `job` may be that of another trace, as hosts go by name; the scene then spans all of this one. */
ft_scene ft_scene_of(const ft_trace *trace, const ft_job *job, ft_arena *arena);
/* The same, narrowed to the time in which the job ran. */
ft_scene ft_scene_of_run(const ft_trace *trace, const ft_job *job, ft_arena *arena);

/* A scene's part of the room that a page has for some kind of item. */
static inline size_t ft_scene_room(const ft_scene *scene, size_t items) { return ft_max(1, items / scene->sharers); }

/* The transfers that may overlap a span. */
typedef FT_LIST(const ft_transfer) ft_scene_transfers;
ft_scene_transfers ft_scene_between(const ft_scene *scene, double from_s, double to_s);
ft_link_transfer ft_scene_pulse(const ft_scene *scene, const ft_transfer *t);

/* Which transfers count: those with both ends in the job, with one end, or with the sender. */
typedef enum { FT_WITHIN, FT_WITH_OTHERS, FT_SENT } ft_reach;
ft_series ft_scene_bytes(const ft_scene *scene, ft_reach reach, double from_s, double to_s, size_t bins,
                         ft_arena *arena);

/* Bins that pulses are spread over. What lies outside them is dropped. */
typedef struct {
    ft_series series;
    double *slope; /* where whole-bin rates start and stop */
} ft_bins;
ft_bins ft_bins_new(double from_s, double to_s, size_t count, ft_arena *arena);
void ft_bins_add(const ft_bins *bins, ft_link_transfer pulse);
ft_series ft_bins_finish(const ft_bins *bins);

/* seating.c. A job's groups by role, with the roles and their groups heaviest first. */
typedef struct {
    const char *role;
    double step_bytes;
    FT_LIST(uint32_t) groups;
} ft_role_groups;
typedef FT_LIST(ft_role_groups) ft_roles;
ft_roles ft_roles_of(const ft_job *job, ft_arena *arena);

/* Hosts in an order that keeps groups together. */
typedef struct {
    const char *role; /* NULL for hosts outside the job */
    size_t first, count;
} ft_block;

typedef struct {
    FT_LIST(uint32_t) hosts;
    uint32_t *seat; /* by host; FT_NONE for one that has none */
    size_t members; /* they come first, and then the job's chief peers */
    FT_LIST(ft_block) blocks;
} ft_seating;
ft_seating ft_seat_scene(const ft_scene *scene, ft_arena *arena);
ft_seating ft_seat_group(const ft_scene *scene, const ft_group *group, ft_arena *arena);

#endif
