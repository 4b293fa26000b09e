"""The inventory: what --hosts says of nodes and jobs, in a user's own table or as Slurm prints it."""
import datetime
import json
import os
import unittest.mock

from generated import SynthTest
from harness import ROOT

KEY = "k3Jq9ZpX0vB7wLm2Tn5YdRc8HsE1uGa4"
START_S = 1798172500  # 2026-12-25T04:21:40Z

SQUEUE = """\
Fri Dec 25 04:22:00 2026
             JOBID PARTITION     NAME     USER    STATE       TIME TIME_LIMI  NODES NODELIST(REASON)
              4714       gpu  waiting    carol  PENDING       0:00   1:00:00      8 (Nodes required for job are DOWN)
              4711       gpu llama-sf    alice  RUNNING 1-02:03:04 UNLIMITED      4 gpu[01-03,04]
              4712       gpu  my eval      bob  RUNNING      12:34   1:00:00      3 gpu[05-06],gpu07
"""
SACCT = """\
JobID        JobName Account      NodeList                 AllocTRES               Start                 End
---------- --------- ------- ------------- ------------------------- ------------------- -------------------
4700       yesterday    acme    gpu[01-04]  cpu=96,gres/gpu=8,node=4 2026-12-24T05:00:00 2026-12-25T05:00:00
4711       llama-sft    acme    gpu[01-04]  cpu=96,gres/gpu=8,node=4 2026-12-25T05:01:00             Unknown
4711.batch     batch    acme         gpu01  cpu=24,gres/gpu=2,node=1 2026-12-25T05:01:00             Unknown
4712         my eval            gpu[05-07]    gres/gpu:h100=3,node=3 2026-12-25T05:01:00             Unknown
4714         waiting    acme None assigned                                       Unknown             Unknown
"""


class Inventory(SynthTest):
    def setUp(self):
        super().setUp()
        self.generate("two.csv", model="resnet-50", steps=12, jobs=[
            {"nodes": 4, "gpus_per_node": 2, "rails": 2, "dtype": "bf16"}, {"nodes": 3, "dtype": "fp32", "batch": 64}])
        nodes = [node for job in self.truth["jobs"] for node in job["nodes"]]
        self.nics = [(f"gpu{n + 1:02}", rail, nic) for n, node in enumerate(nodes) for rail, nic in enumerate(node)]
        self.lines = "".join(f"{nic} {node}\n" for node, _, nic in self.nics)
        self.parameters = self.truth["jobs"][0]["parameters"]
        rows = [row.split(",") for row in (self.tmp / "two.csv").read_text().splitlines()[1:]]
        first = min(float(row[0]) for row in rows)
        self.rows = [(*(f"{START_S + float(t) - first:.6f}" for t in row[:2]), *row[2:5]) for row in rows]
        self.traffic = self.table_of(self.rows)

    def table_of(self, rows):
        return self.file("start_s,end_s,src,dst,bytes\n" + "".join(",".join(row) + "\n" for row in rows))

    def file(self, text):
        path = self.tmp / f"file{len(list(self.tmp.iterdir()))}"
        path.write_text(text)
        return path

    def jobs(self, inventory, *args, traffic=None):
        found = self.json("analyze", traffic or self.traffic, "--hosts", self.file(inventory), *args)["jobs"]
        return sorted(found, key=lambda job: -len(job["hosts"]))

    def names(self, inventory):
        return [job["name"] for job in self.jobs(inventory)]

    def own_table(self):
        return ("node,rail,address,tenant\n" + "".join(f"{n},{r},{a},acme\n" for n, r, a in self.nics) +
                '\njob;nodes;dtype;gpus\nllama-sft;gpu[01-04];bf16;8\n=probe;gpu05,gpu06,gpu07;fp32;3\n')

    def assert_sized(self, job, dtype):
        model = job["model"]
        self.assertEqual(model["dtype"], dtype)
        self.assertTrue(model["parameters_low"] <= self.parameters <= model["parameters_high"], model)
        self.assertLess(model["parameters_high"], 1.5 * self.parameters)

    def test_each_job_gets_its_own_name_and_type(self):
        first, second = self.jobs(self.own_table(), "--dtype", "fp8")
        self.assertEqual([(j["name"], j["tenant"], j["nodes"], j["nics"]) for j in (first, second)],
                         [("llama-sft", "acme", 4, 8), ("=probe", "acme", 3, 3)])
        self.assert_sized(first, "bf16")
        self.assert_sized(second, "fp32")
        text = self.run_fabtap("analyze", self.traffic, "--hosts", self.file(self.own_table()))[0]
        self.assertIn("job llama-sft on 4 nodes (8 NICs), of tenant acme\n", text)
        self.assertIn("job =probe on 3 nodes, of tenant acme\n", text)

    def test_the_rails_that_a_view_misses_count_for_that_job_alone(self):
        seen = {nic for _, rail, nic in self.nics if rail == 0}
        first, second = self.jobs(self.own_table(), traffic=self.table_of(r for r in self.rows if r[2] in seen))
        self.assertEqual(first["nics"], 8)
        self.assert_sized(first, "bf16")
        self.assert_sized(second, "fp32")

    def test_a_job_column_beside_the_addresses(self):
        table = "ip\thost\tjob\tdtype\n" + "".join(
            f"{a}\t{n}\t" + ("one\tbf16\n" if n < "gpu05" else "two\tfp32\n") for n, _, a in self.nics)
        self.assertEqual([(j["name"], j["model"]["dtype"]) for j in self.jobs(table)],
                         [("one", "bf16"), ("two", "fp32")])

    def test_addresses_without_names_are_nodes(self):
        table = "ip,job\n" + "".join(f"{a},{'one' if n < 'gpu05' else 'two'}\n" for n, _, a in self.nics)
        self.assertEqual(self.names(table), ["one", "two"])

    def test_squeue_as_it_is_printed(self):
        for text in self.lines + SQUEUE, SQUEUE + self.lines, self.lines.replace("\n", ".example.net\n") + SQUEUE:
            self.assertEqual(self.names(text), ["llama-sf", "my eval"])
        first, _ = self.jobs(self.lines + SQUEUE + "job,dtype\nllama-sft,bf16\n")
        self.assertEqual(first["name"], "llama-sft")
        self.assertEqual(first["model"]["dtype"], "bf16")

    def test_sacct_in_local_time_picks_the_job_that_was_running(self):
        parsable = ("JobID|JobName|NodeList|Start|End\n1|before|gpu[01-04]|1798100000|1798172400\n"
                    "2|during|gpu[01-04]|1798172400|Unknown\n3|later|gpu[05-07]|1798180000|Unknown\n")
        self.assertEqual(self.names(self.lines + parsable), ["during", None])
        with unittest.mock.patch.dict(os.environ, TZ="CET-1"):
            self.assertEqual([(j["name"], j["tenant"]) for j in self.jobs(self.lines + SACCT)],
                             [("llama-sft", "acme"), ("my eval", None)])
        with unittest.mock.patch.dict(os.environ, TZ="UTC"):
            self.assertEqual(self.names(self.lines + SACCT), ["yesterday", None])

    def test_dates_without_a_zone_name_only_a_job_that_ran_in_either_zone(self):
        def local(time, zone):
            return datetime.datetime.fromtimestamp(float(time) + 3600, datetime.UTC).strftime(f"%F %T.%f{zone}")
        jobs = ("JobID|JobName|NodeList|Start|End\n1|then|gpu[01-04]|2026-12-25T05:00:00|2026-12-25T06:00:00\n"
                "2|later|gpu[01-04]|2026-12-25T06:00:00|Unknown\n3|long|gpu[05-07]|2026-12-24T00:00:00|Unknown\n")
        for zone, names in ("", [None, "long"]), ("+01:00", ["then", "long"]):
            traffic = self.table_of((local(r[0], zone), local(r[1], zone), *r[2:]) for r in self.rows)
            with unittest.mock.patch.dict(os.environ, TZ="CET-1"):
                self.assertEqual([job["name"] for job in self.jobs(self.lines + jobs, traffic=traffic)], names)

    def test_anonymising_changes_no_size(self):
        names = {nic: node for node, _, nic in self.nics}
        named = self.table_of((*r[:2], names[r[2]], names[r[3]], r[4]) for r in self.rows)
        for traffic, hosts in (self.traffic, ["--hosts", self.file(self.lines)]), (named, []):
            command = "analyze", traffic, "--rails", "2", *hosts
            plain, hidden = ([job["model"] for job in self.json(*command, *more)["jobs"]]
                             for more in ([], ["--anonymize", self.file(KEY)]))
            self.assertEqual(plain, hidden)

    def test_a_job_stays_unnamed_if_two_fit_or_none_does(self):
        self.assertEqual(self.names(self.lines + "job nodes\na gpu[01-04]\nb gpu[01-04]\nc gpu05\n"), [None, None])
        self.assertEqual(self.names(self.lines + "job nodes\nall gpu[01-99]\nb gpu[01-04]\n"), ["b", "all"])
        self.assertIn("no job in", self.run_fabtap("analyze", self.traffic, "--hosts", self.file(SQUEUE))[1])

    def test_host_lists_with_several_ranges(self):
        lines = "".join(f"{a} r{int(n[3:]) // 2}n{8 + int(n[3:]) % 2 * 2}-ib\n" for n, _, a in self.nics)
        self.assertEqual(self.names(lines + "job nodes\nwide r[0-2]n[8-10]-ib\n"), ["wide", None])

    def test_no_name_survives_anonymising(self):
        inventory, key, page = self.file(self.own_table()), self.file(KEY), self.tmp / "page.html"
        hidden = "--hosts", inventory, "--anonymize", key
        first, second = self.jobs(self.own_table(), "--anonymize", key)
        self.assert_sized(first, "bf16")
        self.assertRegex(first["name"], "^j-[0-9a-f]{16}$")
        self.assertNotEqual(first["name"], second["name"])
        shown = json.dumps([first, second]) + "".join(self.run_fabtap("analyze", self.traffic, *hidden, "--html", page))
        shown += page.read_text() + "".join(self.run_fabtap("audit", self.traffic, *hidden, "--json"))
        for name in "llama-sft", "=probe", "acme", "gpu0":
            self.assertNotIn(name, shown)

    def test_an_anonymised_page_withholds_the_notes_that_quote_names(self):
        traffic, page = self.table_of(self.rows + [(*self.rows[0][:2], "ACME1", "acme1", "5000")]), self.tmp / "a.html"
        self.assertIn("acme1", self.run_fabtap("analyze", traffic, "--anonymize", self.file(KEY), "--html", page)[1])
        self.assertNotIn("acme1", page.read_text())
        self.assertIn("withheld", page.read_text())

    def test_a_job_in_the_counters_of_ports(self):
        counters = ROOT / "tests/fixtures/telemetry/prom-ethtool.json.zst"
        inventory = SQUEUE + "job dtype\nllama-sft fp32"
        for more, name in ([], "^llama-sft$"), (["--anonymize", self.file(KEY)], "^j-"):
            job, = self.jobs(inventory, *more, traffic=counters)
            self.assertRegex(job["name"], name)
            self.assertEqual((job["nodes"], job["nics"], job["model"]["dtype"]), (4, 4, "fp32"))
            self.assertEqual("gpu0" in json.dumps(job), not more)

    def test_faults_name_their_line_and_cause(self):
        for text, cause in {
                "job,nodes,dtype\na,gpu01,int4\n": "the dtype 'int4'", "job nodes\na gpu[01-04\n": "bracket",
                "job nodes\na gpu[4-1]\n": "range", "job nodes\na g[1-999999999]\n": "262,144",
                "job,nodes\na,gpu[01,03]\n": "quote", "job nodes gpus\na gpu[1-3] 8\n": "gpus_per_node",
                "JobID|JobName|NodeList\n1|a|gpu[01-0+\n": "-P", "job nodes start\na gpu1 noon\n": "'noon'",
                "\nJobID JobName Partition Account AllocCPUS State ExitCode\n": "no NodeList column"}.items():
            with self.subTest(text):
                said = self.run_fabtap("analyze", self.traffic, "--hosts", self.file(text), code=1)[1]
                self.assertIn("line 2", said)
                self.assertIn(cause, said)
