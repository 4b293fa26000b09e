/* A wrapper around nDPI, whose interface changes from one version to the next. */
#ifndef FT_INPUT_FLOW_DPI_H
#define FT_INPUT_FLOW_DPI_H

#include "base/error.h"
#include "input/decode/packet.h"

typedef struct ft_dpi ft_dpi;
typedef struct ft_inspection ft_inspection; /* of one connection, in both directions */

typedef struct {
    uint16_t id;  /* 0 if unknown */
    bool guessed; /* from ports or addresses, not from payload */
} ft_application;

/* From version 6, nDPI loads some dissectors only for users who make no profit, or who hold ntop's licence. */
typedef enum { FT_DPI_LGPL, FT_DPI_NOT_FOR_PROFIT, FT_DPI_COMMERCIAL } ft_dpi_licence;

/* What the user declared in FABTAP_NDPI_LICENSE. It is FT_DPI_LGPL, which claims nothing, unless that names another. */
ft_status ft_dpi_declared_licence(ft_dpi_licence *licence, ft_error *err);

/* Both give NULL when out of memory. */
ft_dpi *ft_dpi_new(void);
ft_inspection *ft_inspection_new(void);
void ft_dpi_free(ft_dpi *dpi);

static inline bool ft_can_inspect(const ft_packet *p) {
    return p->ip && !ft_is_rdma(p->key.protocol) && !(p->is & (FT_IS_LATER_FRAGMENT | FT_IS_SHALLOW));
}

/* Shows nDPI one packet. */
ft_application ft_inspect(ft_dpi *dpi, ft_inspection *inspection, const ft_packet *p);

/* Frees the inspection, and gives nDPI's final guess. */
ft_application ft_inspection_end(ft_dpi *dpi, ft_inspection *inspection);

/* NULL if unknown. */
const char *ft_application_name(ft_dpi *dpi, ft_application application);

#endif
