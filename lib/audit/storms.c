/* A sender that cannot drain its buffer renews its pause before each runs out, which takes 3.4 ms at most on 10 Gbit/s.
 * One that is merely busy sends a resume for about each pause. Switches' watchdogs give up after 100 ms or more. */
#include "audit/incidents.h"

static const double MAX_GAP_S = 0.02, MAX_RESUMES = 0.1;

static bool rarely_resumes(const ft_signs *signs) {
    return signs->count[FT_SIGN_RESUMES] <= MAX_RESUMES * signs->count[FT_SIGN_PAUSES];
}

ft_incidents ft_storms_of(ft_audit_context *ctx, const ft_pause_sender *sender) {
    ft_incidents storms = {0};
    ft_incident storm = {0};
    FT_EACH (row, sender->signs) {
        if (!rarely_resumes(row->signs)) continue;
        if (storm.packets == 0) storm = (ft_incident){row->start_s, .halts = true};
        storm.end_s = row->end_s;
        storm.packets += row->signs->count[FT_SIGN_PAUSES];
        if (row + 1 < sender->signs.at + sender->signs.count && row[1].start_s - row->end_s <= MAX_GAP_S &&
            rarely_resumes(row[1].signs))
            continue;
        const double length_s = storm.end_s - storm.start_s;
        if (length_s >= FT_MIN_STORM_S && storm.packets * MAX_GAP_S >= length_s) FT_PUSH(ctx->scratch, storms, storm);
        storm = (ft_incident){0};
    }
    return storms;
}
