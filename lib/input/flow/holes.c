#include "input/flow/holes.h"

#include <stdlib.h>
#include <string.h>

static void give_up_oldest(ft_holes *h, ft_count *missed) {
    const ft_count credit = h->at[h->oldest++].credit;
    ft_count_add(missed, credit.packets, credit.bytes);
}

static bool make_room(ft_holes **holes, ft_count *missed) {
    ft_holes *h = *holes;
    if (h && h->end - h->oldest >= FT_MAX_HOLES) give_up_oldest(h, missed);
    if (h && h->end < h->capacity) return true;
    if (h && h->oldest >= h->capacity / 4) {
        h->end -= h->oldest;
        memmove(h->at, h->at + h->oldest, h->end * sizeof *h->at);
        h->oldest = 0;
        return true;
    }
    const uint32_t capacity = h ? 2 * h->capacity : 4;
    ft_holes *grown = realloc(h, sizeof *h + capacity * sizeof *h->at);
    if (!grown) return false;
    if (capacity == 4) grown->oldest = grown->end = 0;
    grown->capacity = capacity;
    *holes = grown;
    return true;
}

bool ft_holes_add(ft_holes **holes, ft_hole hole, ft_count *missed) {
    if (!make_room(holes, missed)) return false;
    (*holes)->at[(*holes)->end++] = hole;
    return true;
}

/* Cuts off and returns the part of a hole that lies before `at`. The credit is shared out, and none is lost. */
static ft_hole cut_before(ft_hole *hole, uint64_t at) {
    const double share = (double)(at - hole->first) / (double)(hole->end - hole->first);
    const ft_count credit = {(uint64_t)((double)hole->credit.packets * share + 0.5),
                             (uint64_t)((double)hole->credit.bytes * share + 0.5)};
    const ft_hole part = {hole->first, at, credit};
    *hole = (ft_hole){at, hole->end, {hole->credit.packets - credit.packets, hole->credit.bytes - credit.bytes}};
    return part;
}

static uint32_t first_ending_after(const ft_holes *h, uint64_t position) {
    uint32_t low = h->oldest, high = h->end;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (h->at[middle].end > position)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

bool ft_holes_touch(const ft_holes *holes, uint64_t first, uint64_t end) {
    const uint32_t found = first_ending_after(holes, first);
    return found < holes->end && holes->at[found].first < end;
}

bool ft_holes_fill(ft_holes **holes, uint64_t first, uint64_t end, ft_count *missed, ft_count *filled) {
    *filled = (ft_count){0};
    if (!make_room(holes, missed)) return false; /* one hole may become two */
    ft_holes *h = *holes;
    uint32_t from = first_ending_after(h, first);
    if (!ft_holes_touch(h, first, end)) return true;
    if (h->at[from].first < first) {
        memmove(h->at + from + 1, h->at + from, (h->end++ - from) * sizeof *h->at);
        h->at[from] = cut_before(&h->at[from + 1], first);
        from++;
    }
    uint32_t to = from;
    while (to < h->end && h->at[to].first < end) {
        const ft_hole part = h->at[to].end <= end ? h->at[to++] : cut_before(&h->at[to], end);
        ft_count_add(filled, part.end - part.first, part.credit.bytes);
    }
    memmove(h->at + from, h->at + to, (h->end - to) * sizeof *h->at);
    h->end -= to - from;
    return true;
}

void ft_holes_close(ft_holes **holes, ft_count *missed) {
    while (*holes && (*holes)->oldest < (*holes)->end) give_up_oldest(*holes, missed);
    free(*holes);
    *holes = NULL;
}
