/* A sample of a capture's packets that any other capture of the same packets would share: those with the smallest
 * hashes of the fields that no hop changes. */
#ifndef FT_INPUT_LOAD_SKETCH_H
#define FT_INPUT_LOAD_SKETCH_H

#include "input/load/loader.h"

typedef struct {
    uint64_t hash;
    int64_t time_ns;
    uint32_t source;
    bool ascending;  /* it goes from the lower address to the higher */
    bool may_repeat; /* so few bits tell it apart that a later packet can look the same */
} ft_landmark;

typedef struct {
    ft_landmark *at;
    size_t count, capacity;
} ft_landmarks;

/* Reads a whole capture, adds up to twice `size` landmarks, and sets the source's `ends` and `landmark_count`. */
ft_status ft_sketch(ft_loader *l, ft_source *source, size_t size, ft_landmarks *landmarks, ft_error *err);

/* clocks.c: aligns the sources by their `ends`, `first_ns`, `last_ns` and landmarks. It sorts the landmarks. */
ft_status ft_align_by_landmarks(ft_loader *l, ft_landmarks landmarks, ft_error *err);

/* By hash, then source, then time. */
void ft_sort_landmarks(ft_landmark *at, size_t count);

#endif
