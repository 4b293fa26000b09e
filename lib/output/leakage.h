/* What the reports of `leakage` and `score` share. */
#ifndef FT_OUTPUT_LEAKAGE_H
#define FT_OUTPUT_LEAKAGE_H

#include "base/units.h"
#include "base/writer.h"

#include <fabtap/leakage.h>

/* leakage_json.c */
json_t *ft_leakage_json(const ft_leakage *study);
/* To six decimals; null if it is not finite. */
json_t *ft_json_figure(double value);
/* Adds `name`, `name_low` and `name_high`, and `name_reason` if it is unknown. */
json_t *ft_json_with_interval(json_t *object, const char *name, ft_estimate estimate);

/* leakage_text.c */
void ft_put_leakage_text(ft_writer *w, const ft_leakage *study);

#endif
