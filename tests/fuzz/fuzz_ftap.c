/* The .ftap reader, and merging. What is accepted must be written back and read again as the same parts.
 *
 * Checksums and compression would stop nearly every mutation, so an input that is no .ftap is taken for the content of
 * one: blocks of a name, two bytes of length, and that many bytes. */
#include "fuzz.h"

#include "trace/ftap/format.h"
#include "trace/merge/merge.h"

#include <string.h>
#include <zlib.h>
#include <zstd.h>

typedef struct {
    char *bytes;
    size_t size;
} buffer;

static void put_word(FILE *file, size_t word) {
    for (int shift = 0; shift < 32; shift += 8) fputc((uint8_t)(word >> shift), file);
}

static buffer wrap(const uint8_t *data, size_t size) {
    static char frame[ZSTD_COMPRESSBOUND(1 << 16)];
    buffer b;
    FILE *file = open_memstream(&b.bytes, &b.size);
    fputs(FTAP_MAGIC, file);
    put_word(file, FTAP_VERSION);
    uLong checksum = 0;
    for (size_t at = 0, checked = 0, length; at + 6 <= size; at += 6 + length) {
        length = (size_t)data[at + 4] << 8 | data[at + 5];
        if (length > size - at - 6) length = size - at - 6;
        const size_t stored = ZSTD_compress(frame, sizeof frame, data + at + 6, length, -5);
        fwrite(data + at, 1, 4, file);
        put_word(file, stored);
        put_word(file, length);
        fwrite(frame, 1, stored, file);
        fflush(file);
        checksum = crc32_z(checksum, (const Bytef *)b.bytes + checked, b.size - checked);
        checked = b.size + 4;
        put_word(file, checksum);
    }
    fclose(file);
    return b;
}

static size_t read_file(void *file, void *bytes, size_t count) { return fread(bytes, 1, count, file); }
static int write_file(void *file, const void *bytes, size_t count) { return fwrite(bytes, 1, count, file) != count; }

/* No bytes if the file is refused. */
static buffer rewrite(buffer given, ft_error *damage) {
    buffer b;
    FILE *in = fmemopen(given.bytes, given.size, "r"), *out = open_memstream(&b.bytes, &b.size);
    ft_parts parts = {0};
    if (ft_ftap_read((ft_ftap_source){read_file, in}, &parts, damage, NULL) == FT_OK) {
        REQUIRE(ft_parts_finish(&parts, NULL) == FT_OK);
        REQUIRE(ft_ftap_write_parts(&parts, &(ft_sink){write_file, out}, NULL) == FT_OK);
    }
    ft_parts_clear(&parts);
    fclose(in);
    fclose(out);
    return b;
}

static void merge(buffer given) {
    FILE *file = fmemopen(given.bytes, given.size, "r");
    ft_parts parts = {0};
    ft_trace *trace = ft_trace_new();
    ft_merged merged = {0};
    if (ft_ftap_read((ft_ftap_source){read_file, file}, &parts, &(ft_error){0}, NULL) == FT_OK) {
        REQUIRE(ft_parts_finish(&parts, NULL) == FT_OK);
        REQUIRE(ft_merge_parts(&parts, SIZE_MAX, trace, &merged, NULL) == FT_OK);
    }
    for (size_t i = 0; i < trace->count; i++) {
        const ft_transfer *t = &trace->transfers[i];
        REQUIRE(t->start_ns >= 0 && t->start_ns <= t->end_ns && t->flow < merged.flow_count);
    }
    free(merged.flows);
    ft_trace_free(trace);
    ft_parts_clear(&parts);
    fclose(file);
}

/* No transfer starts before the time that the index gives for its block. */
static void compare_with_index(buffer given) {
    FILE *file = fmemopen(given.bytes, given.size, "r");
    const ft_ftap_source source = {read_file, file};
    ft_ftap_index index = {0};
    ft_parts parts = {0};
    if (ft_ftap_make_index(source, &index) && fseek(file, 0, SEEK_SET) == 0 &&
        ft_ftap_read(source, &parts, &(ft_error){0}, NULL) == FT_OK && parts.count) {
        const ft_trace *trace = parts.at[0]->trace;
        for (size_t block = 0, row = 0; block < index.count; block++)
            for (size_t i = 0; i < index.blocks[block].rows && row < trace->count; i++)
                REQUIRE(trace->transfers[row++].start_ns >= index.blocks[block].earliest_ns);
    }
    free(index.blocks);
    ft_parts_clear(&parts);
    fclose(file);
}

static void check(buffer given) {
    compare_with_index(given);
    ft_error damage;
    const buffer first = rewrite(given, &damage);
    if (first.size) {
        const buffer second = rewrite(first, &damage);
        REQUIRE(damage.code == FT_OK && second.size == first.size && !memcmp(first.bytes, second.bytes, first.size));
        free(second.bytes);
    }
    free(first.bytes);
    const memory_file file = memory_file_of(given.bytes, given.size);
    fuzz_load(file.path, &(ft_input_options){.size = sizeof(ft_input_options), .from = given.size % 4 ? NULL : "50us"});
    close(file.fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (ft_ftap_sniff(data, size)) {
        check((buffer){(char *)data, size});
    } else {
        const buffer wrapped = wrap(data, size);
        merge(wrapped);
        if (crc32_z(0, data, size) % 32 == 0) check(wrapped); /* which is far slower */
        free(wrapped.bytes);
    }
    return 0;
}
