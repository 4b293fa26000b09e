/* A source's status in JSON. */
#ifndef FT_INPUT_LIVE_STATUS_H
#define FT_INPUT_LIVE_STATUS_H

#include <fabtap/live.h>

#include <jansson.h>

json_t *ft_source_json(const ft_live_options *options, const ft_live_status *status);

#endif
