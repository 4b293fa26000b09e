/* The reports of `gradients`. */
#ifndef FT_OUTPUT_GRADIENTS_H
#define FT_OUTPUT_GRADIENTS_H

#include "base/writer.h"

#include <fabtap/gradients.h>

/* NULL when out of memory. */
json_t *ft_gradients_json(const ft_gradients *gradients);

void ft_put_gradients_text(ft_writer *w, const ft_gradients *gradients);

#endif
