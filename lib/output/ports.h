/* What reports say of the counters of ports. */
#ifndef FT_OUTPUT_PORTS_H
#define FT_OUTPUT_PORTS_H

#include "base/json.h"
#include "base/writer.h"

#include <fabtap/analysis.h>

/* For `flows`: the `most` busiest ports, with the bytes that each sent and received. The text is empty without ports.
 */
void ft_put_ports(ft_writer *w, const ft_trace *trace, size_t most);
json_t *ft_ports_json(const ft_trace *trace, size_t most);

/* For `analyze`: how much of the ports' traffic shows no steps. The sentence, which has no full stop, is NULL if nearly
 * all has steps. */
typedef struct {
    char text[400];
} ft_port_sentence;
const char *ft_unresolved_sentence(const ft_analysis *analysis, ft_port_sentence *buffer);
json_t *ft_port_coverage_json(const ft_analysis *analysis);

#endif
