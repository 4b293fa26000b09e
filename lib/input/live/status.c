#include "input/live/status.h"

#include "base/json.h"
#include "base/writer.h"

json_t *ft_source_json(const ft_live_options *o, const ft_live_status *s) {
    const char *clock = s->hardware_timestamps ? "hardware" : "host";
    json_t *source =
        json_pack("{so so ss? so so so so}", "interface", ft_json_text(o->device), "file", ft_json_text(o->path),
                  "timestamps", o->device ? clock : NULL, "packets", ft_json_count(s->packets), "wire_bytes",
                  ft_json_count(s->wire_bytes), "dropped", ft_json_count_if(s->drops_known, s->dropped),
                  "interface_dropped", ft_json_count_if(s->drops_known, s->interface_dropped));
    if (s->drops_known) return source;
    return ft_json_with(source, "dropped_reason",
                        json_string(o->device ? "this device does not count drops" : "a file is replayed"));
}
