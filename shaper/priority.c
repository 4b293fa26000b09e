#include "priority.h"

#include <dirent.h>
#include <errno.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

/* `thread` is 0 for the caller. */
static bool set_rank(pid_t thread, int top, thread_rank rank) {
    if (top == 0 || rank == RANK_ORDINARY)
        return sched_setscheduler(thread, SCHED_OTHER, &(struct sched_param){0}) == 0;
    const int priority = (top > RANK_ORDINARY ? top : RANK_ORDINARY) - (int)rank; /* the lowest that exists is 1 */
    return sched_setscheduler(thread, SCHED_FIFO, &(struct sched_param){priority}) == 0;
}

/* A new thread inherits its parent's priority, and is listed after the older ones, so one pass misses none. */
static bool raise_wireguard_go(pid_t pid, int top) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (!threads) return false;
    bool raised = true;
    for (const struct dirent *entry; raised && (entry = readdir(threads));) {
        const pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        raised = thread == 0 || set_rank(thread, top, RANK_WIREGUARD) || errno == ESRCH;
    }
    closedir(threads);
    return raised;
}

ft_status priority_raise(int top, pid_t wireguard_go, ft_error *err) {
    prctl(PR_SET_TIMERSLACK, 1);
    if (top == 0) return FT_OK;
    const char *refused = NULL;
    if (mlockall(MCL_CURRENT) != 0)
        refused = "lock the shaper's memory";
    else if (!set_rank(0, top, RANK_METER))
        refused = "get real-time priority";
    else if (wireguard_go && !raise_wireguard_go(wireguard_go, top))
        refused = "give wireguard-go real-time priority";
    if (!refused) return FT_OK;
    return ft_fail(err, FT_ERR_IO, "cannot %s: %s; --priority 0 does without, but send times then follow the load",
                   refused, strerror(errno));
}

void priority_lower(int top, thread_rank rank) { set_rank(0, top, rank); }
