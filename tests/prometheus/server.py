"""A real Prometheus server on loopback, which lasts for one test."""
import json
import socket
import urllib.parse
import urllib.request

import veth

LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url):
    with LOOPBACK.open(url, timeout=60) as answer:
        return answer.read().decode()


class Prometheus:
    def __init__(self, test, config):
        """`config` is the content of prometheus.yml. The server's data is in test.tmp / "data"."""
        (test.tmp / "prometheus.yml").write_text(json.dumps(config))
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        process = veth.Process(["prometheus", f"--config.file={test.tmp / 'prometheus.yml'}",
                                f"--storage.tsdb.path={test.tmp / 'data'}", f"--web.listen-address={address}"])
        test.addCleanup(process.abandon)
        process.await_line("Server is ready")
        self.url = f"http://{address}"

    def query(self, expression, kind="query", **parameters):
        """The series of the result. A query that Prometheus refuses raises an error."""
        answer = fetch(f"{self.url}/api/v1/{kind}?" + urllib.parse.urlencode({"query": expression, **parameters}))
        return json.loads(answer)["data"]["result"]
