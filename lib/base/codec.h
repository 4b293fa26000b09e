/* gzip and zstd decompression behind one call. */
#ifndef FT_BASE_CODEC_H
#define FT_BASE_CODEC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { FT_CODEC_MAGIC_BYTES = 4, FT_CODEC_INPUT_BYTES = 1 << 17 };

typedef struct ft_codec {
    uint8_t input[FT_CODEC_INPUT_BYTES]; /* the caller refills it once `used` reaches `filled` */
    size_t used, filled;
    bool mid_frame;    /* the input may not end here */
    const char *fault; /* what is wrong with the data, or NULL */
    struct z_stream_s *gzip;
    struct ZSTD_DCtx_s *zstd;
} ft_codec;

bool ft_is_compressed(const uint8_t magic[FT_CODEC_MAGIC_BYTES]);

/* NULL when out of memory. */
ft_codec *ft_codec_new(const uint8_t magic[FT_CODEC_MAGIC_BYTES]);
void ft_codec_free(ft_codec *codec);

/* Gives the number of bytes written, which can be 0. Frames that follow one another make one stream. */
size_t ft_codec_run(ft_codec *codec, uint8_t *out, size_t room);

#endif
