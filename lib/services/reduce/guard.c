/* Checks the output before the inputs are read. The final check is made when the output is committed. */
#include "services/reduce/reduction.h"

#include "output/file/outfile.h"
#include "trace/ftap/ftap.h"

#include <sys/stat.h>
#include <unistd.h>

static bool look_at(const char *path, struct stat *status) {
    return path && (strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, status) : stat(path, status)) == 0;
}

static bool is_the_file(const char *path, const struct stat *file) {
    struct stat status;
    return look_at(path, &status) && status.st_dev == file->st_dev && status.st_ino == file->st_ino;
}

static bool reads(const ft_reduction *r, const struct stat *file) {
    for (size_t i = 0; i < r->file_count; i++)
        if (is_the_file(r->files[i].path, file)) return true;
    return is_the_file(r->settings.input.hosts_path, file) || is_the_file(r->settings.input.key_path, file);
}

static bool reads_a_pipe(const ft_reduction *r) {
    struct stat status;
    for (size_t i = 0; i < r->file_count; i++)
        if (look_at(r->files[i].path, &status) && !S_ISREG(status.st_mode)) return true;
    return false;
}

/* The end of the part that ends first, or INT64_MAX. */
static int64_t earliest_end_ns(const char *path) {
    int64_t end_ns = INT64_MAX;
    ft_parts parts = {0};
    FILE *file = fopen(path, "rbe");
    const bool sound = file && ft_ftap_read_file(file, FT_FTAP_TOTALS_ONLY, &parts);
    for (size_t i = 0; sound && i < parts.count; i++) {
        const ft_totals *totals = &parts.at[i]->trace->totals;
        if (totals->packets && totals->end_ns < end_ns) end_ns = totals->end_ns;
    }
    ft_parts_clear(&parts);
    if (file) fclose(file);
    return end_ns;
}

/* Whether each input is a capture that begins after this time. */
static bool all_begin_after(const ft_reduction *r, int64_t time_ns) {
    bool all = r->file_count > 0 && time_ns < INT64_MAX;
    for (size_t i = 0; all && i < r->file_count; i++) {
        ft_source source = {.path = r->files[i].path};
        all = strcmp(source.path, "-") != 0 && ft_source_open(&source, NULL) == FT_OK && source.is_capture &&
              source.first_ns > time_ns;
        ft_source_close(&source);
    }
    return all;
}

ft_status ft_guard_output(ft_reduction *r, ft_error *err) {
    const ft_reduce_options *o = &r->settings.reduce;
    r->how = (ft_outfile_options){.size = sizeof r->how,
                                  .kind = FT_OUTPUT_FTAP,
                                  .overwrite = o->overwrite,
                                  .unrepeatable = reads_a_pipe(r),
                                  .grows = o->live != NULL};
    struct stat old;
    const bool exists = stat(o->output_path, &old) == 0 && S_ISREG(old.st_mode);
    if (exists && reads(r, &old))
        return ft_fail(err, FT_ERR_ARGUMENT, "%.300s is an input, and would be lost", o->output_path);
    FT_TRY(ft_outfile_check(o->output_path, &r->how, err));

    /* The usual mistake is to reuse the name of an earlier recording, which the inputs' first packets reveal. */
    const bool is_earlier = exists && !o->overwrite && all_begin_after(r, earliest_end_ns(o->output_path));
    return is_earlier ? ft_refuse_recording(o->output_path, err) : FT_OK;
}
