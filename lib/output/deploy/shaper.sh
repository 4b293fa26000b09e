#!/bin/sh
# Sends a job's traffic through fabtap-shaper. Written by `fabtap deploy`. Run it as root on every host of the job,
# once WireGuard connects them:
#
#   sh THIS-FILE up ADDRESS PEER=PREFIX[,PREFIX...]... [-- OPTION...]
#       sets up the routes, and runs the shaper until it is stopped. ADDRESS is a new address of this host, for the
#       job. Each PEER is another host's WireGuard address, and each PREFIX an address or network of the job behind it.
#       OPTIONs go to fabtap-shaper. For example:  sh THIS-FILE up 10.8.0.1 10.9.0.2=10.8.0.2 10.9.0.3=10.8.0.3
#   sh THIS-FILE undo
#       removes the device and the routes. Until then the job's packets are dropped whenever no shaper runs. It also
#       takes back the real-time priority that the shaper gives to wireguard-go.
#
# Start the job with GLOO_SOCKET_IFNAME=shaped0, or with NCCL_SOCKET_IFNAME=shaped0 and NCCL_IB_DISABLE=1, and with
# MASTER_ADDR set to one of the new addresses. Traffic to the hosts' other addresses is not shaped. Nor is RDMA, which
# bypasses a host's shaper: for RDMA, run this on the gateways between sites, with the other site as the PREFIX.
set -eu

# @SETTINGS@
tun=shaped0
tun_mtu=9000 # large packets spend less of each cell on their headers
table=947    # a routing table of its own, so that no existing route is changed or wins

fail() {
    printf '%s: %s\n' "$0" "$1" >&2
    exit 1
}

has_tun() { ip link show dev "$tun" >/dev/null 2>&1; }
has_rule() { ip "$1" rule show priority "$table" table "$table" 2>/dev/null | grep -q .; }
wireguard_go() { ss -Hxlp src "/var/run/wireguard/$dev.sock" | grep -o 'pid=[0-9]*' | cut -d= -f2; }

# The blackhole takes over if the device goes down or away, so that the default route never gets these packets.
route() {
    case $1 in *:*) family=-6 ;; *) family=-4 ;; esac
    ip "$family" route replace blackhole "$1" table "$table" metric 2
    ip "$family" route replace "$1" dev "$tun" table "$table" metric 1
    has_rule "$family" || ip "$family" rule add priority "$table" table "$table"
}

up() {
    [ $# -ge 2 ] || fail "give up ADDRESS PEER=PREFIX..., as the top of this file explains"
    case $1 in '' | *[!0-9a-fA-F.:]*) fail "ADDRESS must be one IPv4 or IPv6 address" ;; esac
    address=$1 peers=
    while shift && [ $# -gt 0 ] && [ "$1" != -- ]; do
        case $1 in *[!0-9a-fA-F.:/,=]*) fail "a peer is written PEER=PREFIX,..., and options follow --" ;; esac
        peers="$peers $1"
    done
    [ $# -eq 0 ] || shift
    for peer in $peers; do set -- "$@" --peer "$peer"; done
    set -- fabtap-shaper --defense "$spec" --class "$class" --dev "$dev" "$@" --tun "$tun"
    "$@" --check --quiet

    has_tun || ip tuntap add dev "$tun" mode tun
    ip link set dev "$tun" mtu "$tun_mtu" up
    ip address replace "$address" dev "$tun"
    for peer in $peers; do
        for prefix in $(printf '%s\n' "${peer#*=}" | tr , ' '); do route "$prefix"; done
    done
    exec "$@"
}

undo() {
    for family in -4 -6; do
        if has_rule "$family"; then
            ip "$family" rule del priority "$table" table "$table"
            ip "$family" route flush table "$table"
        fi
    done
    if has_tun; then
        ip link del dev "$tun"
        for pid in $(wireguard_go); do chrt --all-tasks --other --pid 0 "$pid"; done
    fi
}

case ${1:-} in
up)
    shift
    up "$@"
    ;;
undo) undo ;;
*) fail "give up or undo, as the top of this file explains" ;;
esac
