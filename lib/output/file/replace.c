/* The one rule for replacing a file without `overwrite`: fabtap wrote it as the same kind of output, and either it can
 * be made again or the new file holds all that it does. */
#include "output/file/outfile.h"

#include "trace/ftap/ftap.h"

#include <errno.h>
#include <string.h>

static const char ADVICE[] = "choose another name, or give --overwrite";

ft_status ft_refuse_recording(const char *path, ft_error *err) {
    return ft_fail(err, FT_ERR_EXISTS, "%.300s holds other traffic, which would be lost; %s", path, ADVICE);
}

static bool have_same_bytes(FILE *a, FILE *b) {
    char from_a[1 << 14], from_b[sizeof from_a];
    if (fseek(a, 0, SEEK_SET) != 0 || fseek(b, 0, SEEK_SET) != 0) return false;
    size_t count;
    do {
        count = fread(from_a, 1, sizeof from_a, a);
        if (fread(from_b, 1, sizeof from_b, b) != count || memcmp(from_a, from_b, count) != 0) return false;
    } while (count == sizeof from_a);
    return !ferror(a) && !ferror(b);
}

/* True when, for example, more files were added to a reduction, or another release wrote the same traffic. */
static bool holds_all_parts(ft_parts *fresh, ft_parts *kept) {
    bool all = ft_parts_finish(kept, NULL) == FT_OK && ft_parts_finish(fresh, NULL) == FT_OK;
    for (size_t i = 0; all && i < kept->count; i++) all = ft_parts_cover(fresh, kept->at[i]);
    return all;
}

static bool share_a_host(const ft_trace *a, const ft_trace *b) {
    for (size_t i = 0; i < a->host_count; i++)
        if (ft_trace_find_host(b, a->names[i]) != FT_NONE) return true;
    return false;
}

/* Whether both are simulated and share hosts and times, as when a second defense is tried on one job. */
static bool simulate_one_job(const ft_parts *fresh, const ft_parts *kept) {
    if (kept->count != 1 || fresh->count != 1) return false;
    const ft_trace *a = kept->at[0]->trace, *b = fresh->at[0]->trace;
    return a->totals.origin == FT_ORIGIN_SIMULATED && b->totals.origin == FT_ORIGIN_SIMULATED &&
           a->totals.start_ns <= b->totals.end_ns && b->totals.start_ns <= a->totals.end_ns && share_a_host(a, b);
}

/* For two .ftap files. A damaged one is kept, since it may be a recording that is still running. */
static bool supersedes(FILE *draft, FILE *old) {
    ft_parts fresh = {0}, kept = {0};
    const bool may = ft_ftap_read_file(old, FT_FTAP_EVERYTHING, &kept) &&
                     ft_ftap_read_file(draft, FT_FTAP_EVERYTHING, &fresh) &&
                     (simulate_one_job(&fresh, &kept) || holds_all_parts(&fresh, &kept));
    ft_parts_clear(&fresh);
    ft_parts_clear(&kept);
    return may;
}

/* Whether the decision needs the finished draft. It does not for generated traffic, whose origin is known beforehand.
 */
static bool depends_on_draft(const ft_outfile_options *how) {
    if (how->unrepeatable || how->grows) return false;
    return how->kind == FT_OUTPUT_FEATURES || how->origin & FT_ORIGIN_SIMULATED ||
           (how->kind == FT_OUTPUT_FTAP && how->origin != FT_ORIGIN_GENERATED);
}

static ft_status weigh(const char *path, FILE *old, FILE *draft, ft_outfile_options how, ft_error *err) {
    if (how.kind == FT_OUTPUT_UNKNOWN) {
        if (!draft || have_same_bytes(old, draft)) return FT_OK;
        how.kind = ft_recognise_output(draft);
        how.origin = ft_origin_of_output(draft, how.kind);
    }
    if (how.kind == FT_OUTPUT_CAPTURE || how.grows)
        return ft_fail(err, FT_ERR_EXISTS, "%.300s exists; %s", path, ADVICE);
    if (how.kind != FT_OUTPUT_UNKNOWN && ft_recognise_output(old) == how.kind) {
        if (ft_can_be_made_again(old, how.kind, how.origin)) return FT_OK;
        if (depends_on_draft(&how) &&
            (!draft || have_same_bytes(old, draft) || (how.kind == FT_OUTPUT_FTAP && supersedes(draft, old))))
            return FT_OK;
        if (how.kind >= FT_OUTPUT_FTAP)
            return how.unrepeatable ? ft_fail(err, FT_ERR_EXISTS, "%.300s exists; %s", path, ADVICE)
                                    : ft_refuse_recording(path, err);
    }
    return ft_fail(err, FT_ERR_EXISTS, "%.300s exists and holds something else; %s", path, ADVICE);
}

ft_status ft_check_replacement(const char *path, FILE *draft, ft_outfile_options how, ft_error *err) {
    if (how.overwrite) return FT_OK;
    FILE *old = fopen(path, "rbe");
    if (!old)
        return ft_fail(err, FT_ERR_EXISTS, "%.300s exists and cannot be read (%s); %s", path, strerror(errno), ADVICE);
    const bool is_empty = fgetc(old) == EOF && feof(old);
    const ft_status status = is_empty ? FT_OK : weigh(path, old, draft, how, err);
    fclose(old);
    return status;
}
