/* Releases the header facts of an input that was read whole, as the replay reaches their time. */
#ifndef FT_SERVICES_WATCH_BACKLOG_H
#define FT_SERVICES_WATCH_BACKLOG_H

#include "input/facts/facts.h"

/* A zeroed struct holds none. */
typedef struct {
    const ft_facts *facts;
    struct ft_backlog_row *rows; /* by time */
    size_t count, released;
} ft_backlog;

/* `facts` may be NULL, and must outlive the backlog. These two give false when memory runs out. */
bool ft_backlog_open(ft_backlog *backlog, const ft_facts *facts);
bool ft_backlog_release(ft_backlog *backlog, int64_t until_ns, ft_facts *into);
void ft_backlog_clear(ft_backlog *backlog);

#endif
