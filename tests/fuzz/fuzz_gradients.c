/* Any file as a capture of gradients, all the way to the reports. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const memory_file file = memory_file_of(data, size);
    fuzz_gradients(file.path, &(ft_gradient_options){.size = sizeof(ft_gradient_options)});
    close(file.fd);
    return 0;
}
