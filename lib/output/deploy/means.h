/* How a defense can be deployed, as every report says it. */
#ifndef FT_OUTPUT_DEPLOY_MEANS_H
#define FT_OUTPUT_DEPLOY_MEANS_H

#include "base/units.h"

#include <jansson.h>

/* FT_DEPLOY_ bits as "torch+shaper", or "-" for none. */
ft_shown ft_show_means(uint32_t means);
/* "with shaper for TCP, and with gateway for RDMA". It returns `text`. */
enum { FT_MEANS_WORDS_BYTES = 128 };
const char *ft_means_words(uint32_t over_tcp, uint32_t over_rdma, char text[FT_MEANS_WORDS_BYTES]);
/* {"tcp": ["shaper"], "rdma": ["gateway"]} */
json_t *ft_means_json(uint32_t over_tcp, uint32_t over_rdma);

#endif
