"""Sends a pcap into feed0, inside a test's namespace: feed.py FILE recorded|RATE LOOPS. A RATE of 0 is flat out.
Frames go as they were captured, as from a switch that shortens its copies."""
import contextlib
import os
import pathlib
import socket
import struct
import sys
import time


def frames_in(content):
    tick_s = {0xA1B2C3D4: 1e-6, 0xA1B23C4D: 1e-9}[struct.unpack_from("<I", content)[0]]
    at = 24
    while at < len(content):
        seconds, ticks, kept, _ = struct.unpack_from("<4I", content, at)
        yield seconds + ticks * tick_s, content[at + 16:at + 16 + kept]
        at += 16 + kept


def main(path, pace, loops):
    frames = list(frames_in(pathlib.Path(path).read_bytes())) * int(loops)
    if pace == "recorded":
        with contextlib.suppress(PermissionError):  # a busy machine should bend the times as little as may be
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    else:
        frames = [(i / float(pace) if float(pace) else 0, frame) for i, (_, frame) in enumerate(frames)]
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind(("feed0", 0))
        offset_s = time.monotonic() - frames[0][0]
        for time_s, frame in frames:
            if (early_s := time_s + offset_s - time.monotonic()) > 0:
                time.sleep(early_s)
            wire.send(frame)


if __name__ == "__main__":
    main(*sys.argv[1:])
