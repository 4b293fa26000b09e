/* A PyTorch profiler trace, replayed on a small fabric. */
#include "fuzz.h"

#include <fabtap/synth.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const memory_file file = memory_file_of(data, size);
    const char *const keys[][2] = {{"profile", file.path}, {"nodes", "4"}, {"gpus_per_node", "2"}, {"steps", "2"}};
    ft_synth *synth = ft_synth_new();
    REQUIRE(synth);
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        REQUIRE(ft_synth_set(synth, keys[i][0], keys[i][1], NULL) == FT_OK);
    ft_trace *trace;
    ft_error err = {0};
    if (ft_synth_trace(synth, &trace, &err) == FT_OK)
        REQUIRE(ft_trace_totals(trace)->origin == FT_ORIGIN_GENERATED);
    else
        REQUIRE(*err.message);
    ft_trace_free(trace);
    ft_synth_free(synth);
    close(file.fd);
    return 0;
}
