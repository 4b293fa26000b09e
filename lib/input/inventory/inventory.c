/* Finds the parts of an inventory, and the cells of each row. */
#include "input/inventory/reader.h"

#include "trace/trace.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const ft_column COLUMNS[] = {
    [FT_COLUMN_ADDRESS] = {"address", .spellings = "address addr ip ipaddress mac gid lid"},
    [FT_COLUMN_NODE] = {"name", .spellings = "host hostname node nodename"},
    [FT_COLUMN_NAME] = {"name", .spellings = "name"},
    [FT_COLUMN_NODE_LIST] = {"list of nodes", "nodelist nodelistreason hostlist", .synonyms = "nodes hosts"},
    [FT_COLUMN_JOB] = {"job", .spellings = "job jobname"},
    [FT_COLUMN_JOB_ID] = {"job's number", "jobid", .synonyms = "jobidraw"},
    [FT_COLUMN_RAIL] = {"rail", .spellings = "rail"},
    [FT_COLUMN_RAILS] = {"rails", .spellings = "rails"},
    [FT_COLUMN_TENANT] = {"tenant", "tenant", .synonyms = "account"},
    [FT_COLUMN_DTYPE] = {"dtype", .spellings = "dtype"},
    [FT_COLUMN_GPUS] = {"GPUs", "gpus", .synonyms = "alloctres tresalloc reqtres"},
    [FT_COLUMN_GPUS_PER_NODE] = {"GPUs per node", "gpuspernode", .synonyms = "trespernode trespernod gres"},
    [FT_COLUMN_WORLD_SIZE] = {"world size", .spellings = "worldsize"},
    [FT_COLUMN_START] = {"start", .spellings = "start starttime"},
    [FT_COLUMN_END] = {"end", .spellings = "end endtime"},
    [FT_COLUMN_COUNT] = {0}};

enum { MAX_RULED_FIELDS = 256 };

/* The part of the file that is being read. */
typedef struct {
    bool has_header;
    ft_header header;
    size_t field_count;
    char separator;
    uint64_t first_line; /* of rows without a header */

    /* sacct underlines its header, and the dashes show where each column starts. */
    size_t ruled_count, starts[MAX_RULED_FIELDS + 1];
} part;

static bool has(const ft_header *h, int column) { return h->field[column] != FT_NO_FIELD; }
static bool names_addresses(const ft_header *h) {
    return has(h, FT_COLUMN_ADDRESS) && (has(h, FT_COLUMN_NODE) || has(h, FT_COLUMN_NAME));
}

static bool has_address(const ft_rows *rows) {
    for (int field = 0; (size_t)field < rows->count; field++)
        if (ft_is_address(ft_rows_field(rows, field))) return true;
    return false;
}

static size_t rate_header(const ft_rows *rows, bool in_comment, const void *context) {
    (void)context;
    if (in_comment || rows->count < 2 || has_address(rows)) return 0;
    const ft_header h = ft_match_columns(rows, COLUMNS, NULL);
    const bool is_prose = rows->separator == ' ' && rows->count > 2 * h.found && !has(&h, FT_COLUMN_JOB_ID);
    bool names_subject = false;
    for (int column = FT_COLUMN_NODE; column <= FT_COLUMN_JOB_ID; column++) names_subject |= has(&h, column);
    return names_subject && h.found >= 2 && !is_prose;
}

static size_t rate_nothing(const ft_rows *rows, bool in_comment, const void *context) {
    (void)rows, (void)in_comment, (void)context;
    return 0;
}

/* Leaves the row split as the header that it is, or else as it was. */
static bool is_header(ft_rows *rows) {
    const char separator = rows->separator;
    if (rows->line != rows->text.number || has_address(rows)) return false;
    for (const char *tried = FT_SEPARATORS; *tried; tried++) {
        if (!memchr(rows->text.line, *tried, rows->text.length)) continue;
        ft_rows_split(rows, *tried);
        if (rate_header(rows, false, NULL)) return true;
    }
    ft_rows_split(rows, separator);
    return false;
}

static ft_status read_header(const ft_rows *rows, part *p, ft_error *err) {
    *p = (part){true, ft_match_columns(rows, COLUMNS, NULL), rows->count, .separator = rows->separator};
    ft_header *h = &p->header;
    int *field = h->field;
    const bool lists_jobs = !has(h, FT_COLUMN_ADDRESS) &&
                            (has(h, FT_COLUMN_JOB_ID) || has(h, FT_COLUMN_NODE_LIST) || has(h, FT_COLUMN_DTYPE));
    const int named = lists_jobs ? FT_COLUMN_JOB : FT_COLUMN_NODE;
    h->is_repeated[FT_COLUMN_NODE] |= names_addresses(h) && has(h, FT_COLUMN_NODE) && has(h, FT_COLUMN_NAME);
    for (int column = 0; column < FT_COLUMN_COUNT; column++)
        if (h->is_repeated[column])
            return ft_rows_fail(rows, err, "two columns could be the %s; rename one", COLUMNS[column].name);
    if (!has(h, named)) field[named] = field[FT_COLUMN_NAME];
    if (!has(h, FT_COLUMN_JOB)) field[FT_COLUMN_JOB] = field[FT_COLUMN_JOB_ID];
    /* Slurm's NODES is a count. */
    if (has(h, FT_COLUMN_JOB_ID) && !has(h, FT_COLUMN_NODE) && h->rank[FT_COLUMN_NODE_LIST] != FT_RANK_SPELLING)
        return ft_rows_fail(rows, err,
                            "the header has no NodeList column; run 'squeue', or "
                            "'sacct -aXP -o JobID,JobName,Account,NodeList,AllocTRES,Start,End'");
    /* Under a bare "address name", rows may still take either form of /etc/hosts. */
    p->has_header = !(names_addresses(h) && h->found == 2 && rows->separator == ' ');
    return FT_OK;
}

static bool read_ruler(const ft_text *text, part *p) {
    if (strspn(text->line, "-=|: ") < text->length) return false;
    p->ruled_count = 0;
    for (size_t i = 0; p->separator == ' ' && i < text->length && p->ruled_count < MAX_RULED_FIELDS; i++)
        if (text->line[i] == '-' && (i == 0 || text->line[i - 1] == ' ')) p->starts[p->ruled_count++] = i;
    p->starts[p->ruled_count] = SIZE_MAX;
    if (p->ruled_count != p->field_count) p->ruled_count = 0;
    return true;
}

static const char *ruled_cell(const ft_text *text, const part *p, int field, ft_arena *scratch) {
    size_t start = p->starts[field], end = p->starts[field + 1] < text->length ? p->starts[field + 1] : text->length;
    while (start < end && text->line[start] == ' ') start++;
    while (start < end && text->line[end - 1] == ' ') end--;
    return start < end ? ft_arena_print(scratch, "%.*s", (int)(end - start), text->line + start) : "";
}

/* squeue separates columns by blanks, and only a job's name may hold some. */
static const char *cell_of(const ft_rows *rows, const part *p, int field, ft_arena *scratch) {
    if (field == FT_NO_FIELD) return "";
    if (p->ruled_count) return ruled_cell(&rows->text, p, field, scratch);
    const int name = p->header.field[FT_COLUMN_JOB];
    const int surplus = p->separator == ' ' && name != FT_NO_FIELD && rows->count > p->field_count
                            ? (int)(rows->count - p->field_count)
                            : 0;
    const char *cell = ft_rows_field(rows, field > name ? field + surplus : field);
    for (int word = 1; field == name && word <= surplus && strlen(cell) <= FT_MAX_NAME_BYTES; word++)
        cell = ft_arena_print(scratch, "%s %s", cell, ft_rows_field(rows, field + word));
    return cell;
}

/* A job that waits has a reason in place of its nodes, and a step such as 123.batch is part of another row's job. */
static bool is_no_allocation(const ft_text *text, const ft_inventory_row *row) {
    const char *nodes = row->cell[FT_COLUMN_NODE_LIST];
    return (!*nodes && !*row->cell[FT_COLUMN_NODE]) || *nodes == '(' || strncmp(nodes, "None", 4) == 0 ||
           strcmp(nodes, "assigned") == 0 || strchr(row->cell[FT_COLUMN_JOB_ID], '.') ||
           (text->line[text->length - 1] == ')' && nodes[strlen(nodes) - (*nodes != 0)] == ')');
}

static ft_status read_table_row(ft_inventory_reader *r, const part *p, ft_arena *scratch, ft_error *err) {
    const ft_header *h = &p->header;
    ft_inventory_row row = {.is_from_slurm =
                                has(h, FT_COLUMN_JOB_ID) ||
                                (has(h, FT_COLUMN_JOB) && h->rank[FT_COLUMN_NODE_LIST] == FT_RANK_SPELLING)};
    for (int column = 0; column < FT_COLUMN_COUNT; column++)
        row.cell[column] = cell_of(&r->rows, p, h->field[column], scratch);
    if (row.is_from_slurm && is_no_allocation(&r->rows.text, &row)) return FT_OK;
    if (has(h, FT_COLUMN_NODE_LIST) && p->separator != ' ') FT_TRY(ft_rows_check_width(&r->rows, p->field_count, err));
    if (names_addresses(h)) FT_TRY(ft_name_address(r, h->field[FT_COLUMN_ADDRESS], h->field[FT_COLUMN_NODE], err));
    return names_addresses(h) && h->found == 2 ? FT_OK : ft_add_inventory_row(r, &row, err);
}

/* `squeue -l` prints the date first, and Slurm names the cluster if it was asked about several. */
static bool is_slurm_banner(const ft_text *text) {
    return strncmp(text->line, "CLUSTER: ", 9) == 0 || strptime(text->line, "%a %b %d %H:%M:%S %Y", &(struct tm){0});
}

/* Whether a line after a table of jobs is one of /etc/hosts. It then stays split at its blanks. */
static bool resumes_host_lines(ft_rows *rows, const part *p) {
    if (!p->has_header || has(&p->header, FT_COLUMN_ADDRESS) || (p->separator != ' ' && rows->count > 1)) return false;
    ft_rows_split(rows, ' ');
    const bool second = ft_is_address(ft_rows_field(rows, 1)) && p->header.field[FT_COLUMN_NODE_LIST] != 1;
    if (second || (ft_is_address(ft_rows_field(rows, 0)) && p->header.field[FT_COLUMN_NODE] != 0)) return true;
    ft_rows_split(rows, p->separator);
    return false;
}

/* The lines above the first table are titles, unless they have an address or the table lists no addresses. */
static uint64_t end_of_titles(ft_rows *rows) {
    const bool found = ft_rows_find_header(rows, rate_header, NULL, 1);
    const ft_header first = ft_match_columns(rows, COLUMNS, NULL);
    const uint64_t line = found && names_addresses(&first) ? rows->line : 0;
    ft_text_rewind(&rows->text);
    ft_rows_find_header(rows, rate_nothing, NULL, 1);
    return line;
}

static ft_status read_parts(void *reader, ft_arena *scratch, ft_error *err) {
    ft_inventory_reader *r = reader;
    ft_rows *rows = &r->rows;
    r->inventory->arena.escape = scratch->escape;
    const uint64_t titles_end = end_of_titles(rows);
    part p = {0};
    while (ft_rows_next(rows)) {
        ft_arena_release(scratch, NULL);
        if (is_slurm_banner(&rows->text) || (rows->line < titles_end && !has_address(rows))) continue;
        if (is_header(rows)) {
            FT_TRY(read_header(rows, &p, err));
            continue;
        }
        if (p.has_header && read_ruler(&rows->text, &p)) continue;
        if (resumes_host_lines(rows, &p)) p = (part){0};
        if (!p.first_line) p.first_line = rows->line;
        FT_TRY(p.has_header ? read_table_row(r, &p, scratch, err) : ft_read_host_line(r, p.first_line, err));
    }
    ft_join_job_entries(r);
    if (!r->hosts->given_count && !r->inventory->nodes.count)
        ft_remark(r->notes, "%.300s names no address and no node", rows->text.stream->name);
    return ft_rows_end(rows, err);
}

ft_status ft_read_inventory(ft_hosts *hosts, const char *path, ft_remarks *notes, ft_error *err) {
    ft_stream stream;
    ft_status status = ft_stream_open(&stream, path, err);
    if (status == FT_OK) {
        ft_inventory_reader r = {hosts, &hosts->inventory, .notes = notes};
        ft_rows_open(&r.rows, &stream);
        status = ft_with_scratch(read_parts, &r, err);
        ft_rows_close(&r.rows);
        ft_map_clear(&r.jobs_by_key);
        free(r.listed);
    }
    if (status == FT_OK && stream.failure.code != FT_OK)
        status = ft_fail(err, stream.failure.code, "%s", stream.failure.message);
    ft_stream_close(&stream);
    return status;
}
