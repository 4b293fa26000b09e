/* From the paths that were given to the files to read. */
#include "input/load/loader.h"

#include "base/array.h"
#include "base/random.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

typedef struct {
    ft_loader *loader;
    ft_map seen;  /* files and directories, so that neither a repeated path nor a loop of links is followed twice */
    char **queue; /* directories still to be listed */
    size_t queued, capacity;
    bool has_pipe; /* then the total size is unknown */
} search;

static uint64_t key_of(const struct stat *file) { return ft_mix(file->st_dev) + file->st_ino; }

static ft_status visit(search *s, const char *path, bool named, ft_error *err) {
    ft_loader *l = s->loader;
    struct stat status = {0};
    if (strcmp(path, "-") != 0 && stat(path, &status) != 0) {
        if (named) return ft_fail(err, FT_ERR_IO, "cannot read %.300s: %s", path, strerror(errno));
        ft_remark(&l->input->damage, "cannot read %.300s: %s", path, strerror(errno));
        return FT_OK;
    }
    const size_t known = s->seen.count;
    if (ft_map_intern(&s->seen, key_of(&status), 0) == FT_NONE) return ft_out_of_memory(err);
    const bool directory = S_ISDIR(status.st_mode), regular = S_ISREG(status.st_mode);
    if (s->seen.count == known || !(named || directory || regular)) return FT_OK;

    const bool room = FT_RESERVE(s->queue, s->capacity, s->queued + 1) &&
                      FT_RESERVE(l->sources, l->source_capacity, l->source_count + 1);
    char *copy = room ? strdup(path) : NULL;
    if (!copy) return ft_out_of_memory(err);
    if (directory) {
        s->queue[s->queued++] = copy;
        return FT_OK;
    }
    l->sources[l->source_count++] = (ft_source){.path = copy, .named = named};
    l->total_bytes += (uint64_t)status.st_size;
    s->has_pipe |= !regular;
    return FT_OK;
}

static int is_visible(const struct dirent *entry) { return entry->d_name[0] != '.'; }

static ft_status list(search *s, const char *directory, ft_error *err) {
    struct dirent **entries;
    const int count = scandir(directory, &entries, is_visible, versionsort);
    if (count < 0) return ft_fail(err, FT_ERR_IO, "cannot read %.300s: %s", directory, strerror(errno));
    const char *slash = directory[strlen(directory) - 1] == '/' ? "" : "/";
    ft_status status = FT_OK;
    for (int i = 0; i < count; i++) {
        char *path;
        if (status == FT_OK && asprintf(&path, "%s%s%s", directory, slash, entries[i]->d_name) < 0)
            status = ft_out_of_memory(err);
        if (status == FT_OK) {
            status = visit(s, path, false, err);
            free(path);
        }
        free(entries[i]);
    }
    free(entries);
    return status;
}

static int by_path(const void *a, const void *b) {
    return strverscmp(((const ft_source *)a)->path, ((const ft_source *)b)->path);
}

ft_status ft_find_sources(ft_loader *l, const char *const *paths, size_t count, ft_error *err) {
    search s = {.loader = l};
    ft_status status = FT_OK;
    for (size_t i = 0; i < count && status == FT_OK; i++) status = visit(&s, paths[i], !l->lenient, err);
    struct stat unlisted;
    if (l->unlisted && stat(l->unlisted, &unlisted) == 0 && ft_map_intern(&s.seen, key_of(&unlisted), 0) == FT_NONE)
        status = ft_out_of_memory(err);
    for (size_t i = 0; i < s.queued; i++) {
        if (status == FT_OK) status = list(&s, s.queue[i], err);
        free(s.queue[i]);
    }
    free(s.queue);
    ft_map_clear(&s.seen);
    if (s.has_pipe) l->total_bytes = 0;
    /* The result must not depend on the order of the arguments. */
    if (l->source_count) qsort(l->sources, l->source_count, sizeof *l->sources, by_path);
    return status;
}
