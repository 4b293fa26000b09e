/* Any file, all the way to the reports: telling formats apart, .ftap, following flows, and the audit. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const memory_file file = memory_file_of(data, size);
    fuzz_load(file.path, NULL);
    fuzz_load(file.path, &(ft_input_options){sizeof(ft_input_options), .keep_facts = true});
    close(file.fd);
    return 0;
}
