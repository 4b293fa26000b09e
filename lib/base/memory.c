#include "base/memory.h"

#include "base/units.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* The rest of the first line that holds `key`, or "". */
static const char *text_after(const char *path, const char *key, char line[PATH_MAX]) {
    FILE *file = fopen(path, "re");
    char *found = NULL;
    while (file && !found && fgets(line, PATH_MAX, file)) found = strstr(line, key);
    if (file) fclose(file);
    if (!found) return "";
    found[strcspn(found, "\n")] = '\0';
    return found + strlen(key);
}

/* INFINITY if the file has no such number. */
static double number_after(const char *path, const char *key) {
    char line[PATH_MAX];
    const unsigned long long number = strtoull(text_after(path, key, line), NULL, 10);
    return number ? (double)number : INFINITY;
}

/* The lowest limit of this process's control group and of the groups above it, as containers and Slurm set them. */
static double control_group_bytes(const char *controller, const char *root, const char *file) {
    char line[PATH_MAX], path[2 * PATH_MAX];
    const char *group = text_after("/proc/self/cgroup", controller, line);
    double bytes = INFINITY;
    for (int length = (int)strlen(group); length >= 0; length--) {
        if (group[length] != '/' && group[length] != '\0') continue;
        snprintf(path, sizeof path, "%s%.*s/%s", root, length, group, file);
        bytes = fmin(bytes, number_after(path, ""));
    }
    return bytes;
}

/* These limits count address space, not all of which is resident. */
static double resource_limit_bytes(void) {
    struct rlimit all, data;
    if (getrlimit(RLIMIT_AS, &all) != 0 || getrlimit(RLIMIT_DATA, &data) != 0) return INFINITY;
    return 0.8 * fmin((double)all.rlim_cur, (double)data.rlim_cur);
}

uint64_t ft_memory_limit(uint64_t given_bytes) {
    if (given_bytes) return given_bytes;
    const double limits[] = {1024 * number_after("/proc/meminfo", "MemAvailable:"),
                             control_group_bytes("0::", "/sys/fs/cgroup", "memory.max"),
                             control_group_bytes(":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes"),
                             resource_limit_bytes()};
    double bytes = 0x1p33;
    for (size_t i = 0; i < FT_COUNT(limits); i++) bytes = fmin(bytes, 0.9 * limits[i]);
    return (uint64_t)bytes;
}

ft_status ft_check_memory(uint64_t given_bytes, double needed_bytes, const char *work, const char *advice,
                          ft_error *err) {
    const double limit_bytes = (double)ft_memory_limit(given_bytes), bytes = FT_FIXED_MEMORY_BYTES + needed_bytes;
    if (bytes <= limit_bytes) return FT_OK;
    const bool is_large = bytes > 0x1p32;
    return ft_fail(err, FT_ERR_MEMORY, "%s needs about %s of memory, and the limit is %s; give --max-memory %.0f%s%s%s",
                   work, ft_show_bytes(bytes).text, ft_show_bytes(limit_bytes).text,
                   ceil(bytes / (is_large ? 0x1p30 : 0x1p20)), is_large ? "GiB" : "MiB", advice ? ", or " : "",
                   advice ? advice : "");
}
