/* Joins pieces into messages. */
#include "sim/defense/plan.h"

/* A piece of full packets is continued by its flow's next piece, unless the gap between them is longer than a busy
 * link explains. */
static bool continues(const ft_plan *plan, const ft_piece *before, const ft_piece *p, double link_bytes_each_s) {
    enum { FLOWS_IN_TURN = 4 };
    if (before->ends_message || before->path != p->path || before->step != p->step) return false;
    int64_t turn_ns = ft_ns_of(FLOWS_IN_TURN * (double)before->transfer.wire_bytes / link_bytes_each_s);
    return p->transfer.start_ns - before->transfer.end_ns <= plan->reaction_ns + turn_ns;
}

void ft_plan_messages(ft_plan *plan, double link_bytes_each_s) {
    ft_piece **latest = FT_NEW(plan->arena, ft_piece *, ft_trace_count(plan->trace)); /* by flow */
    FT_EACH (p, plan->pieces) {
        const ft_transfer *t = &p->transfer;
        if (!ft_is_data(t)) continue;
        ft_piece *before = latest[t->flow];
        latest[t->flow] = p;
        p->message_bytes = (double)(t->flags & FT_TRANSFER_PADDED ? t->wire_bytes : t->payload_bytes);
        if (!before) continue;
        before->ends_message = !continues(plan, before, p, link_bytes_each_s);
        if (before->ends_message) continue;
        p->previous = (uint32_t)(before - plan->pieces.at);
        p->message_bytes += before->message_bytes;
    }
    for (size_t flow = 0; flow < ft_trace_count(plan->trace); flow++)
        if (latest[flow]) latest[flow]->ends_message = true;
    for (size_t i = plan->pieces.count; i-- > 0;) {
        const ft_piece *p = &plan->pieces.at[i];
        if (p->previous != FT_NONE) plan->pieces.at[p->previous].message_bytes = p->message_bytes;
    }
}
