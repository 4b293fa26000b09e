/* The names of a capture's files. */
#ifndef FT_SERVICES_CAPTURE_NAMES_H
#define FT_SERVICES_CAPTURE_NAMES_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *path;
    size_t stem; /* the length of the part before the ending */
    bool pcapng, zstd;
} ft_names;

typedef struct {
    char text[PATH_MAX + 32];
} ft_file_path;

/* `path` is shorter than PATH_MAX, and must outlive the result. */
ft_names ft_names_of(const char *path);

/* tap.pcap.zst becomes tap-000012.pcap.zst. */
ft_file_path ft_numbered_path(const ft_names *names, uint64_t number);

/* The lowest and the highest number among the files that exist; both 0 if there is none. */
void ft_find_numbers(const ft_names *names, uint64_t *lowest, uint64_t *highest);

#endif
