/* What the fuzz targets share. A target aborts when a promise of the library is broken. */
#ifndef FUZZ_H
#define FUZZ_H

#include "support/memory_file.h"

#include <fabtap/flows.h>
#include <fabtap/gradients.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "broken: %s\n", #condition), abort()))

/* Loads a file and, if that works, checks the trace and writes every report. */
void fuzz_load(const char *path, const ft_input_options *options);

/* The same for the gradients in a file. */
void fuzz_gradients(const char *path, const ft_gradient_options *options);

#endif
