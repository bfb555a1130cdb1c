import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from apis import Api
from servers import OFFLINE, PROMPT, Agent, Provider, Recorder, clean_environment, key

from ratewatch import _context, _options, _reporter

CLIENTS = Path(__file__).resolve().parents[1]
ROOT = CLIENTS.parent


def run(*command, **settings):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, **settings)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(autouse=True)
def no_foreign_settings(monkeypatch):
    for name in os.environ.keys() - clean_environment().keys():
        monkeypatch.delenv(name)
    for name, value in OFFLINE.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(autouse=True)
def fresh_hooks(monkeypatch):
    """For the tests that use the Python package in this process."""
    monkeypatch.setattr(_reporter, "_reporters", {})
    monkeypatch.setattr(_context, "instrumented", None)
    _options.resolve.cache_clear()
    _options._host_filter.cache_clear()


@pytest.fixture(scope="session")
def binary():
    if built := os.environ.get("RATEWATCH_BIN"):
        return built
    messages = run("cargo", "build", "--locked", "--bin", "ratewatch", "--message-format=json", cwd=ROOT)
    return next(path for line in messages.splitlines() if (path := json.loads(line).get("executable")))


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """A folder outside the checkout, with the built wheel, the built tarball and the test applications."""
    folder = tmp_path_factory.mktemp("installed")
    pip = (sys.executable, "-m", "pip", "--disable-pip-version-check")
    run(*pip, "wheel", "--no-index", "--no-build-isolation", "--wheel-dir", folder, CLIENTS / "python")
    run(*pip, "install", "--no-index", "--target", folder, *folder.glob("*.whl"))
    (folder / "package.json").write_text("{}")
    run("npm", "pack", CLIENTS / "node", cwd=folder)
    run("npm", "install", "--offline", "--no-audit", "--no-fund", *folder.glob("*.tgz"), cwd=folder)
    for package in (ROOT / ".tools/clients-node/node_modules").glob("[!.]*"):
        (folder / "node_modules" / package.name).symlink_to(package)
    shutil.copytree(CLIENTS / "tests/apps", folder, dirs_exist_ok=True)
    return folder


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


@pytest.fixture
def api():
    with Api() as server:
        yield server


@pytest.fixture
def agent(binary, tmp_path):
    with Agent(binary, tmp_path) as process:
        yield process


@pytest.fixture
def wire(agent):
    """The way to the real agent."""
    with Recorder(agent) as server:
        yield server


@pytest.fixture
def stand_in():
    """An agent whose answers the test decides."""
    with Recorder() as server:
        yield server


@pytest.fixture
def closed_port():
    """Refuses connections, and is nobody else's while the test runs."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved


@pytest.fixture
def app(installed, provider):
    """Runs an application such as "python-openai-async-stream" to its end, with one call for each account."""

    def run_app(kind, agent_url, accounts="a", ending="return", environment=None, max_wait=None, **options):
        language, library, *manner = kind.split("-")
        if max_wait is not None:
            options |= {"max_wait": max_wait} if language == "python" else {"maxWaitMs": max_wait * 1000}
        job = {"library": library, "async": "async" in manner, "stream": "stream" in manner, "ending": ending}
        job |= {"provider": provider.url, "prompt": PROMPT, "keys": list(map(key, accounts)), "options": options}
        program = (sys.executable, "app.py") if language == "python" else ("node", "app.mjs")
        settings = clean_environment(RATEWATCH_URL=agent_url, **(environment or {}))
        result = subprocess.run(
            (*program, json.dumps(job)), cwd=installed, env=settings, capture_output=True, text=True, timeout=120
        )
        assert result.returncode == (ending == "crash"), result.stderr
        result.replies = json.loads(result.stdout)
        return result

    return run_app
