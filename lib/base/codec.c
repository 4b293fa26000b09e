#include "base/codec.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

static bool is_gzip(const uint8_t *magic) { return memcmp(magic, "\x1F\x8B\x08", 3) == 0; }

/* RFC 8878: a frame, or a skippable frame such as pzstd begins with. */
static bool is_zstd(const uint8_t *magic) {
    bool skippable = (magic[0] & 0xF0) == 0x50 && memcmp(magic + 1, "\x2A\x4D\x18", 3) == 0;
    return skippable || memcmp(magic, "\x28\xB5\x2F\xFD", 4) == 0;
}

bool ft_is_compressed(const uint8_t magic[FT_CODEC_MAGIC_BYTES]) { return is_gzip(magic) || is_zstd(magic); }

ft_codec *ft_codec_new(const uint8_t magic[FT_CODEC_MAGIC_BYTES]) {
    ft_codec *codec = calloc(1, sizeof *codec);
    if (!codec) return NULL;
    if (is_gzip(magic)) {
        codec->gzip = calloc(1, sizeof *codec->gzip);
        if (codec->gzip && inflateInit2(codec->gzip, 16 + MAX_WBITS) == Z_OK) return codec;
    } else {
        codec->zstd = ZSTD_createDCtx();
        if (codec->zstd) return codec;
    }
    ft_codec_free(codec);
    return NULL;
}

void ft_codec_free(ft_codec *codec) {
    if (!codec) return;
    if (codec->gzip) inflateEnd(codec->gzip);
    free(codec->gzip);
    ZSTD_freeDCtx(codec->zstd);
    free(codec);
}

static size_t run_gzip(ft_codec *codec, uint8_t *out, size_t room) {
    /* Like gzip itself, accept the zeros that block devices and tar leave after a member. */
    while (!codec->mid_frame && codec->used < codec->filled && codec->input[codec->used] == 0) codec->used++;
    if (!codec->mid_frame && codec->used == codec->filled) return 0;
    z_stream *z = codec->gzip;
    z->next_in = codec->input + codec->used;
    z->avail_in = (uInt)(codec->filled - codec->used);
    z->next_out = out;
    z->avail_out = (uInt)room;
    int result = inflate(z, Z_NO_FLUSH);
    codec->used = codec->filled - z->avail_in;
    codec->mid_frame = result != Z_STREAM_END;
    if (result == Z_STREAM_END)
        inflateReset(z);
    else if (result != Z_OK && result != Z_BUF_ERROR)
        codec->fault = z->msg ? z->msg : zError(result);
    return (size_t)(z->next_out - out);
}

static size_t run_zstd(ft_codec *codec, void *out, size_t room) {
    if (!codec->mid_frame && codec->used == codec->filled) return 0;
    ZSTD_inBuffer from = {codec->input, codec->filled, codec->used};
    ZSTD_outBuffer to = {out, room, 0};
    size_t result = ZSTD_decompressStream(codec->zstd, &to, &from);
    codec->used = from.pos;
    codec->mid_frame = result != 0;
    if (ZSTD_isError(result)) codec->fault = ZSTD_getErrorName(result);
    return to.pos;
}

size_t ft_codec_run(ft_codec *codec, uint8_t *out, size_t room) {
    return codec->gzip ? run_gzip(codec, out, room) : run_zstd(codec, out, room);
}
