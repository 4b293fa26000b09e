"""The command lines that start an MPI job."""
import json
import sys
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "datasets" / "testbed"))

from recorder import mpirun, remote_shell  # noqa: E402


def host(number):
    namespace = SimpleNamespace(path=f"net{number}", command=lambda *words: [f"in net{number}", *words])
    return SimpleNamespace(endpoint=f"10.1.2.{number}", namespace=namespace)


class Launch(unittest.TestCase):
    def test_each_program_goes_to_its_host_by_the_launcher_beside_python(self):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "mpirun").touch(0o755)
            words = mpirun.command(f"{folder}/python", [host(7), host(3)], [["first"], ["second"]])
        self.assertEqual(words[:2], ["in net7", f"{folder}/mpirun"])
        self.assertEqual(" ".join(words[-11:]), "-n 1 --host 10.1.2.7 first : -n 1 --host 10.1.2.3 second")

    def test_traffic_stays_on_the_private_subnet(self):
        env = mpirun.environment([host(7), host(3)], Path("scratch"))
        self.assertEqual(env["OMPI_MCA_btl_tcp_if_include"], "10.1.2.0/24")
        self.assertEqual(json.loads(env[remote_shell.NAMESPACES]), {"10.1.2.7": "net7", "10.1.2.3": "net3"})

    def test_the_host_is_renamed_only_inside_its_own_namespace(self):
        words = remote_shell.command("net3", "10.1.2.3", ["prted", "--flag"])
        self.assertEqual(words[-6:], ["--net=net3", "unshare", "--uts", "sh", "-c",
                                      "hostname host-10-1-2-3 && prted --flag"])
