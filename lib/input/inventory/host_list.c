/* Slurm's host lists: names that commas separate, each with any number of ranges in brackets, as in r[1-2]n[01-04,07].
 */
#include "input/inventory/reader.h"

#include "base/array.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    ft_inventory_reader *reader;
    const char *list, *end; /* the whole list, and the end of the current name in it */
    char name[FT_MAX_NAME_BYTES + 1];
} expansion;

static ft_status refuse(const expansion *e, const char *why, ft_error *err) {
    return ft_rows_fail(&e->reader->rows, err, "the list of nodes '%.100s' %s", e->list, why);
}

static ft_status add_node(const expansion *e, ft_error *err) {
    ft_inventory_reader *r = e->reader;
    if (r->listed_count >= FT_MAX_HOSTS || r->inventory->nodes.count > FT_MAX_HOSTS)
        return refuse(e, "brings the nodes past the limit of 262,144", err);
    if (!FT_RESERVE(r->listed, r->listed_capacity, r->listed_count + 1)) return ft_out_of_memory(err);
    r->listed[r->listed_count++] = ft_inventory_add_node(r->inventory, e->name);
    return FT_OK;
}

/* Reads up to nine digits, or gives NULL. */
static const char *take_number(const char *at, unsigned long *number) {
    const size_t digits = strspn(at, "0123456789");
    *number = strtoul(at, NULL, 10);
    return digits >= 1 && digits <= 9 ? at + digits : NULL;
}

/* Appends the pattern from `at` on to the `used` bytes of the name. Each level adds a byte or more, which bounds the
 * depth. */
static ft_status expand(expansion *e, const char *at, size_t used, ft_error *err) { /* NOLINT(misc-no-recursion) */
    const char *open = memchr(at, '[', (size_t)(e->end - at)), *close = open ? strchr(open, ']') : NULL;
    const size_t plain = (size_t)((open ? open : e->end) - at);
    if (used + plain + 9 >= sizeof e->name) return refuse(e, "has a name that is too long", err);
    if (memchr(at, ']', plain) || (open && !close)) return refuse(e, "has a bracket without its partner", err);
    used += (size_t)snprintf(e->name + used, sizeof e->name - used, "%.*s", (int)plain, at);
    if (!open) return add_node(e, err);
    for (at = open; at < close;) {
        const char *first = at + 1; /* its leading zeros give the width */
        unsigned long low, high;
        at = take_number(first, &low);
        const int width = at ? (int)(at - first) : 0;
        high = low;
        if (at && *at == '-') at = take_number(at + 1, &high);
        if (!at || (*at != ',' && at != close) || high < low)
            return refuse(e, "has a range that is not like 01-04", err);
        for (unsigned long n = low; n <= high; n++) {
            const int digits = snprintf(e->name + used, sizeof e->name - used, "%0*lu", width, n);
            FT_TRY(expand(e, close + 1, used + (size_t)digits, err));
        }
    }
    return FT_OK;
}

ft_status ft_expand_host_list(ft_inventory_reader *r, const char *list, ft_error *err) {
    expansion e = {.reader = r, .list = list};
    r->listed_count = 0;
    if (strchr(list, '+'))
        return refuse(&e, "was cut short by sacct; run it with -P, which keeps every column whole", err);
    for (const char *at = list; *(at += strspn(at, ", ")); at = e.end) {
        bool in_brackets = false;
        for (e.end = at; *e.end && (in_brackets || !strchr(", ", *e.end)); e.end++)
            in_brackets = *e.end == '[' || (in_brackets && *e.end != ']');
        FT_TRY(expand(&e, at, 0, err));
    }
    return FT_OK;
}
