/* Refuses a file name whose extension belongs to another format than the one written. An extension that is no known
 * format, as in tap.eth1 or metrics.new, is accepted. */
#include "output/file/outfile.h"

#include <string.h>
#include <strings.h>

static const char TRAFFIC[] = "ftap csv pcap cap dmp txt";
static const char OTHER_FORMATS[] =
    "pcapng ntar erf snoop nfcapd ipfix sflow "                                                /* traffic */
    "gz gzip tgz zst zstd bz2 xz lz4 lzma lz br sz z zip 7z rar tar gpg age "                  /* containers */
    "npy npz parquet pq arrow ipc feather orc avro h5 hdf hdf5 nc zarr mat rds rda rdata dta " /* arrays, frames */
    "pkl pickle joblib pt pth safetensors tfrecord msgpack cbor bson arff libsvm "             /* objects */
    "db sqlite sqlite3 duckdb sql xls xlsx xlsm ods tsv "                                      /* tables */
    "json jsonl ndjson xml yaml yml toml ipynb prom pb proto pftrace perfetto-trace "          /* structured text */
    "html htm xhtml mhtml md rst tex rtf doc docx odt ppt pptx pdf ps eps "                    /* documents */
    "svg png jpg jpeg gif webp bmp tif tiff mp4";                                              /* pictures */

static const struct {
    const char *endings, *format;
} KINDS[] = {[FT_OUTPUT_PAGE] = {"html htm", "a page is HTML"},
             [FT_OUTPUT_PERFETTO] = {"json", "a trace for Perfetto is JSON"},
             [FT_OUTPUT_FEATURES] = {"csv txt", "features are CSV"},
             [FT_OUTPUT_METRICS] = {"prom txt", "metrics are Prometheus text"},
             [FT_OUTPUT_TRUTH] = {"json txt", "the truth is JSON"},
             [FT_OUTPUT_FTAP] = {"ftap", "this output is a .ftap"},
             [FT_OUTPUT_TABLE] = {"csv txt", "this output is CSV"},
             [FT_OUTPUT_PCAP] = {"pcap cap dmp", "this output is a pcap"},
             [FT_OUTPUT_CAPTURE] = {"pcap pcapng cap dmp", "capture writes .pcap and .pcapng, with or without .zst"}};

typedef struct {
    const char *at;
    size_t length;
} ending;

/* The extension of the name that ends at `end`. */
static ending ending_of(const char *path, const char *end) {
    const char *dot = memrchr(path, '.', (size_t)(end - path));
    return dot && !memchr(dot, '/', (size_t)(end - dot)) ? (ending){dot + 1, (size_t)(end - dot - 1)}
                                                         : (ending){end, 0};
}

static bool is_among(ending e, const char *list) {
    for (size_t length; (length = strcspn(list, " ")); list += length + (list[length] == ' '))
        if (length == e.length && strncasecmp(list, e.at, length) == 0) return true;
    return false;
}

ft_status ft_check_output_name(const char *path, const ft_outfile_options *how, ft_error *err) {
    if (how->kind == FT_OUTPUT_UNKNOWN) return FT_OK;
    ending e = ending_of(path, path + strlen(path));
    if (how->kind == FT_OUTPUT_CAPTURE && is_among(e, "zst zstd")) e = ending_of(path, e.at - 1);
    if (is_among(e, KINDS[how->kind].endings)) return FT_OK;
    if (is_among(e, TRAFFIC) ? how->format_given : !is_among(e, OTHER_FORMATS)) return FT_OK;
    return ft_fail(err, FT_ERR_ARGUMENT, "%.300s: %s; not .%.*s", path, KINDS[how->kind].format, (int)e.length, e.at);
}
