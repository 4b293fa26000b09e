#!/bin/sh
# Puts a token bucket on a device's egress. Written by `fabtap deploy`. Run it as root on every host of the job:
#
#   sh THIS-FILE up      add the bucket, or change the one that an earlier script added
#   sh THIS-FILE undo    remove it, which brings the device's default queue back
#
# It does not limit RDMA, which bypasses the kernel's queues. The bucket lasts until the next reboot.
set -eu

# @SETTINGS@
handle=947:

fail() {
    printf '%s: %s\n' "$0" "$1" >&2
    exit 1
}

has_root() { tc qdisc show dev "$dev" root | grep -q "^qdisc $1 root"; }

up() {
    frame_bytes=$(($(printf '%s\n' "$link" | sed -n 's/.*> mtu \([0-9]*\) .*/\1/p') + 14))
    [ "$burst_bytes" -ge "$frame_bytes" ] || fail "the burst must hold a whole frame, of $frame_bytes bytes"
    # The kernel's default has the handle 0. Any other queue is somebody's work, which undo could not bring back.
    if has_root '[^ ]* [1-9a-f][0-9a-f]*:' && ! has_root "tbf $handle"; then
        fail "$dev has a root qdisc already; remove it first with: tc qdisc del dev $dev root"
    fi
    tc qdisc replace dev "$dev" root handle "$handle" tbf rate "$rate" burst "$burst_bytes" limit "$limit_bytes"
}

undo() {
    if has_root "tbf $handle"; then tc qdisc del dev "$dev" root handle "$handle"; fi
}

link=$(ip -oneline link show dev "$dev")
case ${1:-up} in
up) up ;;
undo) undo ;;
*) fail "give up or undo" ;;
esac
