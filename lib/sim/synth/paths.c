/* A job's NICs, and the connections between them. */
#include "sim/synth/net.h"

#include "base/array.h"

#include <stdlib.h>

enum {
    TCP_HEADER_BYTES = 52,
    ROCE_HEADER_BYTES = 60,
    LARGEST_PATH_MTU = 4096,
    NCCL_CLEAR_TO_SEND_BYTES = 64,
    NCCL_SOCKET_SIZE_BYTES = 4,
    GLOO_PREAMBLE_BYTES = 48
};

static ft_nic *new_nics(uint32_t count, double bits_each_s) {
    ft_nic *nics = calloc(count, sizeof *nics);
    for (uint32_t i = 0; nics && i < count; i++) nics[i].out = nics[i].in = (ft_port){.bytes_each_s = bits_each_s / 8};
    return nics;
}

void ft_net_open(ft_net *net, ft_synth_fabric *fabric, const ft_job_spec *job) {
    *net = (ft_net){fabric, job, .random = {ft_mix(ft_pair_key(fabric->spec->seed, fabric->host_count))},
                    .first_host = fabric->host_count, .nic_count = (job->nodes + job->servers) * job->rails};
    net->congestion_seed = ft_random_bits(&net->random);
    fabric->host_count += net->nic_count + (job->fault ? OUTSIDERS : 0);
    net->nics = new_nics(net->nic_count + 1 + OUTSIDERS, fabric->spec->link_rate);
    net->sites = new_nics(job->sites, job->wan_rate);
    ft_net_allocated(net, net->nics && net->sites);
}

void ft_net_clear(ft_net *net) {
    free(net->nics);
    free(net->sites);
    free(net->paths);
    free(net->errands);
    free(net->moments);
    free(net->crossings);
    free(net->trains);
    ft_map_clear(&net->paths_by_key);
    ft_schedule_clear(&net->schedule);
    ft_route_clear(&net->route);
    *net = (ft_net){0};
}

uint32_t ft_storage_rank(const ft_job_spec *job) { return (job->nodes + job->servers) * job->gpus_per_node; }

uint32_t ft_net_host(const ft_net *net, uint32_t nic) {
    return nic == net->nic_count ? STORAGE_HOST : net->first_host + nic - (nic > net->nic_count);
}

static bool is_tapped(const ft_net *net, uint32_t nic) {
    const ft_synth_spec *spec = net->fabric->spec;
    if (spec->view == VIEW_FABRIC) return true;
    if (nic >= net->nic_count || nic % net->job->rails != spec->view_rail) return false;
    return spec->view == VIEW_RAIL || (net->job == spec->jobs && nic / net->job->rails == spec->view_node);
}

/* Parameter servers and storage are taken to be as near to every site as its own nodes. */
static bool crosses_sites(const ft_job_spec *job, uint32_t src, uint32_t dst) {
    uint32_t nics = job->nodes * job->rails, each_site = nics / job->sites;
    return src < nics && dst < nics && src / each_site != dst / each_site;
}

static uint16_t path_mtu(uint32_t room_bytes) {
    uint16_t mtu = LARGEST_PATH_MTU;
    while (mtu > room_bytes) mtu /= 2;
    return mtu;
}

static void choose_framing(const ft_synth_spec *spec, bool of_library, ft_synth_path *path) {
    if (spec->transport == TRANSPORT_INFINIBAND) {
        path->carrier = FT_CARRIER_INFINIBAND;
        path->segment_bytes = path_mtu(spec->mtu);
        path->adaptive = of_library;
    } else if (spec->transport == TRANSPORT_ROCE && of_library) {
        path->carrier = FT_CARRIER_ROCE;
        path->segment_bytes = path_mtu(spec->mtu - ROCE_HEADER_BYTES);
    } else {
        path->carrier = FT_CARRIER_TCP;
        path->segment_bytes = (uint16_t)(spec->mtu - TCP_HEADER_BYTES);
    }
    if (!of_library) return;
    if (spec->transport == TRANSPORT_GLOO) {
        path->header_bytes = 2 * GLOO_PREAMBLE_BYTES; /* the sender's notice, and the one in front of the data */
        path->ready_bytes = GLOO_PREAMBLE_BYTES;
        path->skips_empty = true;
    } else if (spec->transport == TRANSPORT_SOCKETS) {
        path->header_bytes = NCCL_SOCKET_SIZE_BYTES;
    } else {
        path->ready_bytes = NCCL_CLEAR_TO_SEND_BYTES;
    }
}

static ft_preamble_kind preamble_of(const ft_synth_spec *spec, const ft_op *op) {
    if (spec->telemetry == TELEMETRY_INT) return FT_PREAMBLE_INT;
    if (spec->protection != FT_ENCRYPTION_NONE)
        return spec->protection == FT_ENCRYPTION_TLS ? FT_PREAMBLE_TLS : FT_PREAMBLE_NONE;
    if (op->kind == OP_STREAM) return op->communicator == STREAM_STORE ? FT_PREAMBLE_STORE : FT_PREAMBLE_HTTP;
    return spec->transport == TRANSPORT_GLOO ? FT_PREAMBLE_GLOO : FT_PREAMBLE_FLOATS;
}

static bool open_connection(ft_net *net, uint32_t a, uint32_t b, const ft_op *op) {
    const bool of_library = op->kind != OP_STREAM;
    const ft_synth_spec *spec = net->fabric->spec;
    if (!FT_RESERVE(net->paths, net->path_capacity, net->path_count + 2)) return false;
    ft_synth_path path = {a, b, 2 * net->fabric->connection_count++, .crosses_sites = crosses_sites(net->job, a, b),
                          .seen = is_tapped(net, a) || is_tapped(net, b)};
    path.latency_ns = ft_ns_of(path.crosses_sites ? net->job->wan_latency : spec->latency);
    choose_framing(spec, of_library, &path);
    path.preamble = (uint8_t)preamble_of(spec, op);
    net->paths[net->path_count++] = path;
    path.src = b, path.dst = a, path.flow++;
    net->paths[net->path_count++] = path;
    if (of_library) net->nics[a].used = net->nics[b].used = true;
    return true;
}

/* Traffic leaves on the receiver's rail, relayed inside the sender's node if need be, as NCCL's PXN does. NCCL opens a
 * connection for each direction; Gloo and other programs use one for both. */
uint32_t ft_net_path(ft_net *net, const ft_op *op, const ft_synth_link *link) {
    const ft_job_spec *job = net->job;
    uint32_t storage = ft_storage_rank(job), gpus = job->gpus_per_node;
    uint32_t rail = (link->to >= storage ? link->from : link->to) % gpus * job->rails / gpus;
    uint32_t src =
        link->from >= storage ? net->nic_count + (link->from - storage) / gpus : link->from / gpus * job->rails + rail;
    uint32_t dst =
        link->to >= storage ? net->nic_count + (link->to - storage) / gpus : link->to / gpus * job->rails + rail;
    bool of_library = op->kind != OP_STREAM, two_way = !of_library || net->fabric->spec->transport == TRANSPORT_GLOO;
    bool reversed = two_way && link->from > link->to;
    uint64_t key = ft_mix(reversed ? ft_pair_key(link->to, link->from) : ft_pair_key(link->from, link->to));
    key = ft_mix(key + ft_pair_key(op->communicator, link->channel)) + ft_pair_key(net->incarnation, of_library);
    uint32_t first = ft_map_intern(&net->paths_by_key, key, (uint32_t)net->path_count);
    bool opened = first < net->path_count ||
                  (first != FT_NONE && open_connection(net, reversed ? dst : src, reversed ? src : dst, op));
    return ft_net_allocated(net, opened) ? first + reversed : FT_NONE;
}
