"""--anonymize"""
import ctypes
import hashlib
import ipaddress
import random
import re

import ftap
import reducing
import wire
from reducing import KEY, REAL, later


def pseudonym(name, key=KEY):
    """As docs/ftap.md gives it."""
    secret, wide = ctypes.create_string_buffer(32), ctypes.c_ulonglong
    argon2 = ctypes.CDLL("libsodium.so").crypto_pwhash
    assert argon2(secret, wide(32), key.encode(), wide(len(key)), b"fabtap-anonymize", wide(3), wide(16 << 20), 2) == 0
    return "h-" + hashlib.blake2b(b"host\0" + name.encode(), key=secret.raw, digest_size=16).hexdigest()[:16]


class Anonymize(reducing.ReducingTest):
    def setUp(self):
        super().setUp()
        self.records, self.sent = reducing.timed(random.Random(1))
        self.capture = self.file(wire.pcap(self.records), "secret-site.pcap")
        self.hidden = ["--anonymize", self.file(KEY + "\n")]

    def test_hosts_get_keyed_pseudonyms(self):
        names = {host: pseudonym(host) for pair in self.sent for host in pair}
        expected = {(names[src], names[dst]): size for (src, dst), size in self.sent.items()}
        self.assertEqual(self.payload(self.capture, *self.hidden), expected)
        self.assertEqual(self.payload(self.reduce(self.capture, *self.hidden)), expected)
        self.assertFalse(self.payload(self.capture, "--anonymize", self.file(KEY[::-1])).keys() & expected.keys())
        named = self.payload(self.capture, "--hosts", self.file(f"{wire.A} gpu01\n"), *self.hidden)
        self.assertIn((pseudonym("gpu01"), names[wire.B]), named)

    def test_it_does_not_matter_when_or_how_often(self):
        direct = self.reduce(self.capture, *self.hidden)
        for source in (self.reduce(self.capture), direct):
            self.assertEqual(self.reduce(source, *self.hidden).read_bytes(), direct.read_bytes())

    def test_taps_with_one_key_still_merge(self):
        direct = self.matrix(self.capture, *self.hidden)
        for pieces in ([self.records, later(self.records, 10**10)], [self.records[::2], self.records[1::2]],
                       [self.records[:100], self.records[100:]]):
            self.assertEqual(self.matrix(*self.reduce_each(pieces, *self.hidden)), direct)

    def test_other_keys_and_plain_inputs_do_not_mix(self):
        hidden = self.reduce(self.capture, *self.hidden)
        other = self.reduce(self.capture, "--anonymize", self.file(KEY[::-1]))
        self.refuses(hidden, other, saying=[hidden, other, "different keys"])
        self.refuses(hidden, self.capture, saying=[f"{hidden} is anonymised", "--anonymize"])
        self.assertEqual(self.matrix(hidden, self.capture, *self.hidden), self.matrix(hidden))

    def test_real_jobs_give_the_same_conclusions(self):
        for name in ("roce-ddp4", "pp4-1f1b", "ps3", "two-jobs-noise"):
            capture = REAL / f"{name}.pcap.zst"
            reduced = self.reduce(capture, *self.hidden)
            self.assertEqual(self.verdicts(reduced), self.verdicts(capture), name)
            self.assertEqual(self.json("audit", reduced)["checks"], self.json("audit", capture)["checks"], name)

    def test_nothing_identifying_stays_in_the_file(self):
        pause = wire.ethernet(0x8808, b"\1\1\0\x08" + bytes(6) + b"\xff\xff" + bytes(34))
        self.capture.write_bytes(wire.pcap([wire.at(-10, pause), *self.records]))
        hosts = self.file(f"{wire.A} gpu01\n")
        plain, hidden = (self.reduce(self.capture, "--hosts", hosts, *more).read_bytes() for more in ([], self.hidden))
        telltales = [b"gpu01", wire.B.encode(), wire.A6.encode(), b"02:00:00:00:00:01"]
        for content, found in [(plain, telltales), (hidden, [])]:
            text = b"".join(block for _, block in ftap.blocks(content))
            sought = [*telltales, b"secret-site", ipaddress.ip_address(wire.B).packed]
            self.assertEqual([telltale for telltale in sought if telltale in text], found)
        (before,), (after,) = ftap.parts(plain), ftap.parts(hidden)
        for _, src, dst, _, _, application, channel, _, ip_protocol, *_ in after.tables["flow"]:
            self.assertEqual((src, dst, application, ip_protocol), (0, 0, 0, 0))
            self.assertGreater(channel, 2**32)
        self.assertEqual({t.first for t in before.transfers} & {t.first for t in after.transfers}, {0})
        self.assertFalse({row[1] for row in before.tables["mark"]} & {row[1] for row in after.tables["mark"]})

    def test_the_order_of_the_old_names_leaves_no_trace(self):
        rows = [f"1,2,node{i},node{(i + 1) % 12},1000\n" for i in range(12)]
        tables = [self.file("start_s,end_s,src,dst,bytes\n" + "".join(order)) for order in (rows, rows[::-1])]
        first, second = (self.reduce(table, *self.hidden).read_bytes() for table in tables)
        self.assertEqual(first, second)
        part, = ftap.parts(first)
        rank = {name: place for place, name in enumerate(part.hosts)}
        self.assertEqual([rank[t.src] for t in part.transfers], list(range(12)))
        rows = [f"1,2,{t.src},{t.dst},1000\n" for t in part.transfers]
        renamed = self.file("start_s,end_s,src,dst,bytes\n" + "".join(rows))
        self.assertEqual(ftap.parts(self.reduce(renamed).read_bytes())[0].hosts, part.hosts)

    def test_no_report_names_a_host_a_port_or_a_file(self):
        folder = self.file("not traffic", "site/secret-notes").parent
        (folder / "secret.pcap.zst").symlink_to(REAL / "pp4-1f1b.pcap.zst")
        ports = {flow["src_port"] for flow in self.json("flows", folder)["flows"] if flow.get("src_port")}
        for command in (["analyze"], ["analyze", "--json"], ["flows", "--json"], ["flows", "--csv"], ["flows"],
                        ["audit", "--json"], ["defend", "-d", "pad", "--json"], ["watch", "--json", "-r"]):
            out = self.run_fabtap(*command, folder, *self.hidden)[0]
            self.assertNotRegex(out, r"\d+\.\d+\.\d+\.\d+|secret|_port\"", command)
            self.assertFalse(ports & set(map(int, re.findall(r"h-\w+:(\d+)", out))))
        self.assertIn("h-", self.run_fabtap("analyze", folder, *self.hidden)[0])

    def test_no_page_event_or_metric_names_the_input(self):
        self.run_fabtap("analyze", self.capture, *self.hidden, "--html", self.tmp / "page.html")
        events = self.run_fabtap("watch", "--json", "-r", self.capture, *self.hidden, "--metrics", self.tmp / "m")[0]
        for text in events, (self.tmp / "page.html").read_text(), (self.tmp / "m").read_text():
            self.assertFalse("secret-site" in text)

    def test_watch_gives_the_same_pseudonyms_and_findings(self):
        plain, hidden = (self.run_fabtap("watch", "--json", "-r", REAL / "ps3.pcap.zst", *more)[0]
                         for more in ([], self.hidden))
        addresses = set(re.findall(r"\d+\.\d+\.\d+\.\d+", plain))
        self.assertEqual(set(re.findall(r"h-[0-9a-f]{16}", hidden)), set(map(pseudonym, addresses)))
        self.assertEqual(hidden.count("cleartext-collectives"), plain.count("cleartext-collectives"))
        self.assertIn("cleartext-collectives", plain)

    def test_a_key_is_the_same_however_it_was_saved(self):
        expected = self.payload(self.capture, *self.hidden)
        for saved in [KEY.encode(), (KEY + "\r\n").encode("utf-8-sig"), (KEY + "\r\n").encode("utf-16"),
                      ("\ufeff" + KEY).encode("utf-16-be"), f"\n  {KEY[:20]}\r\n{KEY[20:]} \n\n".encode()]:
            self.assertEqual(self.payload(self.capture, "--anonymize", self.file(saved)), expected)

    def test_random_keys_are_taken_and_weak_ones_refused(self):
        rng = random.Random(1)
        for key in (rng.randbytes(16), rng.randbytes(32), rng.randbytes(16).hex()):
            self.assertEqual(len(self.payload(self.capture, "--anonymize", self.file(key))), len(self.sent))
        for key in ("", "\ufeff\r\n"):
            self.refuses(self.capture, "--anonymize", self.file(key), saying=["is empty", "/dev/urandom"])
        for key in ("hunter2", "x" * 99, bytes(32), "password" * 5, "0123456789abcdef" * 2, "31415926535897932"):
            self.refuses(self.capture, "--anonymize", self.file(key), saying=["too short or too regular"])
        self.refuses(self.capture, "--anonymize", self.capture, saying=["too long for a key"])
        self.refuses(self.capture, "--anonymize", self.tmp / "absent", saying=["cannot read the key"])
