"""What other tools export: Prometheus's JSON, tables of ports, dcgmi dmon, and tshark, nfdump and Zeek."""
import json
import subprocess

from harness import ROOT
from reading import ReadingTest, payloads

SAMPLES = ROOT / "tests" / "fixtures" / "telemetry"
START = 1800000000
SENT, RECEIVED = [0, 9000, 0, 4000, 7000, 0, 8000], [0, 1000, 2000, 0, 0, 5000, 0]  # in each second


def totals(increments, scale=1):
    return [(5 * 10**12 + sum(increments[:n + 1])) // scale for n in range(len(increments))]


def series(name, values, **labels):
    return {"metric": ({"__name__": name} if name else {}) | labels,
            "values": [[START + n, str(value)] for n, value in enumerate(values)]}


def answer(*result, **how):
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}},
                      **(how or {"separators": (",", ":")}))


def table(header, *columns):
    cells = [[c] * len(SENT) if isinstance(c, str) else c for c in columns]
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in zip(*cells))


TIMES = [START + n for n in range(len(SENT))]
TIMES_MS = [1000 * time for time in TIMES]
NODE = {"instance": "gpu01:9100", "device": "mlx5_0"}
BOTH = [series("node_infiniband_port_data_transmitted_bytes_total", totals(SENT), port="1", **NODE),
        series("node_infiniband_port_data_received_bytes_total", totals(RECEIVED), port="1", **NODE)]
ONE_NIC = {"gpu01:mlx5_0": ("nic", 28000, 8000)}
SENT_ONLY = {"gpu01:mlx5_0": ("nic", 28000, None)}


class PortsTest(ReadingTest):
    def ports(self, content, *args, **how):
        report = self.read(content, *args, **how)
        self.notes = " ".join(report["inputs"]["notes"])
        return {p["name"]: (p["kind"], p["sent_bytes"], p["received_bytes"]) for p in report["ports"]}


class Samples(ReadingTest):
    """Exports of one real job: 4 hosts, 40 steps of 505 ms, and 1,565,824 parameters."""

    def test_counters_give_the_job(self):
        nodes, gpus = [f"gpu0{n}" for n in (1, 2, 3, 4)], [f"dcgmi-dmon-100ms:gpu{n}" for n in range(4)]
        for name, hosts in (("prom-ethtool.json", nodes), ("grafana-wide.csv", nodes),
                            ("grafana-wide-rate-formatted.csv", nodes), ("dcgmi-dmon-100ms.txt", gpus)):
            with self.subTest(name):
                job, = self.json("analyze", SAMPLES / f"{name}.zst", "--dtype", "fp32",
                                 "--sample-interval", "100ms")["jobs"]
                self.assertEqual(job["hosts"], hosts)
                self.assert_near(job["cadence"]["period_s"], 0.505, 0.05)
                self.assertTrue(job["model"]["parameters_low"] <= 1565824 <= job["model"]["parameters_high"])
                self.assert_near(job["model"]["parameters"], 1565824, 0.1)

    def test_flow_records_give_the_ring_and_no_steps(self):
        for name in "nfdump.csv", "zeek-conn.log":
            with self.subTest(name):
                job, = self.json("analyze", SAMPLES / f"{name}.zst")["jobs"]
                self.assertEqual([(group["topology"], group["hosts"]) for group in job["groups"]],
                                 [("ring", [f"10.58.157.{n}" for n in (17, 118, 138, 249)])])
                self.assertEqual((job["cadence"]["period_s"], job["model"]["parameters"]), (None, None))
                self.assertIn("too coarse for steps", job["cadence"]["period_reason"])

    def test_nfdump_gives_the_bytes_of_its_own_summary(self):
        self.assertEqual(self.json("flows", SAMPLES / "nfdump.csv.zst")["traffic"]["payload_bytes"], 1563639776)


class Prometheus(PortsTest):
    def test_however_the_answer_was_saved(self):
        halves = [[s | {"values": s["values"][part]} for s in BOTH] for part in (slice(3, None), slice(4))]
        forms = [answer(*BOTH), answer(*BOTH, indent=2, sort_keys=True), answer(*BOTH).encode("utf-16"),
                 answer(*BOTH).encode("utf-8-sig"), json.dumps(json.loads(answer(*BOTH))["data"]),
                 answer(*(dict(reversed(s.items())) for s in BOTH)), answer(*halves[0]) + "\n" + answer(*halves[1]),
                 answer(*BOTH).replace('"5000000009000"', '"NaN"', 1).replace('"5000000028000"', '"5.000000028e+12"')]
        for form in forms:
            with self.subTest(form):
                self.assertEqual(self.ports(form), ONE_NIC)

    def test_each_exporter(self):
        switch = {"leaf1:Eth1/1": ("switch", None, 28000)}  # what a switch sends, its host receives
        gpu = {"Hostname": "gpu01", "instance": "10.0.0.9:9400", "gpu": "3", "device": "nvidia3"}
        for one, wanted in (
                (series("node_network_transmit_bytes_total", totals(SENT), **NODE), SENT_ONLY),
                (series("node_ethtool_transmitted_bytes_phy", totals(SENT), instance="[fd00::1]:9100", device="eth0"),
                 {"fd00::1:eth0": ("nic", 28000, None)}),
                (series("ifHCOutOctets", totals(SENT), instance="leaf1", ifIndex="7", ifName="Eth1/1"), switch),
                (series("gnmic_interfaces_interface_state_counters_out_octets", totals(SENT), instance="gnmic:9804",
                        source="leaf1:6030", interface_name="Eth1/1"), switch),
                (series("DCGM_FI_PROF_NVLINK_TX_BYTES", SENT, **gpu), {"gpu01:gpu3": ("nvlink", 28000, None)}),
                (series("DCGM_FI_PROF_PCIE_RX_BYTES", SENT, **gpu), {"gpu01:gpu3": ("pcie", None, 28000)})):
            with self.subTest(one["metric"]):
                self.assertEqual(self.ports(answer(one)), wanted)

    def test_a_series_without_a_name_holds_rates_or_totals(self):
        slow = series(None, [rate / 10 for rate in SENT], **NODE)
        slow["values"] = [[START + 10 * n, value] for n, (_, value) in enumerate(slow["values"])]
        for one in slow, series(None, totals(SENT), **NODE):
            self.assertEqual(self.ports(answer(one)), SENT_ONLY)
            self.assertIn("taken for bytes sent", self.notes)
        self.assertEqual(self.ports(answer(slow), "--columns", "rx_kbps=value"),
                         {"gpu01:mlx5_0": ("nic", None, 28000 * 125)})

    def test_recording_rules_hold_rates(self):
        for name in "instance:node_network_transmit_bytes:rate1m", "node_infiniband_port_data_transmitted_bytes:irate":
            self.assertEqual(self.ports(answer(series(name, SENT, **NODE))), SENT_ONLY)

    def test_telegraf_counts_infiniband_in_words(self):
        self.assertEqual(self.ports(answer(series("infiniband_port_xmit_data", totals(SENT, 4), **NODE))), SENT_ONLY)

    def test_rates_under_the_name_of_a_total_are_not_read_as_resets(self):
        name = "node_network_transmit_bytes_total"
        rates = answer(series(name, SENT * 10, **NODE))
        self.assertIn("named as running totals", self.run_fabtap("flows", self.file(rates), code=1)[1])
        self.assertEqual(self.ports(rates, "--columns", f"tx_bytes_rate={name}"),
                         {"gpu01:mlx5_0": ("nic", 280000, None)})

    def test_bytes_that_two_metrics_count_are_read_once(self):
        kernel = [series("node_network_transmit_bytes_total", totals(values), instance="gpu01:9100", device=device)
                  for device, values in (("ib0", RECEIVED), ("lo", [10**9] * 7), ("veth12ab", [10**9] * 7))]
        self.assertEqual(self.ports(answer(*kernel, *BOTH, series("node_load1", [-1] * 7, **NODE))), ONE_NIC)
        self.assertIn("both node_infiniband and node_network", self.notes)
        self.assertIn("'node_load1'", self.notes)
        bonded = [series("node_network_transmit_bytes_total", totals(values), instance="a", device=device)
                  for device, values in (("bond0", [2 * v for v in SENT]), ("eth0", SENT), ("eth1", SENT))]
        self.assertEqual(sum(sent for _, sent, _ in self.ports(answer(*bonded)).values()), 56000)

    def test_other_names_are_mapped(self):
        own = answer(series("site:out:sum", totals(SENT), box="gpu01", card="mlx5_0"))
        self.refuses(self.file(own), saying=["'site:out:sum'", "--columns tx_bytes="])
        self.refuses(self.file(own), "--columns", "tx_bytes=site:out:sum", saying=["no host"])
        self.assertEqual(self.ports(own, "--columns", "tx_bytes=site:out:sum,host=box,port=card"), SENT_ONLY)

    def test_a_cut_answer_gives_the_samples_so_far(self):
        whole = answer(*BOTH)
        for cut in range(whole.rindex("[18"), len(whole) - 6, 4):
            self.assertEqual(self.ports(whole[:cut], code=3), ONE_NIC)

    def test_faults_are_named(self):
        for text, cause in {
                '{"status":"error","errorType":"bad_data","error":"parse error"}': "parse error",
                answer(): "no series", answer(*BOTH).replace("matrix", "vector"): "query_range",
                answer(*BOTH).replace("],[", "][", 1): "stands where ',' or ']' should",
                answer(*BOTH).replace('"5000000009000"', '"many"'): "not a Unix time in seconds and a number",
                answer(series(None, [-5] * 7, **NODE)): "negative"}.items():
            with self.subTest(cause):
                self.refuses(self.file(text), saying=[cause])


class Tables(PortsTest):
    def test_long_forms(self):
        nic = "gpu01", "mlx5_0"
        sent, received = totals(SENT), totals(RECEIVED)
        rows = "\n".join(f"{t},gpu01,mlx5_0,{{{way}}},{v}"
                         for way, own in enumerate((sent, received)) for t, v in zip(TIMES, own))
        forms = [table("timestamp,host,port,tx_bytes,rx_bytes", TIMES, *nic, sent, received),
                 table("Time,Hostname,Interface,BytesSent,BytesReceived", TIMES_MS, *nic, SENT, RECEIVED),
                 table("ts,node,device,port_xmit_data,port_rcv_data", TIMES, *nic,
                       totals(SENT, 4), totals(RECEIVED, 4)),
                 table("time,host,port,tx_kbps,Received (kB/s)", TIMES, *nic,
                       [v / 125 for v in SENT], [v / 1000 for v in RECEIVED]),
                 "time,host,port,direction,bytes\n" + rows.format("out", "in"),
                 "time,host,port,metric,value\n" + rows.format("tx_bytes", "rx_bytes") + f"\n{START},gpu01,,temp,-4"]
        forms += [forms[0].replace(str(sent[3]), "NaN") + "Total,,,28000,8000\n", forms[0] + forms[0]]
        for form in forms:
            with self.subTest(form):
                self.assertEqual(self.ports(form), ONE_NIC)
        self.assertEqual(self.ports(table("time,switch,port,tx_bytes", TIMES, "leaf1", "7", sent)),
                         {"leaf1:7": ("switch", None, 28000)})

    def test_wide_forms(self):
        dates = [f"2027-01-15 08:00:0{n}" for n in range(len(SENT))]
        labelled = ",".join('"%s{device=""mlx5_0"", instance=""gpu01:9100""}"' % s["metric"]["__name__"] for s in BOTH)
        forms = [table(f"Time,{labelled},Total,Remarks", dates, totals(SENT), totals(RECEIVED), SENT, "checked"),
                 "sep=,\n" + table('"Time","gpu01 - mlx5_0 - Transmit","rx gpu01 mlx5_0"', TIMES_MS,
                                   SENT, RECEIVED),
                 table("Time,gpu01 mlx5_0_tx,gpu01 mlx5_0 in", dates,
                       [f"{v / 1000} kB/s" for v in SENT], [f"{v / 125} kb/s" for v in RECEIVED])]
        for form in forms:
            with self.subTest(form):
                self.assertEqual(self.ports(form), ONE_NIC)
        self.refuses(self.file(table("Time,gpu01 tx", dates, "2.11 TB")), saying=["line 2", "unformatted"])
        many = table("Time," + ",".join(f"n{n} tx" for n in range(3000)), TIMES, *[totals(SENT)] * 3000)
        self.assertEqual(list(self.ports(many, "--top", 5000).values()), [("nic", 28000, None)] * 3000)

    def test_the_host_may_stand_anywhere_in_a_legend(self):
        for legend in ("mlx5_0 - gpu01:9100 tx", "Transmit mlx5_0 gpu01", "gpu01 mlx5_0 tx",
                       '"Value #A {instance=""gpu01"", device=""mlx5_0""}"'):
            with self.subTest(legend):
                self.assertEqual(self.ports(table(f"Time,{legend}", TIMES, totals(SENT))), SENT_ONLY)

    def test_a_spreadsheets_dates_are_not_read_as_seconds(self):
        days = [f"{25569 + time / 86400:.9f}" for time in TIMES]
        for header, cells in (("time,host,tx_bytes_total", ["a"]), ("start,end,src,dst,bytes", [days, "a", "b"])):
            text = table(header, days, *cells, totals(SENT))
            self.assertIn("a spreadsheet's dates", self.run_fabtap("flows", self.file(text), code=1)[1])
            self.read(text.replace("time,", "time_s,").replace("start,end", "start_s,end_s"))

    def test_a_refusal_names_the_missing_column_and_the_option_mends_it(self):
        odd = self.file(table("when,box,port,up", TIMES_MS, "gpu01", "mlx5_0", totals(SENT)))
        for columns, missing in ("host=box", "time_s"), ("time_ms=when", "host"), ("time_ms=when,host=box", "tx_bytes"):
            self.refuses(odd, "--columns", columns, saying=[f"no {missing} column"])
        self.assertEqual(self.ports(odd.read_text(), "--columns", "time_ms=when,host=box,tx_bytes=up"), SENT_ONLY)
        pairs = "t0,t1,source,from,to,size\n1,2,poller,a,b,999\n"
        self.assertEqual(payloads(self.read(pairs, "--columns", "start=t0,end=t1,src=from,dst=to,bytes=size")),
                         {("a", "b"): 999})
        self.refuses(self.file("Time,tx_bytes,rx_bytes\n"), saying=["no host column"])
        self.refuses(self.file("time,source,destination,tx_bytes\n"), saying=["no bytes column"])
        self.refuses(self.file("frame.time_epoch\tip.src\tframe.len\n"), saying=["no dst column"])
        self.refuses(odd, "--columns", "box=host", saying=["no column is known as 'box'"], code=2)

    def test_other_tables_in_a_directory_are_skipped(self):
        self.file(table("timestamp,host,port,tx_bytes", TIMES, "gpu01", "mlx5_0", totals(SENT)), "run/ports.csv")
        self.file("time,step,loss\n1,1,2.5\n", "run/loss.csv")
        self.file("time,host,temperature\n1,gpu01,55\n", "run/heat.csv")
        report = self.json("flows", self.tmp / "run")
        self.assertEqual(([p["name"] for p in report["ports"]], report["inputs"]["tables"]), (["gpu01:mlx5_0"], 1))

    def test_dmon(self):
        text = "#Entity   SMACT  NVLTX  PCIRX\nID\n" + "".join(
            f"GPU 0     0.5    {10 * v}    N/A\nGPU-I 7   0.5    5    5\nGPU 1     N/A    N/A    {10 * w}\n"
            for v, w in zip(SENT, RECEIVED))
        path = self.file(text, "gpu01.txt")
        self.refuses(path, saying=["--sample-interval"], code=2)
        ports = self.json("flows", path, "--sample-interval", "100ms")["ports"]
        self.assertEqual([(p["name"], p["kind"], p["sent_bytes"], p["received_bytes"]) for p in ports],
                         [("gpu01:gpu0", "nvlink", 28000, None), ("gpu01:gpu1", "pcie", None, 8000)])
        self.refuses(self.file("#Entity   SMACT\nGPU 0   0.5\n"), saying=["no NVLTX"])


class Records(ReadingTest):
    def ring(self, spans, folder):
        """One file of nfdump 1.7 for each span, in which a ring of four hosts moves 1 GB on each link."""
        for number, (start_s, duration_s) in enumerate(spans):
            self.file("firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,packets,bytes,flows\n" + "".join(
                f"{START + start_s},{duration_s},6,10.0.0.{n + 1},5,10.0.0.{(n + 1) % 4 + 1},6,9,{10**9},1\n"
                for n in range(4)), f"{folder}/{number}.csv")
        job, = self.json("analyze", self.tmp / folder)["jobs"]
        return job["cadence"]

    def test_an_exporters_timer_is_no_step_but_a_long_pause_is(self):
        timed = self.ring([(60 * n, 52) for n in range(20)], "timer")
        self.assertIsNone(timed["period_s"])
        self.assertIn("too coarse", timed["period_reason"])
        self.assert_near(self.ring([(90 * n, 8) for n in range(20)], "pauses")["period_s"], 90, 0.01)

    def test_records_with_fine_times_show_pauses_under_a_second(self):
        self.assert_near(self.ring([(0.625 * n, 0.125) for n in range(20)], "fine")["period_s"], 0.625, 0.01)

    def test_zeek_gives_both_directions_and_may_lack_sizes(self):
        log = ("#separator \\x09\n#fields\tts\tid.orig_h\tid.resp_h\tproto\tduration\torig_bytes\tresp_bytes\n"
               "1.5\ta\tb\ttcp\t2.0\t700\t900\n2.5\ta\tc\tudp\t-\t-\t-\n#close\t2027\n")
        self.assertEqual(payloads(self.read(log)), {("a", "b"): 700, ("b", "a"): 900})

    def test_tshark_fields_give_the_job_of_the_capture(self):
        fields = "-T fields -E header=y -e frame.time_epoch -e ip.src -e ip.dst -e ipv6.src -e ipv6.dst -e frame.len"
        capture = subprocess.check_output(["zstd", "-dc", ROOT / "datasets/real/ddp4-phases.pcap.zst"])
        listed = subprocess.check_output(["tshark", "-r", self.file(capture), *fields.split()],
                                         stderr=subprocess.DEVNULL)
        job, = self.json("analyze", self.file(listed), "--dtype", "fp32")["jobs"]
        self.assertEqual((len(job["hosts"]), len(job["steps"]), job["parallelism"]["strategy"]), (4, 40, "data"))
        self.assertTrue(job["model"]["parameters_low"] <= 1565824 <= job["model"]["parameters_high"])

    def test_wiresharks_own_export_and_tunnels(self):
        listed = ('"No.","Time","Source","Destination","Protocol","Length","Info"\n'
                  '"1","0.5","a","b","TCP","1514","x, y"\n')
        self.assertEqual(payloads(self.read(listed)), {("a", "b"): 1514})
        tunnelled = "frame.time_epoch\tip.src\tip.dst\tframe.len\n1.5\tx,a\ty,b\t1514\n1.6\t\t\t60\n"
        self.assertEqual(payloads(self.read(tunnelled)), {("a", "b"): 1514})
