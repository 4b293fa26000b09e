"""Transfer tables, counter tables and the hosts file, as people save them."""
import gzip

import wire
from reading import ReadingTest, essence, fates, payloads

HEADER = "start_s,end_s,src,dst,bytes\n"
TABLE = HEADER + "0.5,1.25,nœud,b,1234567\n2,1200.125,b,nœud,1500\n"


def spans(report):
    start = report["capture"]["start_unix_s"]
    return [(f["src"], start + f["start_s"], start + f["end_s"], f["payload_bytes"]) for f in report["flows"]]


class Transfers(ReadingTest):
    def test_the_clean_table_is_right(self):
        report = self.read(TABLE)
        self.assertEqual(spans(report), [("nœud", 0.5, 1.25, 1234567), ("b", 2, 1200.125, 1500)])
        self.assertEqual((report["capture"]["packets"], report["quality"]), (None, None))

    def test_other_forms_give_the_same_answer(self):
        forms = [TABLE.replace(",", separator) for separator in (";", "\t", "|", "   ", " , ")]
        forms += [TABLE.replace("\n", ending) for ending in ("\r\n", "\r", "\n\n,,,,\n", ",\n")]
        forms += [TABLE.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-32")]
        forms += [("\ufeff" + TABLE).encode("utf-16-be"), "Données\n".encode("cp1252") + TABLE.encode()]
        forms += [TABLE.rstrip(), gzip.compress(TABLE.encode()), TABLE + HEADER, "# made on Monday\n" + TABLE,
                  "# " + TABLE.replace(",", " "),
                  "Bytes by source and destination\nRack 7,,\n\n" + TABLE, TABLE + "Total,,,,1236067\n",
                  TABLE.replace(",", ";").replace(".", ",").replace("1234567", "1.234.567").replace("1500", "1.500"),
                  'Bytes,DST,Note,Src,"End (s)",START_S\n"1,234,567",b,"two\nlines",nœud,1.25,.5\n'
                  '1 500,nœud,,b,1200.125,2',
                  "start_ms,end_us,source,destination,bytes\n500,1250000,nœud,b,1.234567E6\n"
                  "2e3,1200125000,b,nœud,1.5 kB",
                  HEADER + "1970-01-01T00:00:00.5Z,1970-01-01 01:00:01.25+01:00,nœud,b,1234567\n"
                  "1970-01-01 00:00:02,1970/01/01 00:20:00.125 UTC,b,nœud,1500.0\n"]
        clean = self.read(TABLE)
        for form in forms:
            with self.subTest(form):
                self.assertEqual(essence(self.read(form)), essence(clean))

    def test_windows_1252_is_refused_only_where_a_cell_that_is_read_depends_on_it(self):
        noted = self.read("start_s,end_s,src,dst,bytes,détail\n0,1,a,b,999,câble\n".encode("cp1252"))
        self.assertEqual(payloads(noted), {("a", "b"): 999})
        for line, text in (2, TABLE), (2, HEADER + "0,1,a,b,1\xa0500\n"), (1, "start (µs),end (µs),src,dst,bytes\n"):
            self.refuses(self.file(text.encode("cp1252")), saying=[f"line {line}", "not UTF-8", "iconv -f"])

    def test_characters_and_line_ends_survive_the_edges_of_the_read_buffer(self):
        table = HEADER + "".join(f"{n},{n + 1},nœud😀,b,1000\r\n" for n in range(60000))
        for encoding in "utf-8", "utf-16":
            self.assertEqual(payloads(self.read(table.encode(encoding))), {("nœud😀", "b"): 60000000})
            self.refuses(self.file((table + "x\ty,1,a,b,1").encode(encoding)), saying=["line 60002"])
        self.assertEqual(payloads(self.read(table.encode("utf-16")[:-7], code=3)), {("nœud😀", "b"): 59999000})

    def test_unix_time_keeps_its_nanoseconds(self):
        report = self.read(HEADER + "1700000000.000000001,1700000000.000000004,a,b,999\n")
        self.assertEqual(report["capture"]["duration_s"], 3e-9)

    def test_a_bad_row_names_its_line_and_cause(self):
        rows = {"3,2,a,b,1": "ends before", "x,2,a,b,1": "start_s 'x'", "1,2,,b,1": "src is empty",
                "1,2,a,b,-5": "'-5'", "1,2,a,b": "bytes is empty", "1,5,2,5,a,b,1": "7 fields", "#N/A,2,a,b,1": "#N/A",
                '1,2,"a,b,1': "quotation", "01/02/2024,2,a,b,1": "2025-03-01T12", "2023-02-30,2,a,b,1": "2023-02-30",
                "1,2,a,b,1e30": "2^60", "1700000000000,1700000000001,a,b,1": "_ms", '"1,5",2,a,b,1': "line 2 disagree",
                "1,2,a\0,b,1": "zero byte", f"1,2,{'a' * 256},b,1": "255 bytes"}
        for row, cause in rows.items():
            with self.subTest(row):
                self.refuses(self.file(TABLE + row + "\n"), saying=["line 4", cause])
        self.refuses(self.file("start_s,end_s,src,bytes\n"), saying=["line 1", "no dst column"])
        self.refuses(self.file("start_s,end_s,src,source,dst,bytes\n"), saying=["two columns could be src"])

    def test_doubtful_readings_are_told(self):
        report = self.read(HEADER + '1,2,a,b,"1,234"\n')
        self.assertEqual(payloads(report), {("a", "b"): 1234})
        self.assertIn("line 2: '1,234' has two readings", report["inputs"]["notes"][0])
        self.assertIn("'gpu1' and 'GPU1.'", self.read(HEADER + "1,2,gpu1,b,9\n1,2,GPU1.,b,9\n")["inputs"]["notes"][0])

    def test_a_cut_table_gives_the_rows_so_far(self):
        self.assertEqual(essence(self.read(TABLE + "3,4,n", code=3)), essence(self.read(TABLE)))

    def test_a_span_applies_and_a_filter_cannot(self):
        self.assertEqual(payloads(self.read(TABLE, "--from", "1s")), {("b", "nœud"): 1500})
        self.refuses(self.file(TABLE), "-f", "tcp", saying=["filter"], code=2)

    def test_tables_and_captures_share_their_hosts(self):
        capture = self.file(wire.pcap([wire.at(0, wire.tcp(0, 500, wire.A6, wire.B6))]))
        report = self.read(HEADER + "1700000001,1700000002,FD00:0::1,fd00::2,700\n", capture)
        self.assertEqual((payloads(report), len(report["flows"])), ({(wire.A6, wire.B6): 1200}, 2))


def counters(*readings):
    return "time_s,src,dst,bytes\n" + "".join(f"{time},a,b,{count}\n" for time, count in readings)


class Counters(ReadingTest):
    def test_a_reading_covers_the_interval_before_it(self):
        self.assertEqual(spans(self.read(counters((120, 700), (100, 500), (110, 0)))), [("a", 90, 120, 1200)])
        self.assertEqual(spans(self.read(counters((0, 500), (10, 700)))), [("a", 0, 20, 1200)])

    def test_running_totals_through_several_files_and_a_reset(self):
        first = self.file(counters((100, 10**15), (110, 10**15 + 500)))
        second = counters((120, 10**15 + 1200), (130, 300))
        report = self.read(second, first, "--cumulative")
        self.assertEqual(spans(report), [("a", 100, 130, 1500)])
        self.assertIn("reset", report["inputs"]["notes"][0])
        self.refuses(self.file(counters((1, 5), (1, 6))), "--cumulative", saying=["lines 2 and 3"])

    def test_a_doubtful_choice_between_totals_and_increments_is_told(self):
        for readings in [(n, 999 * n) for n in range(20)], [(1, 500), (2, 700)], [(n, 999) for n in range(20)]:
            self.assertIn("--cumulative", self.read(counters(*readings))["inputs"]["notes"][0])
        self.assertEqual(self.read(counters(*((n, 999 * (n % 4)) for n in range(20))))["inputs"]["notes"], [])


class Hosts(ReadingTest):
    FRAMES = [wire.tcp(0, 500), wire.tcp(0, 700, wire.A6, wire.B6), wire.tcp(0, 900, wire.C, wire.A)]

    def test_the_nics_of_one_node_become_one_host(self):
        forms = ["10.0.0.1 one alias # rack 7, top\nFD00:0::1\tone\n\n# address name\n"
                 "10.0.0.3 one\n10.0.0.2 two\nfd00::2 two\n",
                 "one,10.0.0.1,fd00::1,10.0.0.3\ntwo,10.0.0.2,fd00::2\n",
                 "\ufeffRack 7\r\nHostname;Slot;IP\r\none;1;10.0.0.1\r\none;;fd00::1\r\none;;10.0.0.3\r\n"
                 "two;;10.0.0.2\r\ntwo;;fd00::2"]
        for form in forms:
            report = self.read_frames(self.FRAMES, "--hosts", self.file(form))
            self.assertEqual((payloads(report), fates(report)), ({("one", "two"): 1200}, {"flow": 2, "same_host": 1}))

    def test_two_nics_stay_two_counters(self):
        table = "time_s,src,dst,bytes\n1,a0,b,0\n1,a1,b,9000\n2,a0,b,500\n2,a1,b,9700\n"
        report = self.read(table, "--cumulative", "--hosts", self.file("a0 a\na1 a\n"))
        self.assertEqual(payloads(report), {("a", "b"): 1200})

    def test_faults_name_their_line(self):
        capture = self.file(wire.pcap(wire.spaced(self.FRAMES)))
        self.refuses(capture, "--hosts", self.file("10.0.0.1 one\n10.0.0.2\n"), saying=["line 2", "name is empty"])
        self.refuses(capture, "--hosts", self.file("10.0.0.1 gpu 1\n10.0.0.2 gpu 2\n"), saying=["line 1", "a space"])
        self.refuses(capture, "--hosts", self.tmp / "absent", saying=["absent"])
        report = self.json("flows", capture, "--hosts", self.file("10.0.0.1 one\n10.0.0.1 uno\n"))
        self.assertIn("line 2: 10.0.0.1 keeps its first name", report["inputs"]["notes"][0])

    def test_a_stray_comma_is_blamed_on_its_own_line(self):
        capture = self.file(wire.pcap(wire.spaced(self.FRAMES)))
        for stray in "10.0.0.1, one", "10.0.0.1 one,", "10.0.0.1 one,uno", "one 10.0.0.1, 10.0.0.3":
            for line, text in (1, f"{stray}\n10.0.0.2 two\n"), (3, f"10.0.0.2 two # a, b\n\n{stray}\n"):
                self.refuses(capture, "--hosts", self.file(text), saying=[f"line {line}: it has a ','"])
        report = self.json("flows", capture, "--hosts", self.file("10.0.0.1, gpu 1\n10.0.0.2, gpu 2\n"))
        self.assertIn(("gpu 1", "gpu 2"), payloads(report))

    def test_a_file_that_names_no_host_gets_a_note(self):
        capture, key = self.file(wire.pcap(wire.spaced(self.FRAMES))), self.file("k3Jq9ZpX0vB7wLm2Tn5YdRc8HsE1uGa4")
        right, wrong = self.file("10.9.9.9 far\n10.0.0.1 one\n"), self.file("10.9.9.9 far\n")
        plain, named = self.tmp / "plain.ftap", self.tmp / "named.ftap"
        self.run_fabtap("reduce", capture, "-o", plain)
        self.run_fabtap("reduce", capture, "-o", named, "--hosts", right)
        for path in capture, plain, named, self.file("start_s,end_s,src,dst,bytes\n0,1,10.0.0.1,b,9\n"):
            for command in ["flows"], ["flows", "--anonymize", key], ["watch", "-r"]:
                self.assertIn(f"{wrong} names no host", self.run_fabtap(*command, path, "--hosts", wrong)[1])
                self.assertNotIn("names no host", self.run_fabtap(*command, path, "--hosts", right)[1])
