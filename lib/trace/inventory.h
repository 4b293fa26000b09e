/* What the operator knows of nodes and jobs. A trace may point to one, so that analysis can apply it to each job. */
#ifndef FT_TRACE_INVENTORY_H
#define FT_TRACE_INVENTORY_H

#include "base/arena.h"
#include "base/map.h"

/* Of a node or a job. 0 and NULL mean unknown. */
typedef struct {
    const char *dtype; /* "fp32", "bf16", "fp16" or "fp8" */
    const char *tenant;
    uint32_t gpus_per_node, rails, world_size;
} ft_known;

/* Fills in what `known` lacks. */
void ft_known_complete(ft_known *known, const ft_known *more);

typedef struct {
    const char *name;
    ft_known known;
    FT_LIST(uint32_t) jobs;
    FT_LIST(uint64_t) rail_names; /* hashed */
    uint32_t short_node;          /* the node gpu01 for gpu01.example.net, if there is one; else this node */
    uint32_t seen_nics;           /* the names in the input that stand for this node */
    bool seen_by_address;         /* they are addresses, so each is surely one NIC */
} ft_inventory_node;

typedef struct {
    const char *name;
    ft_known known;
    int64_t start_ns, end_ns; /* 0 and INT64_MAX if unknown */
    uint32_t node_count;
} ft_inventory_job;

/* A zeroed struct is empty. */
typedef struct ft_inventory {
    ft_arena arena;
    FT_LIST(ft_inventory_node) nodes;
    FT_LIST(ft_inventory_job) jobs;
    ft_map nodes_by_name;
    bool input_lacks_zone; /* the input's dates were read as UTC, but may be in local time */
} ft_inventory;

void ft_inventory_clear(ft_inventory *inventory);

/* Both need the guard of the inventory's arena. The first finds or adds a node; the second follows a renaming. */
uint32_t ft_inventory_add_node(ft_inventory *inventory, const char *name);
void ft_inventory_index_nodes(ft_inventory *inventory);

/* Sets each node's `short_node`, once all are added. */
void ft_inventory_link_short_names(ft_inventory *inventory);

/* The node that a host is or belongs to: gpu01, gpu01.example.net and gpu01:gpu3 all belong to gpu01. May be NULL. */
const ft_inventory_node *ft_inventory_node_of(const ft_inventory *inventory, const char *host);

#endif
