"""The mirror port: tcpdump on the bridge, or on one of its ports."""
import re
import time
from pathlib import Path

from . import Failure
from .fabric import BRIDGE, Fabric
from .processes import Supervisor
from .spec import Network

BUFFER_KIB = 128 * 1024
FLUSH_S = 1.2  # the kernel holds a part-filled block of packets for up to a second


class Mirror:
    def __init__(self, fabric: Fabric, network: Network, pcap: Path, supervisor: Supervisor) -> None:
        interface = BRIDGE if network.tap is None else fabric.hosts[network.tap].port
        headers = 14 + (40 if network.ipv6 else 20) + 32  # Ethernet, IP, TCP with timestamps
        self._tcpdump = supervisor.start("tcpdump", fabric.switch.command(
            "tcpdump", "-n", "-i", interface, "-s", str(0 if network.payload else headers), "-B", str(BUFFER_KIB),
            "--time-stamp-precision=nano", "-Z", "root", "-w", str(pcap)))
        supervisor.wait_for("tcpdump", lambda: "listening on" in self._tcpdump.output())

    def finish(self) -> int:
        """Ends the capture and returns its number of packets."""
        time.sleep(FLUSH_S)
        self._tcpdump.stop()
        return packets_captured(self._tcpdump.output())


def packets_captured(report: str) -> int:
    """Reads tcpdump's closing report. A capture with holes is a failure, since it would pass for ground truth."""
    counts = {what: int(count) for count, what in re.findall(r"(\d+) packets? (captured|dropped by kernel)", report)}
    if len(counts) != 2:
        raise Failure(f"tcpdump did not finish: {report.strip()}")
    if counts["dropped by kernel"]:
        raise Failure(f"tcpdump dropped {counts['dropped by kernel']} packets; lower network.mbit or free the machine")
    return counts["captured"]
