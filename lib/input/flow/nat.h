/* A connection that a mirror shows both before and after address translation is one flow between its true ends: the
 * sender as it was before, and the receiver as it is after. */
#ifndef FT_INPUT_FLOW_NAT_H
#define FT_INPUT_FLOW_NAT_H

#include "input/flow/recent.h"
#include "input/flow/table.h"

typedef struct {
    uint64_t fingerprint; /* of a key on the wire */
    ft_flow_key key;      /* the true one */
} ft_translation;

typedef struct {
    uint64_t hash; /* of the fields that translation leaves unchanged */
    int64_t time_ns;
    uint32_t flow;
    uint8_t hop_limit;
} ft_recent_datagram;

enum { FT_RECENT_DATAGRAMS = 1024 };

/* A zeroed struct knows none. */
typedef struct {
    ft_recent_datagram datagrams[FT_RECENT_DATAGRAMS];
    ft_translation *translations;
    size_t count, capacity;
    ft_map by_fingerprint;
} ft_nat;

void ft_nat_clear(ft_nat *nat);

/* Gives the key the true ends of its flow. */
void ft_nat_undo(const ft_nat *nat, const ft_flow_table *table, ft_flow_key *key);

/* The flow that has just shown this packet on the other side of a translator, or NULL. `own` is the flow of the
 * packet's key, or NULL. `*proven` is set once the two are beyond doubt one connection. */
ft_flow *ft_nat_find_original(const ft_nat *nat, const ft_recent *recent, const ft_flow_table *table,
                              const ft_flow *own, const ft_packet *p, bool *proven);

/* Remembers a packet for which ft_nat_find_original() found nothing. */
void ft_nat_note(ft_nat *nat, const ft_flow *flow, const ft_packet *p);

/* Records the translation between a packet and its original flow, and gives their true key. False when memory runs
 * out. */
bool ft_nat_learn(ft_nat *nat, const ft_flow_table *table, const ft_flow *other, const ft_packet *p,
                  ft_flow_key *true_key);

/* Forgets the translations of flows that have left the table. False when memory runs out. */
bool ft_nat_forget(ft_nat *nat, const ft_flow_table *table);

#endif
