"""One storm in real time, which every live test then examines. It takes about four minutes, most of them waiting."""

import random
import time
from types import SimpleNamespace

import pytest
from stack import Stack, eventually, http
from traffic import BATCH_JOB, LIMIT, Account, one_offs


@pytest.fixture
def stack(tmp_path):
    with Stack(tmp_path) as stack:
        yield stack


class Storm:
    """One agent gets all the traffic and alerts on it. Three more get a third each, under the rules for Grafana."""

    def __init__(self, stack):
        self.receiver = stack.receiver()
        config = {
            "probes": [{"name": "gateway", "url": self.receiver.url, "gateway_url": self.receiver.url}],
            "polls": [{"name": "quota", "provider": "polled", "url": self.receiver.url, "every": "5s"}],
        }
        env = {
            "RATEWATCH_CONFIG": stack.write("ratewatch.yaml", config),
            "OTEL_EXPORTER_OTLP_ENDPOINT": self.receiver.url,
            "OTEL_METRIC_EXPORT_INTERVAL": "15000",
        }
        self.agent = stack.agent("agent", env)
        self.replicas = [stack.agent(f"replica-{number}") for number in range(3)]
        self.whole = stack.prometheus("whole", [self.agent], [stack.alertmanager(self.receiver.url)])
        self.merged = stack.prometheus("merged", self.replicas, rules="grafana/recording-rules.yaml")
        self.random = random.Random(1)
        self.at = SimpleNamespace()

    def play(self):
        eventually(
            "the first scrapes", lambda: self._targets_up(self.whole) == 1 and self._targets_up(self.merged) == 3
        )
        self.at.start = time.time()
        self.victim = Account("victim", load=0.5)
        self.burst = Account("burst", load=0, level=LIMIT / 6)
        self.accounts = [self.victim, self.burst, Account("paced", load=5, level=LIMIT / 2, reserve=LIMIT / 20)]
        self._send(list(one_offs(time.time())))
        self._exercise_agent()
        self._drive_for(10)

        self._exercise_agent()
        self.victim.load, self.victim.clients = 2.2, ("checkout", BATCH_JOB, BATCH_JOB, BATCH_JOB)
        self.at.surge = time.time()
        self._drive_until("the storm's page", lambda: self.notified("victim", "RateLimitStorm"), 180)
        self.at.paged = time.time()

        self.victim.load, self.burst.load = 0.5, 3
        self._drive_for(10)
        self.burst.load = 0
        self._drive_until("the resolution", lambda: self.pages("victim")[-1]["status"] == "resolved", 240)
        self.at.end = time.time()

    def notified(self, account, alertname):
        """When the webhook first heard of an alert firing, and the alert."""
        for message in self.receiver.notifications:
            for alert in message["alerts"]:
                labels = alert["labels"]
                if (labels.get("account"), labels["alertname"], alert["status"]) == (account, alertname, "firing"):
                    return message["received"], alert
        return None

    def pages(self, account=None):
        pages = [message for message in self.receiver.notifications if message["receiver"] == "pager"]
        return [page for page in pages if account in (None, page["groupLabels"].get("account"))]

    def _targets_up(self, prometheus):
        return sum(prometheus.values("up").values())

    def _exercise_agent(self):
        """Gives the panels about pacing and bad input something to show. A rate needs it done twice."""
        acquire = {"provider": "polled", "max_wait_ms": 1000}
        assert http(f"http://{self.agent}/v1/acquire", acquire)[0] == 200
        assert http(f"http://{self.agent}/v1/captures", {"client": "no status, no headers"})[0] == 400
        assert http(f"http://{self.agent}/v1/captures", {}, {"origin": "http://localhost"})[0] == 403

    def _drive_for(self, seconds):
        end = time.time() + seconds
        self._drive_until("time to pass", lambda: time.time() >= end, seconds + 60)

    def _drive_until(self, what, is_done, seconds):
        def step():
            now = time.time()
            self._send([capture for account in self.accounts for capture in account.captures(now)])
            return is_done()

        eventually(what, step, seconds)

    def _send(self, captures):
        batches = {self.agent: captures}
        for capture in captures:
            batches.setdefault(self.random.choice(self.replicas), []).append(capture)
        for address, batch in batches.items():
            if batch:
                status, receipt = http(f"http://{address}/v1/captures", batch)
                assert status // 100 == 2 and '"rejected":0' in receipt, receipt


@pytest.fixture(scope="session")
def storm(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("storm")) as stack:
        storm = Storm(stack)
        storm.play()
        yield storm
