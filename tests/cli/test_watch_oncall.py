"""`fabtap watch` alerts on slow and stalled jobs and on a silent tap, and remembers that across a restart."""
import json
import signal

import harness
import slowing
import veth
import wire
from watching import REAL, WatchTest, events_in, named, samples_in

HOSTS = [f"10.0.0.{number}" for number in range(1, 5)]
KEY = "4f9c2be17a6d08e35cb1f7a29d40c68e"
FIN, SEGMENT = 1, 50000
OWN_KINDS = "job-slow", "job-stalled", "tap-silent"


def story(events, *kinds):
    return [(e["event"], e["kind"]) for e in events if e.get("kind") in (kinds or OWN_KINDS)]


def seconds(event):
    return event["time_unix_s"] - wire.EPOCH_NS / 1e9


def steps(*spans):
    """A ring over TCP that takes a step in each second of the given ranges."""
    records, sent = [], 0
    for second in (second for span in spans for second in span):
        for piece in range(6):
            for rank, host in enumerate(HOSTS):
                frame = wire.tcp(sent, SEGMENT, host, HOSTS[(rank + 1) % 4], ident=sent // SEGMENT)
                records.append(wire.at(1e6 * second + 1000 * piece + rank + second % 7 * 300, frame, snap=54))
            sent += SEGMENT
    return records


def closes(second, sent_steps):
    sent = sent_steps * 6 * SEGMENT
    return [wire.at(1e6 * second, wire.tcp(sent, 0, host, HOSTS[(rank + 1) % 4], flags=FIN | wire.ACK))
            for rank, host in enumerate(HOSTS)]


def chatter(span, src="10.0.9.1", dst="10.0.9.2", size=100):
    return [wire.at(1e6 * second + 5e5, wire.tcp(size * second, size, src, dst, ident=second, ports=(5000, 5001)),
                    snap=54) for second in span]


class OnCallTest(WatchTest):
    def capture(self, *parts, name="tap.pcap"):
        (self.tmp / name).write_bytes(wire.pcap(sorted(record for part in parts for record in part)))
        return self.tmp / name

    def table(self, text, name="job.csv"):
        (self.tmp / name).write_text(text)
        return self.tmp / name


class Slowdowns(OnCallTest):
    def test_a_slow_link_raises_one_alert_that_stands_until_the_job_recovers(self):
        events = self.watch(self.table(slowing.ring(120, 400, slow_link=0.3, again=100)), "--window", "2min")
        self.assertEqual(story(events), [("alert", "job-slow"), ("alert-cleared", "job-slow")])
        [raised], [cleared] = (named(events, name, kind="job-slow") for name in ("alert", "alert-cleared"))
        self.assertAlmostEqual(raised["start_unix_s"], slowing.START_S + 120, delta=7)
        self.assertLess(raised["time_unix_s"], slowing.START_S + 120 + 70)
        self.assertGreater(cleared["time_unix_s"], slowing.START_S + 120 + 400 * 1.3)
        self.assert_near(raised["slowdown"]["step_after_s"], 1.3, 0.03)
        self.assertEqual((raised["key"], raised["slowdown"]["cause"]), ("job-slow:job@h0", "network"))
        self.assertIn("on the link h2 > h3", raised["title"])

    def test_jitter_a_blip_and_the_end_of_a_spurt_raise_nothing(self):
        for table in (slowing.ring(600, 0, jitter=0.3), slowing.ring(100, 8, compute=0.5, again=100),
                      slowing.ring(200, 80, compute=-0.3, again=80)):
            self.assertEqual(story(self.watch(self.table(table), "--window", "2min")), [])


class Silences(OnCallTest):
    def test_a_job_that_stops_on_a_working_tap_has_stalled_until_it_goes_on(self):
        heartbeats = chatter(range(340), HOSTS[1], HOSTS[0], size=400)
        events = self.watch(self.capture(steps(range(100), range(300, 340)), heartbeats))
        self.assertEqual(story(events), [("alert", "job-stalled"), ("alert-cleared", "job-stalled")])
        raised, cleared = (e for e in events if e.get("kind") == "job-stalled")
        self.assertEqual((raised["severity"], raised["job"]), ("high", 1))
        self.assertTrue(159 < seconds(raised) < 163 and 300 < seconds(cleared) < 303)

    def test_a_job_that_closes_its_connections_has_ended(self):
        events = self.watch(self.capture(steps(range(100)), closes(101, 100), chatter(range(300))))
        self.assertEqual((story(events), [e["reason"] for e in named(events, "job-ended")]), ([], ["closed"]))
        self.assertEqual((len(named(events, "job-found")), len(named(events, "step"))), (1, 100))

    def test_one_rank_that_dies_leaves_the_job_stalled(self):
        events = self.watch(self.capture(steps(range(100)), closes(101, 100)[:1], chatter(range(300))))
        self.assertEqual(story(events), [("alert", "job-stalled")])

    def test_a_long_checkpoint_is_no_stall(self):
        write = chatter(range(100, 250), HOSTS[0], "10.0.9.9", size=SEGMENT)
        self.assertEqual(story(self.watch(self.capture(steps(range(100), range(251, 300)), write))), [])

    def test_a_break_that_recurs_is_learnt_or_can_be_allowed_for(self):
        path = self.capture(steps(*(range(start, start + 100) for start in range(0, 1000, 200))), chatter(range(900)))
        self.assertEqual(len(named(self.watch(path), "alert", kind="job-stalled")), 2)
        self.assertEqual(story(self.watch(path, "--stall-after", "2min")), [])

    def test_a_silent_tap_is_not_blamed_on_the_job(self):
        events = self.watch(self.capture(steps(range(100), range(303, 340)), chatter([*range(100), *range(300, 340)])))
        self.assertEqual(story(events), [("alert", "tap-silent"), ("alert-cleared", "tap-silent")])
        self.assertIn("mirror has stopped, or every job", named(events, "alert", kind="tap-silent")[0]["title"])

    def test_without_packets_a_stall_is_not_told_from_an_end(self):
        rows = "".join(f"{slowing.START_S + s},{slowing.START_S + s},a,b,1000\n" for s in range(200))
        [alert] = named(self.watch(self.table(slowing.ring(100, 0) + rows)), "alert", kind="job-stalled")
        self.assertEqual(alert["severity"], "medium")
        self.assertIn("does not show whether it hangs or has ended", alert["title"])

    def test_long_steps_are_no_silence(self):
        events = self.watch(self.capture(steps(range(0, 4000, 100)), chatter(range(0, 3900, 10))))
        self.assertEqual((story(events), len(named(events, "job-found"))), ([], 1))


class Silencing(OnCallTest):
    def test_audit_sets_accepted_findings_apart_and_does_not_fail_on_them(self):
        path = REAL / "ps3.pcap.zst"
        findings = self.json("audit", path, "--fail-on", "high", code=4)["findings"]
        [key] = [f["key"] for f in findings if f["severity"] == "high"]
        self.assertIn(key, self.run_fabtap("audit", path)[0])
        for given in key, key.split(":")[0], "cleartext-coll*":
            report = self.json("audit", path, "--fail-on", "high", "--silence", given)
            self.assertEqual(report["silenced"] + report["findings"], findings)
        self.assertIn("matched no finding", self.run_fabtap("audit", path, "--silence", key[:-1])[1])

    def test_watch_raises_no_silenced_alert_and_counts_it(self):
        path = self.capture(steps(range(100)), chatter(range(300)))
        events = self.watch(path, "--silence", "job-stalled:job@10.0.0.1", "--metrics", self.tmp / "m.prom")
        self.assertEqual(story(events), [])
        self.assertEqual(samples_in((self.tmp / "m.prom").read_text())["fabtap_silenced_alerts", ], 1)
        self.assertEqual(len(story(self.watch(path, "--silence", "job-stalled:job@10.0.0.2"))), 1)
        self.assertIn("no such kind", self.run_fabtap("watch", "-r", path, "--silence", "job-stale", code=2)[1])


class Restarts(OnCallTest):
    def resume(self, path, *args, code=0):
        out, self.err = self.run_fabtap("watch", "-r", path, "--json", "--state", self.tmp / "state", *args, code=code)
        return events_in(out)

    def parts(self, table, *cuts):
        header, *rows = table.splitlines(keepends=True)
        return [self.table(header + "".join(rows[4 * a:4 * b]), f"{a}.csv") for a, b in zip(cuts, cuts[1:])]

    def test_a_job_keeps_its_number_its_steps_and_its_alert(self):
        first, second, third = self.parts(slowing.ring(120, 200, compute=0.3, again=100), 0, 200, 300, 420)
        [raised] = named(self.resume(first), "alert", kind="job-slow")
        events = self.resume(second, "--metrics", self.tmp / "m.prom")
        self.assertEqual([e["event"] for e in events if e["event"] not in ("step", "phase")],
                         ["start", "job-resumed", "stop"])
        self.assertEqual((named(events, "step")[0]["step"], named(events, "step")[0]["job"]), (200, 1))
        self.assertIn('fabtap_alert{kind="job-slow",severity="medium",job_id="1"', (self.tmp / "m.prom").read_text())
        self.assertEqual([e["alert"] for e in named(self.resume(third), "alert-cleared")], [raised["alert"]])

    def test_a_job_that_slowed_while_nobody_watched_is_compared_with_its_past(self):
        first, _, second = self.parts(slowing.ring(120, 200, compute=0.3), 0, 100, 200, 320)
        self.resume(first)
        self.assertEqual(story(self.resume(second)), [("alert", "job-slow")])

    def test_findings_are_not_raised_again_and_can_be_silenced(self):
        write = [chatter(range(a, a + 100), HOSTS[0], "10.0.9.9", size=SEGMENT) for a in (0, 200, 400)]
        paths = [self.capture(steps(range(a, a + 100)), write[a // 200], name=f"{a}.pcap") for a in (0, 200, 400)]
        self.assertEqual(story(self.resume(paths[0]), "bulk-egress"), [("alert", "bulk-egress")])
        self.assertEqual(story(self.resume(paths[1]), "bulk-egress", *OWN_KINDS), [])
        self.assertEqual(story(self.resume(paths[2], "--silence", "bulk-egress"), "bulk-egress"),
                         [("alert-cleared", "bulk-egress")])

    def test_other_work_and_earlier_traffic_get_new_numbers(self):
        path = self.table(slowing.ring(100, 0))
        self.resume(path)
        self.resume(self.capture([]))
        events = self.resume(path)
        self.assertEqual([(e["job"], e["reason"]) for e in named(events, "job-ended")], [(1, "clock-set-back")])
        self.assertEqual(len(named(events, "step", job=2)), 100)
        later = slowing.ring(100, 0).replace("1740837", "1740838").replace(",50000000", ",90000000")
        events = self.resume(self.table(later))
        self.assertEqual([(e["event"], e["job"]) for e in events if e["event"].startswith("job-")],
                         [("job-resumed", 2), ("job-found", 3), ("job-ended", 2)])

    def test_under_a_key_the_file_holds_no_real_name_and_is_not_mixed_with_one_that_does(self):
        path, key = self.capture(steps(range(100)), chatter(range(300)), name="secret.pcap"), self.tmp / "key"
        key.write_text(KEY)
        self.assertEqual(len(story(self.resume(path, "--anonymize", key))), 1)
        saved = (self.tmp / "state").read_text()
        self.assertEqual(len(json.loads(saved)["state"]["jobs"]), 1)
        self.assertNotRegex(saved, rf"10\.0\.[09]\.|secret|{KEY}")
        self.assertEqual((self.tmp / "state").stat().st_mode & 0o007, 0)
        self.resume(path, code=2)
        self.assertIn("another --anonymize key", self.err)
        self.assertEqual((self.tmp / "state").read_text(), saved)

    def test_a_damaged_file_is_reported_and_kept(self):
        path = self.table(slowing.ring(60, 0))
        self.resume(path)
        good = (self.tmp / "state").read_bytes()
        for number, bad in enumerate([good[:-40], good[:5], bytes(len(good)), good.replace(b'"h1"', b'"h7"')], 1):
            (self.tmp / "state").write_bytes(bad)
            events = self.resume(path)
            self.assertIn("is damaged", self.err)
            self.assertIn(f".damaged-{number}", named(events, "alert", kind="state-damaged")[0]["title"])
            self.assertEqual((self.tmp / f"state.damaged-{number}").read_bytes(), bad)
            self.assertEqual([e["job"] for e in named(events, "job-found")], [1])

    def test_any_other_file_is_refused_and_left_alone(self):
        path = self.table(slowing.ring(60, 0))
        for content, words in ("notes\n", "something other"), ('{"fabtap_watch_state":2}', "later release"):
            (self.tmp / "state").write_text(content)
            self.resume(path, code=2)
            self.assertIn(words, self.err)
            self.assertEqual((self.tmp / "state").read_text(), content)
        for state, code in (path, 2), (self.tmp, 2), (self.tmp / "missing" / "state", 1):
            self.run_fabtap("watch", "-r", path, "--state", state, code=code)

    def test_a_watch_that_is_killed_has_saved_its_jobs_and_one_that_is_stopped_claims_none(self):
        path, metrics = self.table(slowing.ring(3000, 0)), self.tmp / "m.prom"
        for how, event in (signal.SIGKILL, "job-found"), (signal.SIGTERM, "job-resumed"):
            watch = veth.Process([harness.FABTAP, "watch", "--json", "-r", path, "--speed", "50", "--interval", "100ms",
                                  "--state", self.tmp / "state", "--metrics", metrics])
            self.addCleanup(watch.abandon)
            watch.await_line(event, "out")
            veth.wait_until(lambda: "fabtap_job_info{" in metrics.read_text())
            watch.signal(how)
            watch.finish(code=-how if how == signal.SIGKILL else 0)
        self.assertEqual(samples_in(metrics.read_text())["fabtap_running", ], 0)
        self.assertNotRegex(metrics.read_text(), "fabtap_(job|alert)")


class OnAnInterface(veth.VethTest):
    def test_an_interface_that_goes_down_raises_an_alert_and_freshness_stops(self):
        metrics = self.tmp / "m.prom"
        watch = self.listen("watch", "--json", "--metrics", metrics, "--interval", "100ms")

        def sample(name):
            return samples_in(metrics.read_text())[f"fabtap_{name}", ]

        self.send([wire.tcp(0, 100)])
        veth.wait_until(lambda: metrics.exists() and sample("packets_total") == 1)
        self.net.run("ip", "link", "set", "tap0", "down")
        self.assertIn("the interface is down", watch.await_line("tap-silent", "out"))
        self.assertGreater(sample("heartbeat_timestamp_seconds"), sample("updated_timestamp_seconds") + 2)
        self.net.run("ip", "link", "set", "tap0", "up")
        veth.wait_until(lambda: self.send([wire.tcp(100, 100)]) or "alert-cleared" in watch.text("out"))
        watch.signal(signal.SIGTERM)
        events = events_in(watch.finish()[0])
        self.assertEqual(story(events), [("alert", "tap-silent"), ("alert-cleared", "tap-silent")])
        self.assertEqual(sample("running"), 0)
