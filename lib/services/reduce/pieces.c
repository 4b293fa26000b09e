/* Reduces each file alone into a piece, whose name is a hash of the file's state and the options. So a piece that
 * exists is complete and up to date, and processes that share the folder need no other coordination. */
#include "services/reduce/reduction.h"

#include "trace/ftap/ftap.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { NOTE = 'n', DAMAGE = 'd' }; /* beside a piece, each starts a remark that ends with a zero byte */

/* Only an earlier attempt at the same piece can have its name, so it may be overwritten. */
static const ft_outfile_options AS_PIECE = {.size = sizeof AS_PIECE, .overwrite = true};

typedef struct {
    char ftap[PATH_MAX], remarks[PATH_MAX];
} piece_name;

/* Includes ctime because, unlike mtime, it cannot be set back. */
static void put_state(FILE *text, const char *path) {
    struct stat s = {0};
    char *real = path && stat(path, &s) == 0 ? realpath(path, NULL) : NULL;
    fprintf(text, "%s%c%jd %jd.%ld %jd.%ld%c", real ? real : "", 0, (intmax_t)s.st_size, (intmax_t)s.st_mtim.tv_sec,
            s.st_mtim.tv_nsec, (intmax_t)s.st_ctim.tv_sec, s.st_ctim.tv_nsec, 0);
    free(real);
}

static ft_status name_piece(const ft_reduce_settings *s, uint64_t key_id, const char *path, piece_name *name,
                            ft_error *err) {
    char *recipe;
    size_t length;
    FILE *text = open_memstream(&recipe, &length);
    if (!text) return ft_out_of_memory(err);
    const ft_input_options *o = &s->input;
    put_state(text, path);
    put_state(text, o->hosts_path);
    fprintf(text, "%s %" PRIu64 " %" PRIu64 " %u %d %d %d %s", ft_version(), key_id, o->max_memory_bytes, o->mtu,
            o->cumulative, o->increments, o->keep_clocks, o->filter ? o->filter : "");
    fprintf(text, "%c%d %s", 0, o->one_tenant, o->udp_ports ? o->udp_ports : "");
    if (o->columns) fprintf(text, "%c%s", 0, o->columns);
    if (fclose(text) != 0) return ft_out_of_memory(err);
    uint64_t hash[2];
    ft_key_hash(&(ft_key){0}, "piece", recipe, length, hash);
    free(recipe);
    const char *folder = s->reduce.pieces_path;
    snprintf(name->ftap, PATH_MAX, "%s/%016" PRIx64 "%016" PRIx64 ".ftap", folder, hash[0], hash[1]);
    if (snprintf(name->remarks, PATH_MAX, "%s/.%016" PRIx64 "%016" PRIx64 ".remarks", folder, hash[0], hash[1]) <
        PATH_MAX)
        return FT_OK;
    return ft_fail(err, FT_ERR_IO, "cannot write %.300s: %s", folder, strerror(ENAMETOOLONG));
}

static ft_status identify_key(const char *path, uint64_t *id, ft_error *err) {
    ft_key key = {0};
    const ft_status status = path ? ft_key_read(path, &key, err) : FT_OK;
    *id = key.id;
    ft_key_clear(&key);
    return status;
}

/* A piece is written atomically, but may have been damaged since. Reading it verifies its checksums. */
static bool is_finished(const piece_name *name) {
    FILE *file = fopen(name->ftap, "rbe");
    if (!file) return false;
    const bool sound = ft_ftap_read_file(file, FT_FTAP_EVERYTHING, NULL);
    fclose(file);
    return sound;
}

static int largest_first(const void *left, const void *right) {
    const ft_reduced_file *a = left, *b = right;
    return a->bytes != b->bytes ? (a->bytes > b->bytes ? -1 : 1) : strverscmp(a->path, b->path);
}

ft_status ft_plan_pieces(ft_reduction *r, ft_error *err) {
    FT_TRY(ft_parse_span(&(ft_loader){.options = r->settings.input}, 0, err));
    FT_TRY(identify_key(r->settings.input.key_path, &r->key_id, err));
    if (!(r->pending = calloc(r->file_count + 1, sizeof *r->pending))) return ft_out_of_memory(err);
    for (size_t i = 0; i < r->file_count; i++) {
        piece_name name;
        FT_TRY(name_piece(&r->settings, r->key_id, r->files[i].path, &name, err));
        if (!is_finished(&name)) r->pending[r->pending_count++] = r->files[i];
    }
    qsort(r->pending, r->pending_count, sizeof *r->pending, largest_first);
    return FT_OK;
}

static void put_remarks(const ft_sink *sink, char kind, const ft_remarks *remarks) {
    const char *remark;
    for (size_t i = 0; (remark = ft_remark_at(remarks, i)); i++) {
        sink->write(sink->context, &kind, 1);
        sink->write(sink->context, remark, strlen(remark) + 1);
    }
}

static ft_status save_remarks(const ft_reduction *piece, const char *path, ft_error *err) {
    if (piece->notes.count + piece->damage.count == 0) return FT_OK;
    ft_outfile *file;
    FT_TRY(ft_outfile_create(path, &AS_PIECE, &file, err));
    put_remarks(ft_outfile_sink(file), NOTE, &piece->notes);
    put_remarks(ft_outfile_sink(file), DAMAGE, &piece->damage);
    const ft_status status = ft_outfile_commit(file, err);
    ft_outfile_free(file);
    return status;
}

static void recall_remarks(ft_reduction *r, const char *path) {
    FILE *file = fopen(path, "rbe");
    if (!file) return;
    char *remark = NULL;
    for (size_t size = 0; getdelim(&remark, &size, '\0', file) > 1;)
        ft_remark(remark[0] == NOTE ? &r->notes : &r->damage, "%s", remark + 1);
    free(remark);
    fclose(file);
}

static int write_and_keep_failure(void *piece, const void *bytes, size_t count) {
    ft_reduction *r = piece;
    const int failure = r->target->write(r->target->context, bytes, count);
    if (failure) r->target = NULL;
    return failure;
}

/* Sets `*unreadable` if the input file is at fault. A file that could not be read may be readable next time, so it
 * gets no piece. --from and --to are applied at the merge, because they count from the first record of all files. */
static ft_status fill_piece(ft_reduction *piece, ft_reduced_file file, const piece_name *name, bool *unreadable,
                            ft_error *err) {
    const char *folder = piece->settings.reduce.pieces_path, *path = file.path;
    if (mkdir(folder, 0770) != 0 && errno != EEXIST)
        return ft_fail(err, FT_ERR_IO, "cannot make %.300s: %s", folder, strerror(errno));
    FT_TRY(ft_outfile_create(name->ftap, &AS_PIECE, &piece->file, err));
    piece->target = ft_outfile_sink(piece->file);
    piece->sink = (ft_sink){write_and_keep_failure, piece};
    ft_input_options *options = &piece->settings.input;
    options->from = options->to = NULL;
    options->progress = NULL;
    ft_status status = ft_reduce_files(piece, (ft_loader){.lenient = !file.named}, &path, 1, options, err);
    const char *damage = ft_remark_at(&piece->damage, 0);
    if (status == FT_OK && damage && strstr(damage, "cannot read ") == damage)
        status = ft_fail(err, FT_ERR_IO, "%s", damage);
    *unreadable = piece->target && (status == FT_ERR_IO || status == FT_ERR_FORMAT);
    if (status == FT_OK) status = save_remarks(piece, name->remarks, err);
    return status == FT_OK ? ft_outfile_commit(piece->file, err) : ft_outfile_result(piece->file, status, err);
}

static ft_status make_piece(const ft_reduce_settings *settings, ft_reduced_file file, const piece_name *name,
                            bool *unreadable, ft_error *err) {
    *unreadable = false;
    if (is_finished(name)) return FT_OK;
    ft_reduction *piece = calloc(1, sizeof *piece);
    if (!piece) return ft_out_of_memory(err);
    piece->settings = *settings;
    const ft_status status = fill_piece(piece, file, name, unreadable, err);
    ft_reduction_free(piece);
    return status;
}

ft_status ft_reduce_piece(const char *path, const ft_reduce_options *options, ft_error *err) {
    ft_reduce_settings settings;
    uint64_t key_id;
    piece_name name;
    FT_TRY(ft_reduce_settings_of(options, &settings, err));
    if (!settings.reduce.pieces_path) return ft_fail(err, FT_ERR_ARGUMENT, "a piece needs `pieces_path`");
    FT_TRY(identify_key(settings.input.key_path, &key_id, err));
    FT_TRY(name_piece(&settings, key_id, path, &name, err));
    return make_piece(&settings, (ft_reduced_file){(char *)path, .named = true}, &name, &(bool){0}, err);
}

/* Gives the piece's path, or NULL for a file in a directory that could not be read. */
static ft_status get_piece(ft_reduction *r, ft_reduced_file file, char **path, ft_error *err) {
    piece_name name;
    FT_TRY(name_piece(&r->settings, r->key_id, file.path, &name, err));
    bool unreadable;
    ft_error failure;
    if (make_piece(&r->settings, file, &name, &unreadable, &failure) != FT_OK) {
        if (!unreadable || file.named) return ft_fail(err, failure.code, "%s", failure.message);
        ft_remark(&r->damage, "%s", failure.message);
        return FT_OK;
    }
    recall_remarks(r, name.remarks);
    return (*path = strdup(name.ftap)) ? FT_OK : ft_out_of_memory(err);
}

static ft_status merge_pieces(ft_reduction *r, char **pieces, ft_error *err) {
    const ft_input_options *given = &r->settings.input;
    size_t count = 0;
    for (uint64_t i = 0, done_bytes = 0; i < r->file_count; i++) {
        FT_TRY(get_piece(r, r->files[i], &pieces[count], err));
        count += pieces[count] != NULL;
        done_bytes += r->files[i].bytes;
        if (given->progress) given->progress(given->progress_context, done_bytes, r->input_bytes);
    }
    const ft_input_options options = {.size = sizeof options,
                                      .from = given->from,
                                      .to = given->to,
                                      .keep_clocks = given->keep_clocks,
                                      .max_memory_bytes = given->max_memory_bytes};
    const ft_loader loader = {.from_pieces = true, .lacks_pieces = r->damage.count > 0};
    if (count) FT_TRY(ft_reduce_files(r, loader, (const char *const *)pieces, count, &options, err));
    if (r->parts) return FT_OK;
    return ft_fail(err, FT_ERR_FORMAT, "%.200s holds no capture, table or .ftap%s%.250s", r->paths[0],
                   r->damage.count ? ": " : "", r->damage.text[0]);
}

ft_status ft_reduce_in_pieces(ft_reduction *r, ft_error *err) {
    char **pieces = calloc(r->file_count + 1, sizeof *pieces);
    if (!pieces) return ft_out_of_memory(err);
    const ft_status status = merge_pieces(r, pieces, err);
    for (size_t i = 0; i < r->file_count; i++) free(pieces[i]);
    free(pieces);
    return status;
}
