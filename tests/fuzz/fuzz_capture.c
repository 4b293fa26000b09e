/* gzip, zstd, pcap and pcapng. */
#include "fuzz.h"

#include "input/pcap/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    enum { MAX_RECORDS = 10000 };
    const memory_file file = memory_file_of(data, size);
    ft_stream stream;
    ft_reader reader = {0};
    ft_record batch[FT_BATCH];
    if (ft_stream_open(&stream, file.path, NULL) == FT_OK && ft_reader_open(&reader, &stream))
        for (size_t count; reader.records < MAX_RECORDS && (count = ft_reader_next(&reader, batch));)
            for (const ft_record *r = batch; r < batch + count; r++)
                REQUIRE(r->time_ns >= 0 && r->bytes >= stream.buffer->bytes &&
                        r->bytes + r->captured_bytes <= stream.at);
    ft_reader_close(&reader);
    ft_stream_close(&stream);
    close(file.fd);
    return 0;
}
