/* From the name of a metric and the labels of a series to the counter of a port. Prometheus's JSON, the legends of a
 * wide table and the columns of a long one all name ports in this way. */
#ifndef FT_INPUT_EXPORTS_SERIES_H
#define FT_INPUT_EXPORTS_SERIES_H

#include "input/exports/exports.h"

/* The name under which a series without one can be renamed. */
#define FT_UNNAMED_METRIC "value"

typedef struct {
    ft_port_kind kind;           /* FT_PORT_KINDS if the name does not say */
    ft_port_direction direction; /* FT_PORT_DIRECTIONS if the name does not say */
    ft_reading_unit unit;
    double scale;       /* bytes in one unit of a value */
    const char *source; /* shared by a metric's two directions; a string constant */
} ft_metric;

/* metrics.c. False for a name that is not known to count a port's bytes. FT_UNNAMED_METRIC is known. */
bool ft_metric_named(const char *name, const ft_renames *renames, ft_metric *metric);
/* metrics.c. For words such as "tx", "in" and "received"; else FT_PORT_DIRECTIONS. */
ft_port_direction ft_direction_named(const char *word);

/* The labels that are read. The first two are columns of a long table only. */
enum {
    FT_LABEL_TIME,
    FT_LABEL_VALUE,
    FT_LABEL_METRIC,
    FT_LABEL_DIRECTION,
    FT_LABEL_HOST,
    FT_LABEL_SWITCH,
    FT_LABEL_AGENT, /* the switch that an SNMP or gNMI collector polled */
    FT_LABEL_INSTANCE,
    FT_LABEL_DEVICE,
    FT_LABEL_IF_NAME, /* an interface as SNMP and gNMI name it */
    FT_LABEL_INTERFACE,
    FT_LABEL_PORT,
    FT_LABEL_GPU,
    FT_LABEL_LINK,
    FT_LABEL_COUNT
};

/* ft_header_add() for those labels. */
void ft_add_label(ft_header *labels, const ft_renames *renames, int field, const char *name);

/* The value of each label. One that is absent is NULL or empty. */
typedef struct {
    const char *of[FT_LABEL_COUNT];
} ft_series_labels;

/* Set `metric`, zero the rest, and then open it or skip it. */
typedef struct {
    ft_metric metric;
    uint32_t counter; /* FT_NONE if the series is left out, as that of a loopback device is */
    bool is_open;
    uint64_t labels_hash; /* for the reader's own use */
} ft_port_series;

ft_status ft_port_series_open(ft_exports *e, const ft_series_labels *labels, ft_port_series *series, ft_error *err);
/* For a metric that is not known. */
void ft_port_series_skip(ft_exports *e, const char *metric, ft_port_series *series);
/* `value` is in bytes. */
ft_status ft_port_series_add(ft_exports *e, const ft_port_series *series, int64_t time_ns, uint64_t value,
                             ft_error *err);

/* At the end of a file: adds a note about skipped metrics, or fails if it had no others. */
ft_status ft_report_skipped_series(const ft_exports *e, ft_error *err);

/* Two metrics of one device may count the same bytes under different names for the port. This keeps one of them. */
ft_status ft_drop_rival_series(ft_exports *e, ft_error *err);

#endif
