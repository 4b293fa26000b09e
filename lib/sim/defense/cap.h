/* A proven cap on what a timetable leaks.
 *
 * Given its tunnels, its start and its packet size, a timetable's wire is fixed by two things: its class, and the
 * number of rounds for which it runs. An observer that can see only N different things learns at most log2(N) bits, of
 * any secret and under any prior. */
#ifndef FT_SIM_DEFENSE_CAP_H
#define FT_SIM_DEFENSE_CAP_H

typedef struct {
    const char *reason; /* static; why the wires cannot be counted, or NULL */
    double classes;
    double round_s; /* the wire stops at a multiple of this; with several classes, the shortest of theirs */
} ft_wire_variants;

/* The cap among jobs whose defended run lasts from `shortest_s` to `longest_s`. NAN if there is a `reason`. */
double ft_cap_bits(const ft_wire_variants *wires, double shortest_s, double longest_s);

#endif
