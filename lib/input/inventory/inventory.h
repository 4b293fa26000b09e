/* The file of --hosts, which names addresses. docs/hosts.md gives its forms. */
#ifndef FT_INPUT_INVENTORY_INVENTORY_H
#define FT_INPUT_INVENTORY_INVENTORY_H

#include "base/remarks.h"
#include "input/flow/hosts.h"

ft_status ft_read_inventory(ft_hosts *hosts, const char *path, ft_remarks *notes, ft_error *err);

#endif
