#include "options.h"

#include "base/clock.h"

#include <unistd.h>

enum { DEFAULT_PORT = 947, DEFAULT_PRIORITY = 50, MAX_PRIORITY = 99 };
enum { MIN_QUEUE_BYTES = 256 << 10, MAX_DEFAULT_QUEUE_BYTES = 16 << 20, MAX_QUEUE_BYTES = 1 << 30 };
static const double DEFAULT_TICK_S = 500e-6, DEFAULT_SPIN_S = 50e-6, MAX_TICK_S = 0.01;
static const double DEFAULT_DITHER_S = 4e-3, MAX_DITHER_S = 0.1;

static const char *text_or(const cli_args *args, cli_option option, const char *preset) {
    return args->option[option].given ? args->option[option].text : preset;
}

static double number_or(const cli_args *args, cli_option option, double preset) {
    return args->option[option].given ? args->option[option].number : preset;
}

static bool is_outside(const cli_args *args, cli_option option, double least, double most) {
    const double value = number_or(args, option, least);
    return value < least || value > most;
}

static int check_usage(const cli_args *args) {
    const cli_value *option = args->option;
    if (args->operands.count) return cli_usage(args, "'%s' follows no option", args->operands.items[0]);
    if (option[OPT_SHAPER_DEFENSE].all.count != 1) return cli_usage(args, "give one --defense");
    if (!option[OPT_SHAPER_PEER].given) return cli_usage(args, "give a --peer for each host that the job talks to");
    if (is_outside(args, OPT_SHAPER_CLASS, 1, INFINITY)) return cli_usage(args, "--class counts from 1");
    if (is_outside(args, OPT_SHAPER_PORT, 1, UINT16_MAX)) return cli_usage(args, "--port must be from 1 to 65535");
    if (is_outside(args, OPT_SHAPER_QUEUE, MIN_QUEUE_BYTES, MAX_QUEUE_BYTES))
        return cli_usage(args, "--queue must be from 256KiB to 1GiB");
    if (is_outside(args, OPT_SHAPER_TICK, 0, MAX_TICK_S) || is_outside(args, OPT_SHAPER_SPIN, 0, MAX_TICK_S))
        return cli_usage(args, "--tick and --spin can be at most 10ms");
    if (is_outside(args, OPT_SHAPER_DITHER, 0, MAX_DITHER_S)) return cli_usage(args, "--dither can be at most 100ms");
    if (is_outside(args, OPT_SHAPER_PRIORITY, 0, MAX_PRIORITY)) return cli_usage(args, "--priority can be at most 99");
    if (is_outside(args, OPT_SHAPER_CPU, 0, CPU_SETSIZE - 1)) return cli_usage(args, "--cpu names no processor");
    return EXIT_DONE;
}

static ft_status configure(const cli_args *args, const ft_defense *defense, shaper_config *c, ft_error *err) {
    const cli_value *option = args->option;
    const cli_list *peers = &option[OPT_SHAPER_PEER].all;
    for (size_t i = 0; i < peers->count; i++) FT_TRY(peers_add(&c->peers, peers->items[i], err));

    FT_TRY(device_find(text_or(args, OPT_SHAPER_DEV, "wg0"), &c->carrier, err));
    const ft_status encrypted = device_check_wireguard(&c->carrier, &c->wireguard_go, err);
    c->wireguard = encrypted == FT_OK;
    if (!option[OPT_SHAPER_CLEARTEXT].given) FT_TRY(encrypted);
    const cell_path path = {.mtu_bytes = c->carrier.mtu_bytes,
                            .wireguard = c->wireguard,
                            .ipv6_underlay = option[OPT_SHAPER_IPV6_UNDERLAY].given,
                            .ipv6_cells = c->peers.peers[0].address.family == AF_INET6};
    FT_TRY(schedule_make(defense, (unsigned)option[OPT_SHAPER_CLASS].number, c->peers.count, path,
                         ft_ns_of(number_or(args, OPT_SHAPER_TICK, DEFAULT_TICK_S)), &c->schedule, err));
    c->schedule.dither_ns = ft_ns_of(number_or(args, OPT_SHAPER_DITHER, DEFAULT_DITHER_S));
    if (!path.wireguard) cli_warn("%s is not WireGuard: whoever reads the cells sees the job", c->carrier.name);

    /* The queue must bridge the pause between two slots, however long that is. */
    const double queue_s = fmax(1, c->schedule.table.slot_ns / 1e9),
                 queue_bytes = queue_s * schedule_bits_each_s(&c->schedule) / 8;
    c->queue_bytes =
        (size_t)number_or(args, OPT_SHAPER_QUEUE, fmax(MIN_QUEUE_BYTES, fmin(MAX_DEFAULT_QUEUE_BYTES, queue_bytes)));
    c->tun = text_or(args, OPT_SHAPER_TUN, "shaped0");
    c->port = (uint16_t)number_or(args, OPT_SHAPER_PORT, DEFAULT_PORT);
    c->spin_ns = ft_ns_of(number_or(args, OPT_SHAPER_SPIN, DEFAULT_SPIN_S));
    c->priority = (int)number_or(args, OPT_SHAPER_PRIORITY, DEFAULT_PRIORITY);
    c->cpu = (int)number_or(args, OPT_SHAPER_CPU, -1);
    c->user = text_or(args, OPT_SHAPER_USER, geteuid() == 0 ? "nobody" : NULL);
    return FT_OK;
}

int options_read(const cli_args *args, shaper_config *config) {
    const int code = check_usage(args);
    if (code != EXIT_DONE) return code;
    ft_error err;
    ft_defense *defense;
    ft_status status = ft_defense_parse(args->option[OPT_SHAPER_DEFENSE].text, &defense, &err);
    if (status == FT_OK) status = configure(args, defense, config, &err);
    ft_defense_free(defense);
    return status == FT_OK ? EXIT_DONE : cli_fail(&err);
}
