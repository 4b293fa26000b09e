"""seeds.py FOLDER: gives each fuzz target its first inputs, in FOLDER/TARGET."""
import pathlib
import struct
import sys

TESTS = pathlib.Path(__file__).resolve().parents[1]
FIXTURES = TESTS / "fixtures"
sys.path.append(str(TESTS / "cli"))
import ftap  # noqa: E402
import profiles  # noqa: E402
import tensors  # noqa: E402
import wire  # noqa: E402


def files(*patterns):
    return [path.read_bytes() for pattern in patterns for path in sorted(FIXTURES.glob(pattern))]


def packets(capture):
    at = 24
    while at < len(capture):
        kept, length = struct.unpack_from("<II", capture, at + 8)
        yield struct.pack(">HH", 1, length - kept) + capture[at + 16:at + 16 + kept]
        at += 16 + kept


def unwrapped(content):
    return b"".join(name.encode() + struct.pack(">H", len(plain)) + plain for name, plain in ftap.blocks(content))


def profile(call, old):
    made = profiles.Profile(old=old)
    for at in made.steps(1, 10):
        made.compute(at, at + 5)
        made.call(call, 4096, at + 5, 1, ranks=[0, 2])
        made.compute(at + 6, at + 9)
    return made.text().replace("\n", "").replace("  ", "").encode()


SERIES = (b'{"metric":{"__name__":"ifHCOutOctets","instance":"[fd00::1]:161","ifName":"Eth1"},'
          b'"values":[[1.5,"10"],[2.5,"NaN"],[3.5, "2e3"]]},{"values":[[1,"0.5"],[2,"9"]],"metric":{"node":"a"}}')
EXPORTS = [
    b'{"status":"success","warnings":["w"],"data":{"resultType":"matrix","result":[' + SERIES + b"]}}",
    b"timestamp,host,port,tx_bytes,rx_gbps\n1,a,mlx5_0,1000,0.5\n2,a,mlx5_0,9000,NaN\n3,a,bond0,9500,1\n",
    b"time,switch,ifIndex,metric,value\n1,leaf,7,ifInOctets,4294967000\n2,leaf,7,ifInOctets,300\n",
    b'Time,"{device=""ib0"", instance=""a:9100""}",b eth0 rx\n2027-01-15 08:00:00,1.5 MB/s,7\n1800000001000,0 B/s,\n',
    b"#Entity  NVLTX  PCIRX\nID\nGPU 0  1620  N/A\nGPU 1  740  5\nGPU 0  0  9\n",
    b"#fields\tts\tid.orig_h\tid.resp_h\tproto\tduration\torig_bytes\tresp_bytes\n1.5\ta\tb\ttcp\t-\t700\t900\n",
    b"ts,te,td,sa,da,pr,ibyt,obyt\n1,9,8,a,b,TCP,999,0\n11,19,8,a,b,TCP,999,500\nSummary\nflows,bytes\n2,2498\n",
    b"frame.time_epoch\tip.src\tip.dst\tipv6.src\tipv6.dst\tframe.len\n"
    b"1.5\tx,a\ty,b\t\t\t1514\n1.6\t\t\t::1\t::2\t66\n"]
INVENTORIES = [
    b"node,ip,rail,tenant\na1,10.0.0.1,0,t\na2,10.0.0.2,1,t\njob nodes dtype gpus\nlong-name a[1-2,07]x[3],a1 bf16 8\n",
    b"JOBID NAME NODES NODELIST(REASON)\n1 my job 2 a[1-2]\n2 next 1 (Priority)\n10.0.0.1 a1\njob,dtype\nmy job,fp8\n",
    b"JobID NodeList  AllocTRES      Start\n----- -------- ---------- ----------\n"
    b"1       a[1-2] gres/gpu=8 1700000000\n"]


def cells(*bodies):
    """Each body is a cell without its magic and its sequence number."""
    return b"".join(struct.pack(">BH2sI", 6 + len(body), 0xf701, body[:2], number) + body[2:]
                    for number, body in enumerate(bodies))


def jobs():
    steps = tensors.gradients(3, 66, 3, fault=tensors.scaled(-9))
    return [job.train(steps) for job in (tensors.Gloo(3, "bf16"), tensors.Server(3, "fp16"), tensors.Roce(3, "bf16"))]


def script(job):
    """For fuzz_tensors.c: a job's packets with payload, in order."""
    made = b""
    for _, frame, _ in job.records:
        is_tcp = frame[23] == 6
        payload = frame[54:] if is_tcp else frame[54 + 20 * (frame[42] == 11):-4]
        if payload and (is_tcp or frame[42] == 11):
            made += bytes([frame[29] % 5 | frame[33] % 5 << 3, 0 if is_tcp else 7, len(payload)]) + payload
    return made


SEEDS = {
    "capture": files("inputs/*.pcap*"),
    "cell": [cells(b"\0\0\0\x05hello\0\0"), cells(b"\0\0\0\x06spa", b"\0\x03nds\0\x01x")],
    "defense": files("inputs/*.csv", "inputs/traffic.pcap", "*.ftap") + [b"pad:size=mtu+pace:rate=1e+9bit,burst=4KiB"],
    "ftap": [*files("*.ftap"), *map(unwrapped, files("*.ftap"))],
    "gradients": [wire.pcap(job.records) for job in jobs()],
    "hosts": [b"10.0.0.1 one alias # rack 7\nfd00::1\tone\n", b'Name;IP\r\n"two";10.0.0.2\r\n', b"a,10.0.0.3,lid-5\n",
              *INVENTORIES],
    "input": files("inputs/*", "*.ftap"),
    "packet": [packet for capture in files("inputs/*.pcap") for packet in packets(capture)],
    "profile": [profile(call, old) for call in ("allreduce", "_allgather_base", "all_to_all") for old in (False, True)],
    "tensors": [script(job) for job in jobs()],
    "table": files("inputs/*.csv") + EXPORTS,
}

for target, seeds in SEEDS.items():
    folder = pathlib.Path(sys.argv[1], target)
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed{number}").write_bytes(seed)
