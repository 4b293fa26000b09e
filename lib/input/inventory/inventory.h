/* The file of --hosts: names for addresses, and what is known of nodes and jobs. docs/hosts.md gives its forms. */
#ifndef FT_INPUT_INVENTORY_INVENTORY_H
#define FT_INPUT_INVENTORY_INVENTORY_H

#include "base/remarks.h"
#include "input/flow/hosts.h"

/* Gives `hosts` its names and its inventory. */
ft_status ft_read_inventory(ft_hosts *hosts, const char *path, ft_remarks *notes, ft_error *err);

/* Once all input is read: counts the NICs that were seen of each node, hides the names if the key has an id, and points
 * the hosts' trace to the inventory. `path` is for a note. */
ft_status ft_attach_inventory(ft_hosts *hosts, const ft_key *key, const char *path, ft_remarks *notes, ft_error *err);

#endif
