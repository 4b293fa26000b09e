/* Gives a device's packets times that keep rising when the clock that stamps them is set back.
 *
 * A step of the host's clock is measured exactly against its steady clock. A step of an adapter's clock shows only in
 * the packets. */
#ifndef FT_INPUT_LIVE_CLOCK_H
#define FT_INPUT_LIVE_CLOCK_H

#include "input/live/source.h"

/* A zeroed struct, with `live` set, is ready for its first check. */
typedef struct {
    ft_live *live;
    int64_t shift_ns;   /* added to the stamps */
    int64_t origin_ns;  /* the records' time less the steady clock's; with an adapter's, a lower bound */
    int64_t last_ns;    /* of the latest record */
    int64_t boot_ns;    /* the host's time less its steady clock's */
    int64_t step_ns;    /* the latest change of `shift_ns` */
    int64_t stepped_ns; /* when the host's step was noticed; 0 once the ring holds no older stamp */
} ft_device_clock;

/* Notices a step of the host's clock. Call it before packets are read. */
void ft_device_clock_check(ft_device_clock *c);

int64_t ft_device_clock_time(ft_device_clock *c, int64_t stamp_ns);

/* Call it after packets were read. */
void ft_device_clock_follow(ft_device_clock *c);

static inline int64_t ft_device_clock_at(const ft_device_clock *c, int64_t steady_ns) {
    return c->origin_ns + steady_ns;
}

#endif
