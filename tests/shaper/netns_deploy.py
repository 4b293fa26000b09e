"""The scripts of `fabtap deploy`, run for real and undone."""
import json

import hosts
import netns_shaper


class Scripts(netns_shaper.PairTest):
    wireguard = False

    def state(self):
        return self.a.sh("ip -br link | cut -d' ' -f1; ip -4 -br address; tc qdisc; ip -4 rule; ip -6 rule; "
                         "ip route show table all | grep -v 'fe80::\\|ff00::'")

    def root_qdisc(self, dev="eth0"):
        return json.loads(self.a.run("tc", "-json", "qdisc", "show", "dev", dev, "root").stdout)[0]

    def test_the_shaper_is_undone(self):
        before = self.state()
        self.a.start_shaper("constant:rate=1Mbit", "--allow-cleartext", dev="eth0",
                            peers=["192.0.2.2=10.8.0.2,10.7.0.0/16,fd08::/64"])
        self.a.stop_shaper()
        self.assertIn("dev shaped0", self.a.sh("ip route get 10.7.1.1"))
        for _ in range(2):
            self.a.run("sh", self.a.script, "undo")
            self.assertEqual(self.state(), before)

    def test_a_shaper_that_is_refused_changes_nothing(self):
        before = self.state()
        script = self.a.deploy("-d", "constant:rate=1Mbit", "--dev", "eth0")
        done = self.a.run("env", f"PATH={hosts.BUILD}:/usr/bin:/usr/sbin:/bin:/sbin", "sh", script, "up", "10.8.0.1",
                          "192.0.2.2=10.8.0.2", check=False)
        self.assertIn("eth0 is not a WireGuard device", done.stderr)
        self.assertEqual((done.returncode, self.state()), (1, before))

    def test_a_token_bucket_limits_a_transfer_and_is_undone(self):
        before = self.state()
        self.a.run("sh", self.a.deploy("-d", "pace:rate=1Mbit", "--for", "tc", "--dev", "eth0"), "up")
        script = self.a.deploy("-d", "pace:rate=16Mbit,burst=100kB", "--for", "tc", "--dev", "eth0")
        self.a.run("sh", script, "up")
        bucket = self.root_qdisc()
        self.assertEqual((bucket["kind"], bucket["options"]["rate"]), ("tbf", 2_000_000))
        self.assertAlmostEqual(bucket["options"]["burst"], 100_000, delta=100)
        self.start_transfer(1_000_000, 0, "192.0.2.2")()
        self.assertRegex(self.a.sh("tc -s qdisc show dev eth0"), r"Sent 1\d{6} bytes .*dropped 0, overlimits [1-9]")
        for _ in range(2):
            self.a.run("sh", script, "undo")
            self.assertEqual(self.state(), before)

    def test_another_qdisc_is_left_alone(self):
        self.a.sh("tc qdisc add dev eth0 root pfifo")
        script = self.a.deploy("-d", "pace:rate=16Mbit", "--dev", "eth0")
        self.assertIn("has a root qdisc already", self.a.run("sh", script, "up", check=False).stderr)
        self.a.run("sh", script, "undo")
        self.assertEqual(self.root_qdisc()["kind"], "pfifo")

    def test_a_bucket_that_would_drop_every_full_frame_is_refused(self):
        script = self.a.deploy("-d", "pace:rate=16Mbit,burst=1500", "--dev", "eth0")
        self.assertIn("of 1514 bytes", self.a.run("sh", script, "up", check=False).stderr)

    def test_a_name_of_quotes_and_dollars_stays_a_name(self):
        name = "a'\"$(b)`c`;\\*"
        self.a.run("ip", "link", "add", "name", name, "type", "veth")
        self.a.run("sh", self.a.deploy("-d", "pace:rate=16Mbit", "--dev", name), "up")
        self.assertIn("tbf", self.a.run("tc", "qdisc", "show", "dev", name).stdout)

    def test_without_a_device_the_script_takes_it_from_the_environment(self):
        script = self.a.deploy("-d", "pace:rate=16Mbit")
        self.assertIn("set DEV", self.a.run("env", "-u", "DEV", "sh", script, check=False).stderr)
        self.a.run("env", "DEV=eth0", "sh", script)
        self.assertEqual(self.root_qdisc()["kind"], "tbf")
