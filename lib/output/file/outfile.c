/* Writes a draft beside the target, and gives it the target's name once it is whole. */
#include "output/file/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAMES_TO_TRY = 1000, MAX_LINKS = 40 };

struct ft_outfile {
    ft_sink sink;
    ft_outfile_options how;
    int fd, failure;
    bool direct;
    char name[PATH_MAX]; /* as it was given */
    char path[PATH_MAX]; /* after any links */
    int folder_length;   /* of `path`, with the last slash */
    char folder[PATH_MAX];
    char draft[PATH_MAX]; /* the draft's temporary name, or empty if it has none */
};

static int write_all(void *context, const void *bytes, size_t count) {
    ft_outfile *file = context;
    for (const char *at = bytes; count && !file->failure;) {
        ssize_t written = write(file->fd, at, count);
        if (written >= 0)
            at += written, count -= (size_t)written;
        else if (errno != EINTR)
            file->failure = errno;
    }
    return file->failure;
}

static ft_status cannot_write(const char *name, int cause, ft_error *err) {
    return ft_fail(err, FT_ERR_IO, "cannot write %.300s: %s", name, strerror(cause));
}

/* Outputs are as sensitive as a capture, so only metrics are world-readable: their collector usually runs as another
 * user. */
static mode_t allowed_mode(const ft_outfile *file) { return file->how.kind == FT_OUTPUT_METRICS ? 0666 : 0660; }
static mode_t new_mode(const ft_outfile *file) { return allowed_mode(file) & 0644; }

/* Links an unnamed (O_TMPFILE) draft to `name`. Fails if the name exists. */
static int link_draft(const ft_outfile *file, const char *name) {
    char self[64];
    snprintf(self, sizeof self, "/proc/self/fd/%d", file->fd);
    return linkat(AT_FDCWD, self, AT_FDCWD, name, AT_SYMLINK_FOLLOW);
}

/* Gives the open file a hidden name beside its target or, if none is open, creates one. */
static bool name_draft(ft_outfile *file) {
    for (int attempt = 0; attempt < NAMES_TO_TRY; attempt++) {
        snprintf(file->draft, sizeof file->draft, "%.*s.fabtap-%d-%d", file->folder_length, file->path, getpid(),
                 attempt);
        int result = file->fd >= 0
                         ? link_draft(file, file->draft)
                         : (file->fd = open(file->draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, new_mode(file)));
        if (result >= 0) return true;
        if (errno != EEXIST) break;
    }
    file->draft[0] = '\0';
    return false;
}

/* Where the file system allows it, the draft has no name, so that not even a killed process leaves it behind. */
static bool open_draft(ft_outfile *file) {
    if (access("/proc/self/fd", F_OK) == 0)
        file->fd = open(file->folder, O_RDWR | O_TMPFILE | O_CLOEXEC, new_mode(file));
    return file->fd >= 0 || name_draft(file);
}

/* Unlike realpath(), it also follows a link to a file that does not exist yet. */
static bool follow_links(ft_outfile *file) {
    memcpy(file->path, file->name, sizeof file->path);
    for (int links = 0; links <= MAX_LINKS; links++) {
        const char *slash = strrchr(file->path, '/');
        file->folder_length = slash ? (int)(slash + 1 - file->path) : 0;
        snprintf(file->folder, sizeof file->folder, "%.*s.", file->folder_length, file->path);
        char target[PATH_MAX];
        const ssize_t length = readlink(file->path, target, sizeof target);
        if (length < 0) return true;
        const size_t kept = target[0] == '/' ? 0 : (size_t)file->folder_length;
        errno = ENAMETOOLONG;
        if (kept + (size_t)length >= sizeof file->path) return false;
        *(char *)mempcpy(file->path + kept, target, (size_t)length) = '\0';
    }
    errno = ELOOP;
    return false;
}

/* Copies the old file's owner, group and mode where permitted. If the group cannot be kept, the new group gets only the
 * rights of others. Some file systems have neither owners nor modes. */
static void inherit(const ft_outfile *file, const struct stat *old) {
    const bool same_group =
        fchown(file->fd, old->st_uid, old->st_gid) == 0 || fchown(file->fd, (uid_t)-1, old->st_gid) == 0;
    const mode_t group = same_group ? S_IRWXG : (old->st_mode & S_IRWXO) << 3;
    (void)fchmod(file->fd, old->st_mode & allowed_mode(file) & (S_IRWXU | group | S_IRWXO));
}

/* In a folder such as /tmp, anybody can leave an empty file under a name that is about to be written. */
static bool may_be_planted(const ft_outfile *file, const struct stat *old) {
    struct stat folder;
    return old->st_uid != geteuid() && (stat(file->folder, &folder) != 0 || folder.st_mode & S_IWOTH);
}

static ft_status start(ft_outfile *file, bool trial, ft_error *err) {
    const char *name = file->name;
    struct stat old;
    const bool exists = stat(name, &old) == 0;
    if (!exists && (errno != ENOENT || !*name)) return cannot_write(name, errno, err);
    if (exists && S_ISDIR(old.st_mode)) return cannot_write(name, EISDIR, err);
    if (exists && S_ISBLK(old.st_mode) && !file->how.overwrite)
        return ft_fail(err, FT_ERR_EXISTS, "%.300s is a disk; choose another name, or give --overwrite", name);
    if (exists && S_ISREG(old.st_mode)) FT_TRY(ft_check_replacement(name, NULL, file->how, err));
    FT_TRY(ft_check_output_name(name, &file->how, err));
    if (exists && faccessat(AT_FDCWD, name, W_OK, AT_EACCESS) != 0) return cannot_write(name, errno, err);

    /* A file that is open and has no name, as /dev/fd/3 can be, cannot be replaced either. */
    file->direct = exists && (!S_ISREG(old.st_mode) || old.st_nlink == 0);
    if (file->direct && trial) return FT_OK; /* opening and closing a pipe would give its reader an end of file */
    if (file->direct ? (file->fd = open(name, O_WRONLY | O_TRUNC | O_CLOEXEC)) < 0
                     : !follow_links(file) || !open_draft(file))
        return cannot_write(name, errno, err);
    if (exists && !file->direct && !may_be_planted(file, &old)) inherit(file, &old);
    return FT_OK;
}

static ft_status create(const char *path, const ft_outfile_options *options, bool trial, ft_outfile **made,
                        ft_error *err) {
    *made = NULL;
    ft_outfile_options how;
    FT_TRY(ft_load_options(options, &how, sizeof how, err));
    if ((unsigned)how.kind > FT_OUTPUT_CAPTURE)
        return ft_fail(err, FT_ERR_ARGUMENT, "there is no kind of output %u", how.kind);
    if (strlen(path) >= PATH_MAX) return cannot_write(path, ENAMETOOLONG, err);
    ft_outfile *file = calloc(1, sizeof *file);
    if (!file) return ft_out_of_memory(err);
    *file = (ft_outfile){{write_all, file}, how, .fd = -1};
    snprintf(file->name, sizeof file->name, "%s", path);
    const ft_status status = start(file, trial, err);
    if (status == FT_OK && !trial)
        *made = file;
    else
        ft_outfile_free(file);
    return status;
}

ft_status ft_outfile_create(const char *path, const ft_outfile_options *options, ft_outfile **file, ft_error *err) {
    return create(path, options, false, file, err);
}

ft_status ft_outfile_open(const char *path, ft_outfile **file, ft_error *err) {
    return create(path, NULL, false, file, err);
}

ft_status ft_outfile_check(const char *path, const ft_outfile_options *options, ft_error *err) {
    ft_outfile *none;
    return create(path, options, true, &none, err);
}

const ft_sink *ft_outfile_sink(ft_outfile *file) { return &file->sink; }
int ft_outfile_descriptor(const ft_outfile *file) { return file->fd; }

ft_status ft_outfile_result(const ft_outfile *file, ft_status status, ft_error *err) {
    return status == FT_ERR_IO && file && file->failure ? cannot_write(file->name, file->failure, err) : status;
}

/* The old file may have come or changed since the draft was begun. */
static ft_status check_draft(const ft_outfile *file, ft_error *err) {
    struct stat old;
    if (file->how.overwrite || stat(file->path, &old) != 0) return FT_OK;
    if (!S_ISREG(old.st_mode)) return cannot_write(file->name, EEXIST, err);
    if (file->how.grows) return ft_check_replacement(file->name, NULL, file->how, err);
    const int copy = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    FILE *draft = copy >= 0 ? fdopen(copy, "rb") : NULL;
    const ft_status status =
        draft ? ft_check_replacement(file->name, draft, file->how, err) : cannot_write(file->name, errno, err);
    if (draft)
        fclose(draft);
    else if (copy >= 0)
        close(copy);
    lseek(file->fd, 0, SEEK_END);
    return status;
}

ft_status ft_outfile_commit(ft_outfile *file, ft_error *err) {
    if (!file->failure && !file->direct && !file->how.grows && fsync(file->fd) != 0) file->failure = errno;
    if (file->failure) return cannot_write(file->name, file->failure, err);
    if (file->direct || (!*file->draft && link_draft(file, file->path) == 0)) return FT_OK;
    FT_TRY(check_draft(file, err));
    if ((!*file->draft && !name_draft(file)) || rename(file->draft, file->path) != 0)
        return cannot_write(file->name, file->failure = errno, err);
    file->draft[0] = '\0';
    return FT_OK;
}

void ft_outfile_free(ft_outfile *file) {
    if (!file) return;
    if (file->fd >= 0) close(file->fd);
    if (*file->draft) unlink(file->draft);
    free(file);
}
