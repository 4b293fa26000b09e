/* Says why traffic could not be read, and what to do about it. */
#include "audit/gradients/result.h"

#include "base/stats.h"
#include "base/units.h"

static const char *const REASONS[FT_FLAW_COUNT] = {
    [FT_FLAW_UNKNOWN_LAYOUT] =
        "the layout is unknown; fabtap reads Gloo's ring, a synchronous parameter server over Gloo, and a ring "
        "all-reduce of three or more hosts over RDMA, so record a job that uses one, with every host's port mirrored",
    [FT_FLAW_SHARED_HOST] = "the ranks share a host, so their messages cannot be told apart; give each an address of "
                            "its own, and a name of its own in any hosts file",
    [FT_FLAW_INCOMPLETE] = "only a part of the messages was seen; mirror every worker's port for several whole steps, "
                           "with one rank to an address",
    [FT_FLAW_NOT_FLOATS] = "the tensors are not fp32, bf16 or fp16 numbers; record the job without compression or "
                           "encryption of its own",
    [FT_FLAW_UNKNOWN_TYPE] = "the bits do not settle the type of the elements; give it with --dtype",
    [FT_FLAW_MISSING_BYTES] =
        "the capture lacks some of the bytes; record again with a larger buffer (tcpdump -B) or a faster mirror port",
    [FT_FLAW_ENCRYPTED] = "the traffic is encrypted; record it in the clear, such as on each host's tunnel interface",
    [FT_FLAW_CUT] = "the capture holds headers but not whole packets; record again with tcpdump -s 0 or fabtap "
                    "capture --payload"};

const char *ft_explain_flaw(ft_gradients *g, ft_flaw flaw, ft_dtype shown) {
    if (flaw != FT_FLAW_OTHER_TYPE) return REASONS[flaw];
    return ft_arena_print(&g->arena, "the bits are those of %s, not of %s; correct --dtype or leave it out",
                          shown ? ft_dtype_name(shown) : "a 16-bit type", ft_dtype_name(g->options.dtype));
}

const char *ft_explain_step(ft_gradients *g, const ft_bucket_step *step) {
    for (size_t i = 0; i < step->bucket_count; i++)
        if (step->buckets[i]->flaw == step->flaw) return ft_explain_flaw(g, step->flaw, step->buckets[i]->type);
    return ft_explain_flaw(g, ft_worse_flaw(step->flaw, FT_FLAW_INCOMPLETE), FT_DTYPE_UNKNOWN);
}

static void add_once(ft_gradients *g, const char *sentence) {
    FT_EACH (earlier, g->unread)
        if (strcmp(*earlier, sentence) == 0) return;
    FT_PUSH(&g->arena, g->unread, sentence);
}

void ft_leave_group_unread(ft_gradients *g, const ft_worker_group *group, const char *reason) {
    const char *first = g->names[group->hosts[0]];
    for (size_t w = 1; w < group->workers; w++)
        if (strverscmp(g->names[group->hosts[w]], first) < 0) first = g->names[group->hosts[w]];
    const char *sentence = ft_arena_print(&g->arena, "The gradients of %s and %zu more host%s were not read: %s.",
                                          first, group->workers - 1, group->workers == 2 ? "" : "s", reason);
    add_once(g, sentence);
}

static bool pushes_to(const ft_recording *r, uint32_t host, uint32_t server) {
    FT_EACH (group, r->groups)
        if (group->layout == FT_LAYOUT_PARAMETER_SERVER && group->receivers[0] == server && ft_has_worker(group, host))
            return true;
    return false;
}

void ft_explain_silent_workers(ft_gradients *g, const ft_worker_group *group) {
    const uint32_t server = group->receivers[0];
    uint64_t to_a_worker = 0;
    FT_EACH (s, g->recording.streams)
        if (!s->is_rdma && s->src == server && ft_has_worker(group, s->dst))
            to_a_worker = ft_max(to_a_worker, s->bytes);
    FT_EACH (s, g->recording.streams) {
        if (s->is_rdma || s->src != server || 2 * s->bytes <= to_a_worker || pushes_to(&g->recording, s->dst, server))
            continue;
        add_once(g, ft_arena_print(&g->arena,
                                   "%s hears from the server %s as a worker does, but no push of its own could be "
                                   "read; if it is a worker, mirror its port in both directions.",
                                   g->names[s->dst], g->names[server]));
    }
}

void ft_explain_the_rest(ft_gradients *g, const bool *claimed) {
    const ft_recording *r = &g->recording;
    uint64_t bytes[FT_FLAW_COUNT];
    memcpy(bytes, r->unread_bytes, sizeof bytes);
    bool hides_ring[FT_FLAW_COUNT] = {0}; /* that is a job, however little of the capture it is */
    for (size_t i = 0; i < r->losses.count; i++) {
        if (claimed[i]) continue;
        bytes[r->losses.at[i].flaw] += r->losses.at[i].bytes;
        hides_ring[r->losses.at[i].flaw] |= r->losses.at[i].is_from_ring;
    }
    if (g->reports.count) /* beside a job that was read, other protocols are just other traffic */
        bytes[FT_FLAW_UNKNOWN_LAYOUT] = bytes[FT_FLAW_SHARED_HOST] = 0;
    for (ft_flaw flaw = FT_FLAW_COUNT - 1; flaw > FT_FLAW_NONE; flaw--) {
        if (bytes[flaw] == 0 || (bytes[flaw] < r->payload_bytes / 10 && !hides_ring[flaw])) continue;
        FT_PUSH(&g->arena, g->unread,
                ft_arena_print(&g->arena, "%s of payload could not be read: %s.",
                               ft_show_bytes((double)bytes[flaw]).text, REASONS[flaw]));
    }
    if (g->reports.count || g->unread.count) return;
    FT_PUSH(&g->arena, g->unread,
            r->payload_bytes ? ft_arena_print(&g->arena, "No gradients were found: either no step was captured, or %s.",
                                              REASONS[FT_FLAW_UNKNOWN_LAYOUT])
                             : "The input has no packets with payload, as a table or a .ftap never has; record the job "
                               "with tcpdump -s 0 or fabtap capture --payload.");
}
