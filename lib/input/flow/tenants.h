/* Distinguishes tenants that reuse addresses in different VLANs or VXLANs from one conversation that a mirror shows
 * under several tags.
 *
 * An address is one host in every network, until two networks are found to hold different tenants. Two networks become
 * suspect when both carry traffic between the same two addresses, or when different interfaces send from one address.
 * Votes clear them: packets that show in both, flows that go on from one to the other, and answers that come back in
 * the other. */
#ifndef FT_INPUT_FLOW_TENANTS_H
#define FT_INPUT_FLOW_TENANTS_H

#include "input/flow/table.h"

/* A tenant is named by its network. The first to use an address is tenant 0, so untagged frames need another name. */
#define FT_UNTAGGED_TENANT (UINT64_C(1) << 63)

enum { FT_MAX_NETWORKS = 1 << 16, FT_MAX_ADDRESS_USES = 1 << 20, FT_MAX_USES_OF_AN_ADDRESS = 256 };

typedef struct {
    ft_network id;
    bool has_own_tenant;
    uint32_t rival;       /* the network that it is suspected to differ from, or FT_NONE */
    uint32_t packets;     /* under that suspicion */
    int64_t suspected_ns; /* since when */
} ft_known_network;

/* The use of an address in one network. The uses of an address are chained in the order in which they were seen. */
typedef struct {
    ft_network tenant;
    uint64_t sender;        /* a hash of the interface that it sent from before any router, or 0 */
    uint32_t network, next; /* indexes; `next` is FT_NONE at the end */
    uint8_t address[16], family;
    bool is_first;
} ft_address_use;

typedef struct {
    int64_t first_ns;
    uint32_t score;
    bool settled;
} ft_votes;

/* A zeroed struct knows nothing. Past its limits an address stays one host. */
typedef struct {
    ft_known_network *networks;
    ft_address_use *uses;
    ft_votes *votes;
    size_t network_count, network_capacity, use_count, use_capacity, vote_count, vote_capacity;
    ft_map networks_by_id, uses_by_address, votes_by_networks;
    ft_map pairs; /* to the first network that carried each ordered pair of addresses */
} ft_tenants;

void ft_tenants_clear(ft_tenants *t);

/* Iterate over the uses of an address. Both give NULL at the end. */
const ft_address_use *ft_first_use(const ft_tenants *t, ft_family family, const uint8_t address[16]);
static inline const ft_address_use *ft_next_use(const ft_tenants *t, const ft_address_use *use) {
    return use->next == FT_NONE ? NULL : &t->uses[use->next];
}

ft_network ft_tenant_of(const ft_tenants *t, ft_family family, const uint8_t address[16], ft_network network);

/* Call it for the first packet of a flow. Tags are compared only within one `view`, which is 0 unless the packet is a
 * sample. `sibling` is a network that has a flow with the same addresses and ports, or NULL. False when memory runs
 * out. */
bool ft_tenants_meet(ft_tenants *t, const ft_packet *p, uint64_t view, const ft_network *sibling);

/* Adds a vote on whether two networks show the same traffic. `*regrouped` says whether that has changed any tenant.
 * False when memory runs out. */
bool ft_tenants_vote(ft_tenants *t, ft_network a, ft_network b, bool same, int64_t time_ns, bool *regrouped);
bool ft_show_same_traffic(const ft_tenants *t, ft_network a, ft_network b);
bool ft_hold_different_tenants(const ft_tenants *t, ft_network a, ft_network b);
bool ft_is_suspected(const ft_tenants *t, ft_network network);

/* Whether the key's network has carried anything the other way between its addresses. */
bool ft_carries_reverse(const ft_tenants *t, const ft_flow_key *key);

/* Whether, in that network, the packet's source address belongs to another interface. */
bool ft_has_another_sender(const ft_tenants *t, ft_network network, const ft_packet *p);

/* Call the first for each packet of an ambiguous flow that gave no vote, and the second at the end of the input. Both
 * tell whether two suspect networks were found to hold different tenants, after which ft_tenant_of() may answer
 * differently. */
bool ft_tenants_weigh(ft_tenants *t, ft_network network, int64_t time_ns);
bool ft_tenants_conclude(ft_tenants *t);

/* Forgets the addresses that no flow uses, unless they are reused. False when memory runs out. */
bool ft_tenants_forget(ft_tenants *t, const ft_flow_table *table);

#endif
