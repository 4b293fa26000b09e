"""A full mesh of WireGuard tunnels. wireguard-go carries them, so the kernel needs no module."""
import os
from dataclasses import replace
from pathlib import Path

from .fabric import Host
from .processes import Supervisor, run
from .spec import Network

PORT = 51820
OVERHEAD_BYTES = {False: 60, True: 80}  # over IPv4 and IPv6
CONTROL_SOCKETS = Path("/var/run/wireguard")


def enclose(hosts: list[Host], network: Network, supervisor: Supervisor) -> list[Host]:
    """The same hosts, with their programs bound to the tunnel."""
    # Every namespace shares the folder of control sockets, which are named after interfaces.
    tunnelled = [replace(host, interface=f"wg{os.getpid()}-{i}", endpoint=f"172.16.0.{i + 1}")
                 for i, host in enumerate(hosts)]
    private_keys = [run(["wg", "genkey"]) for _ in hosts]
    peers = [_peer_section(host, key) for host, key in zip(tunnelled, private_keys)]
    for i, host in enumerate(tunnelled):
        inside, tunnel = host.namespace, host.interface
        supervisor.start(tunnel, inside.command("wireguard-go", "--foreground", tunnel))
        supervisor.wait_for("wireguard-go", (CONTROL_SOCKETS / f"{tunnel}.sock").exists)
        own = f"[Interface]\nListenPort = {PORT}\nPrivateKey = {private_keys[i]}"
        inside.run(f"wg setconf {tunnel} /dev/stdin", "".join([own, *peers[:i], *peers[i + 1:]]))
        inside.run(f"ip link set {tunnel} addrgenmode none mtu {network.mtu - OVERHEAD_BYTES[network.ipv6]}")
        inside.run(f"ip address add {host.endpoint}/24 dev {tunnel}")
        inside.run(f"ip link set {tunnel} up")
    return tunnelled


def _peer_section(host: Host, private_key: str) -> str:
    outer = f"[{host.address}]" if ":" in host.address else host.address
    public_key = run(["wg", "pubkey"], private_key).strip()
    return f"[Peer]\nPublicKey = {public_key}\nAllowedIPs = {host.endpoint}/32\nEndpoint = {outer}:{PORT}\n"
