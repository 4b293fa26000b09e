/* Nearly all of an analysis's memory is the transfers of its links. Its collectives are looked up on only a few. */
#include "analysis/study.h"

#include "base/pages.h"

#include <sys/mman.h>

static uint64_t key_of(const ft_link *link) { return ft_pair_key(link->src, link->dst); }

/* The links and their transfers both lie in order of key. */
static ft_status release_other_links(void *context, ft_arena *scratch, ft_error *err) {
    (void)err;
    const ft_analysis *analysis = context;
    FT_LIST(uint64_t) needed = {0};
    FT_EACH (study, analysis->jobs)
        FT_EACH (group, (*study)->groups)
            FT_EACH (slot, group->slots) FT_PUSH(scratch, needed, key_of(slot->link));
    FT_PUSH(scratch, needed, UINT64_MAX); /* past every link */
    const uint64_t *next = needed.at;
    ft_drop_repeats(needed.at, needed.count);
    const ft_link_transfer *from = analysis->links.at[0].data.at, *end = from;
    FT_EACH (link, analysis->links) {
        end = link->control.at + link->control.count;
        while (*next < key_of(link)) next++;
        if (*next != key_of(link)) continue;
        ft_advise_pages(from, link->data.at, MADV_DONTNEED);
        from = end;
    }
    ft_advise_pages(from, end, MADV_DONTNEED);
    return FT_OK;
}

void ft_slim_analysis(ft_analysis *analysis) {
    if (analysis->links.count) (void)ft_with_scratch(release_other_links, analysis, NULL); /* else it stays whole */
}
