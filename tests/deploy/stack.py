"""The real programs, on loopback, with the shipped configuration."""

import json
import os
import re
import shutil
import socket
import subprocess
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / "deploy"
BINARY = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve() / "debug/ratewatch"
# No key, proxy or endpoint of whoever runs the tests may reach the programs under test.
BARE_ENV = {"PATH": os.environ["PATH"]}
NOT_IN_DEBIAN = ("helm", "docker-compose")
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def run(*command, **options):
    if command[0] in NOT_IN_DEBIAN and not shutil.which(command[0]) and not os.environ.get("REQUIRE_ALL_TOOLS"):
        pytest.skip(f"{command[0]} is not installed")
    result = subprocess.run(command, capture_output=True, text=True, check=False, **{"cwd": ROOT, **options})
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def load(path):
    return yaml.safe_load((DEPLOY / path).read_text())


def http(url, body=None, headers=None):
    """The status and the text of the answer; 0 if there is none."""
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"content-type": "application/json", **(headers or {})})
    try:
        with _DIRECT.open(request, timeout=30) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()
    except OSError as error:
        return 0, str(error)


def eventually(what, check, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.25)
    return result


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


class Prometheus:
    def __init__(self, address):
        self.address = address

    def api(self, path, **parameters):
        status, text = http(f"http://{self.address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}")
        assert status == 200, (parameters, text)
        return json.loads(text)["data"]

    def values(self, query, at=None):
        """Each series' value, by its sorted labels."""
        result = self.api("query", query=query, time=at or time.time())["result"]
        return {tuple(sorted(series["metric"].items())): float(series["value"][1]) for series in result}


class Receiver(BaseHTTPRequestHandler):
    """Alertmanager's webhook, Slack, an OTLP collector, and an API to probe and poll."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.path == "/webhook":
            self.server.notifications.append({"received": time.time(), **json.loads(body)})
        elif self.path == "/slack":
            (attachment,) = json.loads(body)["attachments"]
            self.server.slack.append({"received": time.time(), **attachment})
        self.do_GET()

    def do_GET(self):
        self.send_response(200)
        for name, value in {"content-length": 0, "x-ratelimit-limit": 100, "x-ratelimit-remaining": 99}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass


class Stack(ExitStack):
    """Stops whatever it started when it closes. Logs stay in `folder`."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def spawn(self, name, command, env=None):
        log = self.folder / f"{name}.log"
        output = self.enter_context(log.open("w"))
        process = subprocess.Popen(command, stdout=output, stderr=output, env={**BARE_ENV, **(env or {})})
        self.callback(process.wait)
        self.callback(process.terminate)

        def read_log():
            assert process.poll() is None, log.read_text()
            return log.read_text()

        return read_log

    def serve(self, name, command, address, path):
        read_log = self.spawn(name, command)
        eventually(name, lambda: read_log() is not None and http(f"http://{address}{path}")[0] == 200)
        return address

    def write(self, name, document):
        (self.folder / name).write_text(yaml.safe_dump(document))
        return str(self.folder / name)

    def receiver(self):
        server = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Receiver))
        server.notifications, server.slack = [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.callback(server.shutdown)
        return server

    def agent(self, name, env=None):
        command = [BINARY, "serve", "--listen", "127.0.0.1:0", "--data-dir", self.folder / name]
        read_log = self.spawn(name, command, env)
        return eventually(name, lambda: re.search(r"listening on http://(\S+)\s", read_log()))[1]

    def alertmanager(self, url):
        """Each receiver gets a webhook, and the Slack settings that the shipped file has in comments."""
        config = load("alertmanager/alertmanager.yaml")
        commented = (DEPLOY / "alertmanager/alertmanager.yaml").read_text().partition("# slack_configs:")[2]
        (slack,) = yaml.safe_load(commented.replace("    #", ""))
        (url_file := self.folder / "slack-url").write_text(f"{url}/slack")
        config["templates"] = [str(DEPLOY / "alertmanager" / file) for file in config["templates"]]
        for receiver in config["receivers"]:
            receiver["webhook_configs"] = [{"url": f"{url}/webhook"}]
            receiver["slack_configs"] = [{**slack, "api_url_file": str(url_file)}]
        address = free_address()
        command = [
            shutil.which("prometheus-alertmanager") or "alertmanager",
            f"--config.file={self.write('alertmanager.yaml', config)}",
            f"--storage.path={self.folder / 'alertmanager'}",
            f"--web.listen-address={address}",
            "--cluster.listen-address=",
        ]
        return self.serve("alertmanager", command, address, "/-/ready")

    def prometheus(self, name, agents, alertmanagers=(), rules="prometheus/rules.yaml"):
        """Only the addresses differ from the shipped config, and rules that run minutes apart run more often."""
        config = load("prometheus/prometheus.yaml")
        groups = [group | {"interval": re.sub(r"\d+m", "10s", group["interval"])} for group in load(rules)["groups"]]
        config["rule_files"] = [self.write(f"{name}-rules.yaml", {"groups": groups})]
        config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": list(alertmanagers)}]
        config["scrape_configs"] = [{**config["scrape_configs"][0], "static_configs": [{"targets": agents}]}]
        address = free_address()
        command = [
            "prometheus",
            f"--config.file={self.write(f'{name}.yaml', config)}",
            f"--storage.tsdb.path={self.folder / name}",
            f"--web.listen-address={address}",
        ]
        return Prometheus(self.serve(name, command, address, "/-/ready"))
