#include "input/flow/mirrors.h"

#include "base/clock.h"

#include <stdlib.h>

static const int64_t SECOND_NS = FT_NS_PER_S;

static void follow_sequence(ft_mirror *m, uint32_t sequence, ft_tally *tally) {
    enum { REACH = 1 << 20 }; /* further than this, the session was restarted */
    const int32_t ahead = (int32_t)(sequence - m->next_sequence);
    if (ahead < 0 && ahead > -REACH && sequence != 0) {
        tally->mirror_lost -= m->unarrived > 0;
        m->unarrived -= m->unarrived > 0;
        return;
    }
    if (ahead > 0 && ahead < REACH) {
        tally->mirror_lost += (uint32_t)ahead;
        m->unarrived = (uint32_t)ahead;
    }
    m->next_sequence = sequence + 1;
}

/* Gives a copy the switch's time. The ticks give the time since the last copy, modulo the period of their counter, and
 * the collector's clock supplies the whole periods. If the result is a second or more from the collector's time, the
 * collector's is used, and the switch's clock is counted from there. */
static void follow_clock(ft_mirror *m, ft_packet *p, ft_tally *tally) {
    const ft_mirror_tag *tag = &p->mirror;
    m->past_a_second |= tag->ticks >= SECOND_NS;
    const int64_t turn_ns = tag->has_seconds                         ? SECOND_NS << 16
                            : tag->tick_ns == 1 && !m->past_a_second ? SECOND_NS
                                                                     : (int64_t)tag->tick_ns << 32;
    const int64_t elapsed_ns =
        (tag->seconds - m->seconds) * SECOND_NS + ((int64_t)tag->ticks - m->ticks) * tag->tick_ns;
    int64_t lead_ns = (m->time_ns + elapsed_ns - p->time_ns) % turn_ns;
    if (llabs(lead_ns) > turn_ns / 2) lead_ns += lead_ns < 0 ? turn_ns : -turn_ns;
    if (llabs(lead_ns) < SECOND_NS && p->time_ns + lead_ns >= 0) {
        p->time_ns += lead_ns;
        tally->switch_timed++;
    }
    m->time_ns = p->time_ns;
    m->ticks = tag->ticks;
    m->seconds = tag->seconds;
}

bool ft_mirrors_follow(ft_mirrors *mirrors, ft_packet *p, ft_tally *tally) {
    const ft_mirror_tag *tag = &p->mirror;
    uint32_t index = ft_map_get(&mirrors->by_session, tag->session);
    if (index == FT_NONE) {
        if (mirrors->by_session.count == FT_MAX_MIRRORS) return true;
        index = ft_map_intern(&mirrors->by_session, tag->session, (uint32_t)mirrors->by_session.count);
        if (index == FT_NONE) return false;
        mirrors->at[index] = (ft_mirror){
            .time_ns = p->time_ns, .ticks = tag->ticks, .seconds = tag->seconds, .next_sequence = tag->sequence};
    }
    follow_sequence(&mirrors->at[index], tag->sequence, tally);
    if (tag->tick_ns && (tag->ticks || tag->seconds))
        follow_clock(&mirrors->at[index], p, tally); /* some leave the field at 0 */
    return true;
}
