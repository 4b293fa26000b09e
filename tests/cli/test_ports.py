"""Jobs in the counters of ports, which name no peers."""
import itertools

import reducing
from port_tables import PARAMETERS, SECONDS, START, Job, added, exchanging, lines, readings, requests, ring, table
from reading import ReadingTest

KNOWN = "--dtype", "fp32", "--gpus-per-node", 1
HOSTS = ["a", "b", "c", "d"]
SWITCH = "timestamp,switch,port,rx_bytes,tx_bytes"  # a switch receives what the host sends


class PortTest(ReadingTest):
    def analyze(self, text, *flags):
        self.report = self.json("analyze", self.file(text), *KNOWN, *flags)
        return self.report["jobs"]

    def training(self, text, *flags):
        return [job for job in self.analyze(text, *flags) if job["workload"] == "training"]

    def check(self, job, hosts, period, parameters=PARAMETERS):
        cadence, model = job["cadence"], job["model"]
        self.assertEqual(job["hosts"], list(hosts))
        self.assert_near(cadence["period_s"] or 0, period, 0.025)
        self.assertTrue(cadence["period_low_s"] <= period <= cadence["period_high_s"], cadence)
        self.assertTrue(model["parameters_low"] <= parameters <= model["parameters_high"], model)

    def check_all(self, jobs, *wanted):
        self.assertEqual(sorted(job["hosts"] for job in jobs), sorted(list(hosts) for hosts, *_ in wanted))
        for hosts, *rest in wanted:
            self.check(next(job for job in jobs if job["hosts"] == list(hosts)), hosts, *rest)


class Steps(PortTest):
    def test_a_ring_gives_its_step_and_size_but_no_scheme(self):
        job, = self.analyze(table(ring(HOSTS, Job(7.3))))
        self.check(job, HOSTS, 7.3)
        self.assert_near(job["model"]["parameters"], PARAMETERS, 0.03)
        self.assertLessEqual(job["model"]["parameters_high"], 3 * job["model"]["parameters_low"])
        self.assertEqual((job["parallelism"]["strategy"], job["parallelism"]["dp"]), ("unknown", None))
        self.assertIn("no peers", job["parallelism"]["reason"])
        self.assertLess(job["confidence"], 0.8)
        self.assertEqual(self.report["ports"]["unresolved_count"], 0)

    def test_periods_do_not_snap_to_the_poll(self):
        for period, aligned in itertools.product((4.4, 5.5, 6.2, 11.3, 23.7), (True, False)):
            with self.subTest(period=period, aligned=aligned):
                self.check_all(self.analyze(table(ring(HOSTS, Job(period, jitter=0.01)), aligned=aligned)),
                               (HOSTS, period))

    def test_missed_scrapes(self):
        self.check_all(self.analyze(table(ring(HOSTS, Job(9.1)), missed=0.1)), (HOSTS, 9.1))

    def test_counters_that_refresh_less_often_than_they_are_polled(self):
        for every, refresh in (0.5, 0.7), (0.5, 1), (0.5, 1.1), (0.1, 1), (0.25, 2):
            with self.subTest(every=every, refresh=refresh):
                self.check_all(self.analyze(table(ring(HOSTS, Job(13.3)), every=every, refresh=refresh)), (HOSTS, 13.3))

    def test_neither_an_alias_nor_the_refresh_is_a_step(self):
        pollings = [dict(every=every, aligned=aligned) for every in (0.45, 0.55, 0.7, 0.95, 1, 1.1, 1.3, 2.7)
                    for aligned in (True, False)]
        pollings += [dict(every=0.25, refresh=refresh) for refresh in (0.7, 0.9, 1.3, 2, 3.1)]
        for how, sending, jitter in itertools.product(pollings, (0.1, 0.5), (0, 0.04)):
            with self.subTest(**how, sending=sending, jitter=jitter):
                for job in self.training(table(ring("ab", Job(1, sending, jitter)), seconds=150, **how)):
                    self.assert_near(job["cadence"]["period_s"], 1, 0.05)

    def test_a_run_of_blurred_steps_and_a_checkpoint_is_no_step(self):
        job = Job(0.4, breaks={n: 4 for n in range(60, 1000, 60)})
        self.assertEqual(self.training(table(ring(HOSTS, job))), [])

    def test_what_cannot_be_resolved_is_reported(self):
        ports = ring(HOSTS, Job(0.8)) | ring("xy", Job(0.3), parameters=1e6) | {("idle", "eth0"): lambda _: (0, 0)}
        jobs = self.analyze(table(ports, every=15))
        self.assertEqual([job["hosts"] for job in jobs], [HOSTS, ["x", "y"]])
        for job in jobs:
            self.assertEqual((job["workload"], job["cadence"]["period_s"], job["model"]["parameters"]),
                             ("unknown", None, None))
            self.assertIn("polled too slowly", job["cadence"]["period_reason"])
        coverage = self.report["ports"]
        self.assertEqual((coverage["count"], coverage["unresolved_count"], coverage["resolution_s"]), (7, 6, 15))

    def test_only_idle_ports_are_an_all_clear(self):
        busy = {("a", "eth0"): requests(1e6, 1, answered=50), ("b", "eth0"): requests(1e7, 2)}
        self.assertIn("No job could be resolved", self.run_fabtap("analyze", self.file(table(busy)))[0])
        idle = self.file(table({("a", "eth0"): lambda at: (at * 100, at * 80)}))
        self.assertIn("No job found: the ports are idle", self.run_fabtap("analyze", idle, "--cumulative")[0])

    def test_a_checkpoint_and_a_rest(self):
        job = Job(6.1, breaks={20: 15, 40: 40})
        ports, saves_at = ring(HOSTS, job), job.ends[19] + 1

        def written(at):
            return 3e8 * min(1, max(0, (at - saves_at) / 13))
        ports["a", "mlx5_0"] = added(ports["a", "mlx5_0"], lambda at: (written(at), 0))
        found, = self.analyze(table(ports | {("store", "eth0"): lambda at: (0, written(at))}))
        self.check(found, HOSTS, 6.1)
        self.assertEqual([p["phase"] for p in found["phases"] if p["start_s"] > 10],
                         ["checkpoint", "train", "idle", "train"])
        self.assert_near(found["checkpoints"]["bytes"], 3e8, 0.1)

    def test_a_job_that_waits_longer_for_the_network(self):
        before = Job(10.3, end=200)
        after = Job(15.3, sending=(before.sending_s + 5) / 15.3, start=before.ends[-1])
        ports = {name: added(port, ring(HOSTS, after)[name]) for name, port in ring(HOSTS, before).items()}
        job, = self.analyze(table(ports, every=0.25, aligned=True))
        self.assertEqual([(c["cause"], c["links"]) for c in job["comparisons"]], [("network", None)])

    def test_a_late_host(self):
        job = Job(12.3, breaks={n: 6 for n in range(10, 20)})

        def waiting(at):  # the others send a first chunk at the usual time
            return (sum(3e6 * (at > end - 6 - job.sending_s) - 3e6 * (at > end - job.sending_s / 2)
                        for end in job.ends[10:20]),) * 2
        ports = {name: port if name[0] == "c" else added(port, waiting) for name, port in ring(HOSTS, job).items()}
        found, = self.analyze(table(ports))
        self.assertEqual([late["host"] for late in found["stragglers"]], ["c"])
        self.assert_near(found["stragglers"][0]["lost_s"], 60, 0.25)
        self.assertEqual(self.analyze(table(ring(HOSTS, job)))[0]["stragglers"], [])


class Members(PortTest):
    def test_jobs_among_other_traffic(self):
        ports = ring("abc", Job(7.3)) | ring("de", Job(7.3, start=2, seed=1)) | ring("fghi", Job(12.9))
        ports |= {(f"web{n}", "eth0"): requests(10**(5 + n / 2), n) for n in range(6)}
        ports["loader", "eth0"] = lambda at: (ports["a", "mlx5_0"](at)[0] / 5, 0)
        self.check_all(self.training(table(ports)), ("abc", 7.3), ("de", 7.3), ("fghi", 12.9))

    def test_the_nics_of_a_node_are_one_host(self):
        ports = ring(HOSTS, Job(7.3), nics=4) | {(host, "eth0"): requests(1e7, host) for host in HOSTS}
        job, = self.training(table(ports))
        self.check(job, HOSTS, 7.3)
        self.assert_near(job["model"]["parameters"], PARAMETERS, 0.03)
        self.assertIn("on 4 nodes (16 NICs)", self.run_fabtap("analyze", self.file(table(ports)))[0])

    def test_hosts_that_go_on_to_other_jobs(self):
        first, ports = ring(HOSTS, Job(5.3, end=380)), ring("abx", Job(8.7, start=440, end=900), parameters=1e8)
        ports |= ring("cd", Job(6.4, start=470, end=900), parameters=4e6)
        ports |= {name: added(port, ports[name]) for name, port in first.items()}
        self.check_all(self.training(table(ports, seconds=900)), (HOSTS, 5.3), ("abx", 8.7, 1e8), ("cd", 6.4, 4e6))

    def test_a_server_and_its_workers_are_one_job(self):
        job, model = Job(14.2, sending=0.15), 4 * PARAMETERS

        def worker(at):
            return model * job.steps_done(at, early_s=3), model * job.steps_done(at)
        ports = {(host, "eth0"): worker for host in "abc"}
        ports["server", "eth0"] = lambda at: tuple(3 * total for total in worker(at)[::-1])
        self.check_all(self.analyze(table(ports)), (["a", "b", "c", "server"], 14.2))

    def test_stages_that_take_turns_get_no_size(self):
        job = Job(14.2, sending=0.15)

        def first(at):
            return 1e8 * job.steps_done(at, early_s=4), 1e8 * job.steps_done(at)
        found, = self.analyze(table({("a", "eth0"): first, ("b", "eth0"): lambda at: first(at)[::-1]}))
        self.assert_near(found["cadence"]["period_s"], 14.2, 0.03)
        self.assertIn("activations", found["model"]["parameters_reason"])

    def test_one_host_alone(self):
        ports = {name: port for name, port in ring(HOSTS, Job(7.3)).items() if name[0] == "a"}
        self.check_all(self.analyze(table(ports)), ("a", 7.3))

    def test_the_gpus_of_a_node(self):
        ports = {("node", n): exchanging(Job(7.3), 6 * PARAMETERS) for n in range(4)}
        job, = self.analyze(table(ports, "timestamp,host,gpu,nvlink_tx_bytes,nvlink_rx_bytes"))
        self.check(job, [f"node:gpu{n}" for n in range(4)], 7.3)


class Switches(PortTest):
    def behind(self, switch, *jobs):
        return {(switch, host): port for ports in jobs for (host, _), port in ports.items()}

    def test_an_uplink_that_carries_several_ranks_or_jobs_is_no_rank(self):
        one, other = ring(HOSTS, Job(7.3)), ring("xyz", Job(11.9))
        a, x = one["a", "mlx5_0"], other["x", "mlx5_0"]
        for uplink in added(a, a, a), added(a, x):
            self.check_all(self.training(table(self.behind("leaf", one, other) | {("leaf", "up"): uplink}, SWITCH)),
                           ([f"leaf:{host}" for host in HOSTS], 7.3), ([f"leaf:{host}" for host in "xyz"], 11.9))

    def test_the_hosts_file_says_which_ports_have_hosts(self):
        ports = self.behind("leaf", ring(HOSTS, Job(7.3)))
        names = self.file(lines("address,name", ((f"leaf:{host}", host) for host in HOSTS)))
        jobs = self.analyze(table(ports | {("leaf", "up"): ports["leaf", "a"]}, SWITCH), "--hosts", names)
        self.check_all(jobs, (HOSTS, 7.3))

    def test_rows_from_hosts_to_their_switches(self):
        for both_ways, aligned, switches in itertools.product((True, False), (True, False), ("one", "two", "rails")):
            rows = []
            ports = ring(HOSTS, Job(7.3), nics=2 if switches == "rails" else 1)
            for at, host, port, sent, received in readings(ports, aligned=aligned):
                switch = port if switches == "rails" else f"leaf{switches == 'two' and host < 'c':d}"
                rows += [(at, host, switch, sent), (at, switch, host, received)][:1 + both_ways]
            with self.subTest(both_ways=both_ways, aligned=aligned, switches=switches):
                self.check_all(self.analyze(lines("time_s,src,dst,bytes", rows)), (HOSTS, 7.3))

    def test_a_server_is_no_switch(self):
        job, rows = Job(14.2, sending=0.15), []
        for host, at in itertools.product("abc", range(SECONDS)):
            rows += [(START + at, *pair, round(4 * PARAMETERS * job.steps_done(at, early_s)))
                     for pair, early_s in (((host, "server"), 3), (("server", host), 0))]
        found, = self.analyze(lines("time_s,src,dst,bytes", rows), "--cumulative")
        self.assertEqual((found["hosts"], found["parallelism"]["strategy"]),
                         (["a", "b", "c", "server"], "parameter-server"))

    def test_one_host_of_a_ring_is_no_switch(self):
        rows = [(at, *pair, sent) for at, _, _, sent, _ in readings(ring("ab", Job(7.3)), aligned=True)
                for pair in ("ab", "bc")]
        self.assertIn("b", self.analyze(lines("time_s,src,dst,bytes", rows))[0]["hosts"])


class Commands(PortTest):
    def setUp(self):
        super().setUp()
        self.path = self.file(table(ring(HOSTS, Job(7.3))))

    def totals(self, text, *flags):
        return {p["name"]: (p["sent_bytes"], p["received_bytes"]) for p in self.read(text, *flags)["ports"]}

    def test_flows_lists_each_port_s_bytes(self):
        rows = [(START + n, "a", "eth0", *values) for n, values in enumerate(
            [(5000, 9000), (6000, 9100), (0, 9200), (8000, 9300), (9000, 9400)])]
        for ordered in rows, rows[::-1], rows + rows[2:]:
            text = lines("timestamp,host,port,tx_bytes,rx_bytes", ordered)
            self.assertEqual(self.totals(text, "--cumulative"), {"a:eth0": (4000, 400)})
        self.assertEqual(self.totals(text, "--increments"), {"a:eth0": (28000, 46000)})
        self.assertEqual(self.totals(text, "--cumulative", "--from", "3s", "--to", "4s"), {"a:eth0": (1000, 100)})
        self.assertRegex(self.run_fabtap("flows", self.path)[0], r"(?s)^4 ports, .* nic +a:mlx5_0")

    def test_commands_that_need_peers_say_so(self):
        out = self.tmp / "out.ftap"
        for command in (["audit"], ["defend", "--defense", "jitter:max=2ms"], ["watch", "-r"], ["score"],
                        ["flows", "--matrix"], ["flows", "--transfers", "-"], ["reduce", "-o", out]):
            with self.subTest(command):
                self.assertIn("counters of ports", self.run_fabtap(*command, self.path, code=1)[1])
                self.assertFalse(out.exists())

    def test_a_span_and_names(self):
        names = self.file("address,name\na,node1\nb,node1\n")
        job, = self.json("analyze", self.path, "--from", "100s", "--to", "250s", "--hosts", names)["jobs"]
        self.assertEqual(job["hosts"], ["c", "d", "node1"])
        self.assertIn(len(job["steps"]), (19, 20, 21))

    def test_a_key_hides_hosts_and_ports(self):
        path, key = self.file(table(ring(["secret1", "secret2"], Job(7.3)))), self.file(reducing.KEY)
        for command in "analyze", "flows":
            out, _ = self.run_fabtap(command, path, "--anonymize", key, "--json")
            self.assertNotRegex(out, "secret|mlx5")
        self.assertEqual(len(self.json("analyze", path, "--anonymize", key)["jobs"][0]["hosts"]), 2)

    def test_tables_and_pictures(self):
        for name in "steps", "phases", "series", "spectrum":
            self.assertGreater(self.run_fabtap("analyze", self.path, "--table", name)[0].count("\n"), 1)
        page, timeline = self.tmp / "page.html", self.tmp / "timeline.json"
        self.run_fabtap("analyze", self.path, "--html", page, "--perfetto", timeline)
        self.assertIn("training on 4 hosts", page.read_text())
        self.assertIn("step 50", timeline.read_text())
