#include "input/flow/dpi.h"

#include <ndpi_api.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define NDPI_SINCE(major, minor) (NDPI_MAJOR * 100 + NDPI_MINOR >= (major)*100 + (minor))

enum { SHOWN_BYTES = 4096, SLACK_BYTES = 256 /* some dissectors look a little past the end */ };

struct ft_dpi {
    struct ndpi_detection_module_struct *module;
    _Alignas(8) uint8_t packet[SHOWN_BYTES + SLACK_BYTES];
};

ft_status ft_dpi_declared_licence(ft_dpi_licence *licence, ft_error *err) {
    static const char *const WORDS[] = {
        [FT_DPI_LGPL] = "lgpl", [FT_DPI_NOT_FOR_PROFIT] = "not-for-profit", [FT_DPI_COMMERCIAL] = "commercial"};
    const char *word = getenv("FABTAP_NDPI_LICENSE");
    *licence = FT_DPI_LGPL;
    if (!word || !*word) return FT_OK;
    for (size_t i = 0; i < FT_COUNT(WORDS); i++) {
        if (strcmp(word, WORDS[i]) != 0) continue;
        *licence = (ft_dpi_licence)i;
        return FT_OK;
    }
    return ft_fail(err, FT_ERR_ARGUMENT, "FABTAP_NDPI_LICENSE is '%.100s'; it takes lgpl, not-for-profit or commercial",
                   word);
}

static struct ndpi_detection_module_struct *new_module(void) {
#if NDPI_SINCE(6, 0)
    /* nDPI's name for the first speaks of profit, but it only leaves out the dissectors that are not under the LGPL. */
    static const enum ndpi_license_type TYPES[] = {[FT_DPI_LGPL] = NDPI_LICENSE_FOR_PROFIT_LGPL,
                                                   [FT_DPI_NOT_FOR_PROFIT] = NDPI_LICENSE_NOT_FOR_PROFIT_LGPL,
                                                   [FT_DPI_COMMERCIAL] = NDPI_LICENSE_FOR_PROFIT_DUAL_LICENSE};
    ft_dpi_licence licence;
    (void)ft_dpi_declared_licence(&licence, NULL);
    return ndpi_init_detection_module(NULL, TYPES[licence]);
#else
    return ndpi_init_detection_module(0);
#endif
}

ft_dpi *ft_dpi_new(void) {
    static pthread_mutex_t setting_up = PTHREAD_MUTEX_INITIALIZER; /* nDPI fills tables of its own meanwhile */
    ft_dpi *dpi = calloc(1, sizeof *dpi);
    if (!dpi) return NULL;
    pthread_mutex_lock(&setting_up);
    dpi->module = new_module();
#if !NDPI_SINCE(5, 0)
    NDPI_PROTOCOL_BITMASK all;
    NDPI_BITMASK_SET_ALL(all);
    if (dpi->module) ndpi_set_protocol_detection_bitmask2(dpi->module, &all);
#endif
    if (dpi->module) ndpi_finalize_initialization(dpi->module);
    pthread_mutex_unlock(&setting_up);
    if (dpi->module) return dpi;
    free(dpi);
    return NULL;
}

void ft_dpi_free(ft_dpi *dpi) {
    if (dpi) ndpi_exit_detection_module(dpi->module);
    free(dpi);
}

ft_inspection *ft_inspection_new(void) {
    const size_t size = ndpi_detection_get_sizeof_ndpi_flow_struct();
    void *flow = ndpi_flow_malloc(size);
    return flow ? memset(flow, 0, size) : NULL;
}

/* The protocol on the wire, such as TLS, and not the service that nDPI infers behind it. */
static ft_application application_of(ndpi_protocol result, bool guessed) {
#if NDPI_SINCE(4, 12)
    const uint16_t outer = result.proto.master_protocol, inner = result.proto.app_protocol;
#else
    const uint16_t outer = result.master_protocol, inner = result.app_protocol;
#endif
    return (ft_application){outer ? outer : inner, guessed};
}

/* nDPI ignores a packet that is shorter than its length field, as most captured headers are. So it gets a copy whose
 * length field matches. */
static uint16_t copy_packet(ft_dpi *dpi, const ft_packet *p) {
    const bool ipv4 = p->ip[0] >> 4 == 4;
    const size_t field_at = ipv4 ? 2 : 4, uncounted = ipv4 ? 0 : 40;
    const size_t stated = (size_t)p->ip[field_at] << 8 | p->ip[field_at + 1];
    size_t length = (size_t)(p->captured_end - p->ip);
    if (stated && stated + uncounted < length) length = stated + uncounted;
    if (length > SHOWN_BYTES) length = SHOWN_BYTES;
    memcpy(dpi->packet, p->ip, length);
    memset(dpi->packet + length, 0, SLACK_BYTES);
    dpi->packet[field_at] = (uint8_t)((length - uncounted) >> 8);
    dpi->packet[field_at + 1] = (uint8_t)(length - uncounted);
    return (uint16_t)length;
}

ft_application ft_inspect(ft_dpi *dpi, ft_inspection *inspection, const ft_packet *p) {
    struct ndpi_flow_struct *flow = (struct ndpi_flow_struct *)inspection;
    const uint16_t length = copy_packet(dpi, p);
    const uint64_t time_ms = (uint64_t)p->time_ns / 1000000;
#if NDPI_SINCE(4, 6)
    return application_of(ndpi_detection_process_packet(dpi->module, flow, dpi->packet, length, time_ms, NULL), false);
#else
    return application_of(ndpi_detection_process_packet(dpi->module, flow, dpi->packet, length, time_ms), false);
#endif
}

ft_application ft_inspection_end(ft_dpi *dpi, ft_inspection *inspection) {
    struct ndpi_flow_struct *flow = (struct ndpi_flow_struct *)inspection;
#if NDPI_SINCE(5, 0)
    const ndpi_protocol result = ndpi_detection_giveup(dpi->module, flow);
#elif NDPI_SINCE(4, 10)
    const ndpi_protocol result = ndpi_detection_giveup(dpi->module, flow, &(uint8_t){0});
#else
    const ndpi_protocol result = ndpi_detection_giveup(dpi->module, flow, 1, &(uint8_t){0});
#endif
    ndpi_flow_free(flow);
    return application_of(result, true);
}

const char *ft_application_name(ft_dpi *dpi, ft_application application) {
    return dpi && application.id ? ndpi_get_proto_name(dpi->module, application.id) : NULL;
}
