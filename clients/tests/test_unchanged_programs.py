"""Programs that know nothing of ratewatch, on the real libraries. The mock's ledger is the truth."""

import contextlib
import socket
import subprocess
import sys
import time
import urllib.request

import pytest
from conftest import CLIENTS, run
from servers import CANARY, PROMPT, clean_environment, eventually, key

PYTHON, NODE = (sys.executable, "-m", "ratewatch"), ("node", "--import", "ratewatch/register")
PROGRAMS = sorted(path.name for path in (CLIENTS / "tests/apps/unchanged").glob("with_*"))
each_runner = pytest.mark.parametrize("runner", [PYTHON, NODE], ids=["python", "node"])


@contextlib.contextmanager
def running(*command, **settings):
    with subprocess.Popen(command, text=True, **settings) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.fixture
def run_program(installed, api):
    def run_it(program, agent_url, **settings):
        with running("node", "http2_front.js", api.url, cwd=installed, stdout=subprocess.PIPE) as front:
            settings |= {"RATEWATCH_URL": agent_url, "HTTP2_URL": front.stdout.readline().strip()}
            command = (
                *(PYTHON if program.endswith(".py") else NODE),
                f"unchanged/{program}",
                api.url,
                key("a"),
                PROMPT,
            )
            environment = clean_environment(**settings)
            result = subprocess.run(
                command, cwd=installed, env=environment, capture_output=True, text=True, timeout=120
            )
        assert result.returncode == 0, result.stderr
        assert "ratewatch" not in result.stderr.lower()
        replies = result.stdout.splitlines()
        assert [f"{CANARY} reply" in reply for reply in replies] == [True] * len(replies)
        assert len(replies) == api.ledger["responses"] - api.ledger["throttles"]

    return run_it


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_agents_figures_equal_the_ledger(program, run_program, api, agent, wire):
    run_program(program, wire.url, RATEWATCH_CLIENT="checkout")

    assert api.ledger["throttles"] > 0
    assert agent.metric("ratelimit_responses_total", client="checkout") == api.ledger["responses"]
    assert agent.metric("ratelimit_throttled_total", client="checkout") == api.ledger["throttles"]
    for amount in ("input_tokens", "output_tokens"):
        assert wire.total(amount) == api.ledger[amount]
    if api.ledger["input_tokens"]:
        assert agent.metric("ratelimit_responses_total", model="model-1") == api.ledger["responses"]
        assert agent.metric("ratelimit_tokens_total") == api.ledger["input_tokens"] + api.ledger["output_tokens"]
        assert wire.total("max_tokens") == 100 * api.ledger["responses"]
    assert wire.acquires == []
    assert CANARY not in wire.everything() + agent.everything()


@pytest.mark.parametrize(
    "program", ["with_aiohttp.py", "with_boto3.py", "with_aws_sdk.mjs", "with_axios.mjs", "with_undici.mjs"]
)
def test_every_attempt_waits_for_its_grant(program, run_program, api, stand_in):
    seen_before_grant = []

    def grant_late():
        time.sleep(0.05)
        seen_before_grant.append(len(api.received))
        return 200, {"reservation": f"r{len(api.received)}"}

    stand_in.script = [grant_late] * 100

    run_program(program, stand_in.url, RATEWATCH_PACE="True", RATEWATCH_PRIORITY=" LOW", RATEWATCH_MAX_WAIT="inf")

    assert seen_before_grant == list(range(len(api.received)))
    assert [capture["reservation"] for capture in stand_in.responses] == [f"r{n}" for n in seen_before_grant]
    for question in stand_in.acquires:
        assert (question["priority"], question["max_tokens"], question["input_tokens"] > 0) == ("low", 100, True)


def test_a_python_program_sees_what_it_would_without_the_hooks(installed, tmp_path):
    (tmp_path / "program.py").write_text(
        "import atexit, sys\n"
        "atexit.register(lambda: print(sys.modules['__main__'].__file__))\n"
        "print(__name__, __file__, sys.argv, sys.path[0], {'httpx', 'urllib3', 'aiohttp'} & set(sys.modules))\n"
        "sys.exit(3)\n"
    )
    for program, folder in [([tmp_path / "program.py"], installed), (["-m", "program"], tmp_path)]:
        plain, watched = (
            subprocess.run([*runner, *program, "-m", "--help"], cwd=folder, capture_output=True)
            for runner in ([sys.executable], PYTHON)
        )
        assert (watched.returncode, watched.stdout, watched.stderr) == (3, plain.stdout, b"")


@each_runner
@pytest.mark.parametrize("variable", ["PACE", "PRIORITY", "MAX_WAIT", "HOSTS", "URL"])
def test_a_bad_variable_is_named(runner, variable, installed):
    settings = clean_environment(**{f"RATEWATCH_{variable}": f"ftp://{CANARY}"})

    result = subprocess.run(
        [*runner, "absent" if runner == NODE else "app.py"], cwd=installed, env=settings, capture_output=True, text=True
    )

    assert result.returncode != 0
    assert f"ratewatch: RATEWATCH_{variable} must" in result.stderr
    assert CANARY not in result.stderr


@pytest.mark.parametrize(
    "server",
    [
        "gunicorn --workers 2 --no-control-socket --bind fd://{} service:wsgi",
        "uvicorn --workers 2 --lifespan off --fd {} service:asgi",
    ],
)
def test_a_servers_workers_are_watched(server, installed, api, stand_in, tmp_path):
    settings = clean_environment(RATEWATCH_URL=stand_in.url, API_URL=api.url, QUEUE_FOLDER=str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = (*PYTHON, "-m", *server.format(listener.fileno()).split())
        with running(*command, cwd=installed, env=settings, pass_fds=[listener.fileno()]):
            for _ in range(4):
                urllib.request.urlopen("http://{}:{}".format(*listener.getsockname()), timeout=120).close()
            eventually(lambda: len(stand_in.responses) >= 4)

    assert len(stand_in.responses) == api.ledger["responses"] == 4


def test_celery_workers_that_end_after_each_task_are_watched(installed, api, stand_in, tmp_path):
    settings = clean_environment(RATEWATCH_URL=stand_in.url, API_URL=api.url, QUEUE_FOLDER=str(tmp_path))
    run(sys.executable, "-c", "import service; [service.call_api.delay() for _ in 'ab']", cwd=installed, env=settings)
    worker = ["celery", "--app", "service:tasks", "worker", "--concurrency", "2", "--max-tasks-per-child", "1"]

    with running(*PYTHON, "-m", *worker, cwd=installed, env=settings):
        eventually(lambda: len(stand_in.responses) >= 2)

    assert len(stand_in.responses) == api.ledger["responses"] == 2


@pytest.mark.parametrize(
    "command", [(sys.executable, "traced.py"), (*PYTHON, "traced.py"), ("node", "traced.js"), (*NODE, "traced.js")]
)
def test_opentelemetry_works_beside_the_hooks_whichever_comes_first(command, installed, api, stand_in):
    spans = run(*command, api.url, cwd=installed, env=clean_environment(RATEWATCH_URL=stand_in.url))

    assert int(spans) == len(stand_in.responses) == api.ledger["responses"] > 1
