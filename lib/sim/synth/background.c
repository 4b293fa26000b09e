#include "sim/synth/background.h"

enum { REQUEST_BYTES = 400 };

/* Replies are log-normal: most are small, and most bytes are in the few large ones. */
static const double MEAN_REPLY_BYTES = 100e3, REPLY_SPREAD = 1.5;

static int64_t next_request_ns(ft_background *b, int64_t after_ns) {
    double rate = b->net.fabric->spec->background_rate;
    if (rate == 0) return FT_END_OF_TIME_NS;
    double mean_s = 8 * (MEAN_REPLY_BYTES + REQUEST_BYTES) / rate;
    return ft_after(after_ns, 1 + ft_ns_of(-mean_s * log1p(-ft_random_uniform(&b->net.random))));
}

void ft_background_open(ft_background *b, ft_synth_fabric *fabric) {
    const ft_synth_spec *spec = fabric->spec;
    b->layout = (ft_job_spec){.nodes = spec->background_hosts, .gpus_per_node = 1, .rails = 1, .sites = 1};
    ft_net_open(&b->net, fabric, &b->layout);
    b->request_ns = next_request_ns(b, EPOCH_NS);
    b->backup_ns = spec->backup_every > 0 ? EPOCH_NS + ft_ns_of(spec->backup_every / 2) : FT_END_OF_TIME_NS;
}

static ft_moment stream(ft_net *net, uint32_t from, uint32_t to, double bytes, ft_moment ready) {
    ft_op op = {OP_STREAM, {from, 1, 1}, to, .bytes = (uint64_t)ceil(bytes)};
    return ft_net_submit(net, &op, &ready, ft_moment_at(0));
}

static void add_next(ft_background *b) {
    ft_net *net = &b->net;
    const ft_synth_spec *spec = net->fabric->spec;
    uint32_t hosts = b->layout.nodes;

    if (b->backup_ns < b->request_ns) {
        stream(net, 0, ft_storage_rank(&b->layout), spec->backup_size, ft_moment_at(b->backup_ns));
        b->backup_ns = ft_after(b->backup_ns, ft_ns_of(spec->backup_every));
    } else if (b->request_ns < FT_END_OF_TIME_NS) {
        uint32_t client = (uint32_t)ft_random_below(&net->random, hosts);
        uint32_t server = (client + 1 + (uint32_t)ft_random_below(&net->random, hosts - 1)) % hosts;
        double bytes = MEAN_REPLY_BYTES * exp(REPLY_SPREAD * (ft_random_normal(&net->random) - REPLY_SPREAD / 2));
        stream(net, server, client, bytes, stream(net, client, server, REQUEST_BYTES, ft_moment_at(b->request_ns)));
        b->request_ns = next_request_ns(b, b->request_ns);
    }
}

int64_t ft_background_advance(ft_background *b, size_t count) {
    ft_net_begin(&b->net);
    while (count--) add_next(b);
    ft_net_run(&b->net);
    return b->backup_ns < b->request_ns ? b->backup_ns : b->request_ns;
}
