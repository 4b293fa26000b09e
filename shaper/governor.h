/* Lowers the rate of a shaper whose host cannot sustain it.
 *
 * Cells are sent at real-time priority, so too many of them leave no time to read the peers' cells or to run the job.
 * The governor watches only what the cells cost, which is the same for data and dummies. It never raises the rate
 * again, because a rate that went up and down would follow the load. */
#ifndef SHAPER_GOVERNOR_H
#define SHAPER_GOVERNOR_H

typedef struct {
    double rate_share; /* of the timetable's cells that are sent; 1 at first */
    unsigned overloaded_windows;
} governor;

/* What one window of time showed. */
typedef struct {
    double work_share;      /* of one processor, for the sender without its busy-waiting */
    double sender_share;    /* of all the shaper's processors, for the sender with it */
    double wireguard_share; /* of all wireguard-go's processors */
    double dropped_share;   /* of the cells, which wireguard-go did not read in time */
} cell_cost;

void governor_judge(governor *g, cell_cost cost);

#endif
