#include "services/capture/names.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool take_ending(ft_names *names, const char *ending) {
    const size_t length = strlen(ending);
    if (names->stem <= length || strncasecmp(names->path + names->stem - length, ending, length) != 0) return false;
    names->stem -= length;
    return true;
}

ft_names ft_names_of(const char *path) {
    ft_names names = {.path = path, .stem = strlen(path)};
    names.zstd = take_ending(&names, ".zst") || take_ending(&names, ".zstd");
    names.pcapng = take_ending(&names, ".pcapng");
    if (!names.pcapng && !take_ending(&names, ".pcap")) take_ending(&names, ".cap");
    return names;
}

ft_file_path ft_numbered_path(const ft_names *names, uint64_t number) {
    ft_file_path path;
    snprintf(path.text, sizeof path.text, "%.*s-%06" PRIu64 "%s", (int)names->stem, names->path, number,
             names->path + names->stem);
    return path;
}

void ft_find_numbers(const ft_names *names, uint64_t *lowest, uint64_t *highest) {
    *lowest = *highest = 0;
    const char *slash = memrchr(names->path, '/', names->stem);
    const size_t folder_length = slash ? (size_t)(slash + 1 - names->path) : 0,
                 digits_at = names->stem - folder_length + 1;
    ft_file_path folder;
    snprintf(folder.text, sizeof folder.text, "%.*s.", (int)folder_length, names->path);
    DIR *listing = opendir(folder.text);
    if (!listing) return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const uint64_t number = strlen(entry->d_name) > digits_at ? strtoull(entry->d_name + digits_at, NULL, 10) : 0;
        if (number == 0 || number > UINT32_MAX) continue;
        if (strcmp(ft_numbered_path(names, number).text + folder_length, entry->d_name) != 0) continue;
        if (*lowest == 0 || number < *lowest) *lowest = number;
        if (number > *highest) *highest = number;
    }
    closedir(listing);
}
