#include "sim/defense/cap.h"

#include <math.h>

/* A run of length t takes floor(t / round) + 1 rounds. Where rounds differ by class, their edges can lie anywhere. */
double ft_cap_bits(const ft_wire_variants *wires, double shortest_s, double longest_s) {
    if (wires->reason || !(shortest_s >= 0 && shortest_s <= longest_s)) return NAN;
    const double edges = wires->classes > 1 && shortest_s > 0
                             ? ceil((longest_s - shortest_s) / wires->round_s)
                             : floor(longest_s / wires->round_s) - floor(shortest_s / wires->round_s);
    return log2(wires->classes * (edges + 1));
}
