"""The chart, the Compose file, the unit and the image's context."""

import base64
import json
import re
import shutil
import subprocess

import kubernetes_validate
import pytest
import tomllib
import yaml
from stack import BARE_ENV, BINARY, DEPLOY, ROOT, http, load, run

CHART = DEPLOY / "helm/ratewatch"
OPERATOR = ("--api-versions", "monitoring.coreos.com/v1")
VALUES = {
    "defaults": (),
    "per-node": ("--set", "perNode=true"),
    "no-volume": ("--set", "persistence.enabled=false,replicas=3"),
    "own-secrets": ("--set", "auth.existingSecret=tokens,tls.existingSecret=certificate,env[0].name=A,env[0].value=b"),
}


def render(*flags):
    """The chart's resources, by kind and name."""
    manifests = yaml.safe_load_all(run("helm", "template", "ratewatch", CHART, "--namespace", "obs", *flags))
    return {(manifest["kind"], manifest["metadata"]["name"]): manifest for manifest in manifests if manifest}


@pytest.mark.parametrize("flags", VALUES.values(), ids=VALUES)
def test_the_chart_lints_and_renders_valid_resources(flags):
    run("helm", "lint", "--strict", CHART, *flags)
    resources = render(*flags)
    for resource in resources.values():
        kubernetes_validate.validate(resource, kubernetes_validate.utils.latest_version(), strict=True)

    (spec,) = (resource["spec"] for (kind, _), resource in resources.items() if kind.endswith("Set"))
    pod = spec["template"]["spec"]
    volumes = [volume["name"] for volume in pod["volumes"]]
    volumes += [claim["metadata"]["name"] for claim in spec.get("volumeClaimTemplates", [])]
    assert sorted(volumes) == sorted(mount["name"] for mount in pod["containers"][0]["volumeMounts"])


@pytest.mark.parametrize(
    "mistake",
    ["replica=2", "persistence.enable=false", "persistence.size=2GB", "serviceMonitor.enabled=yes", "service.port=0"],
)
def test_a_misspelt_key_or_a_wrong_value_is_named(mistake):
    with pytest.raises(AssertionError, match=rf"(?s)schema.*{re.split('[.=]', mistake)[-2]}"):
        render("--set", mistake)


def test_alerts_link_to_the_page_that_the_chart_is_given():
    rules = json.dumps(
        render(*OPERATOR, "--set", "prometheusRule.pageUrl=https://ops.example/limits")["PrometheusRule", "ratewatch"]
    )
    assert "https://ops.example/limits/#/?focus=" in rules and "localhost" not in rules


def test_numbers_and_booleans_in_labels_become_text(tmp_path):
    (values := tmp_path / "values.yaml").write_text("podLabels: {build: 20270102, app.kubernetes.io/name: other}")
    flags = "dashboards.labels.grafana_dashboard=1,podAnnotations.scrape=false,nodeSelector.spot=true"
    resources = render("--values", values, "--set", flags)
    pod = resources["StatefulSet", "ratewatch"]["spec"]["template"]
    assert {"build": "20270102", "app.kubernetes.io/name": "ratewatch"}.items() <= pod["metadata"]["labels"].items()
    assert pod["metadata"]["annotations"]["scrape"] == "false"
    assert pod["spec"]["nodeSelector"] == {"spot": "true"}
    assert resources["ConfigMap", "ratewatch-health"]["metadata"]["labels"]["grafana_dashboard"] == "1"


def test_a_tag_of_digits_is_kept_or_refused_but_never_rounded(tmp_path):
    (values := tmp_path / "values.yaml").write_text("image: {tag: 20270102}")
    pod = render("--values", values)["StatefulSet", "ratewatch"]["spec"]["template"]["spec"]
    assert pod["containers"][0]["image"] == "ratewatch:20270102"
    values.write_text("image: {tag: 1.10}")
    with pytest.raises(AssertionError, match="put it in quotes"):
        render("--values", values)


def test_all_that_is_released_has_the_crates_version():
    chart = load("helm/ratewatch/Chart.yaml")
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
    assert chart["version"] == chart["appVersion"] == version
    assert tomllib.loads((ROOT / "clients/python/pyproject.toml").read_text())["project"]["version"] == version
    assert json.loads((ROOT / "clients/node/package.json").read_text())["version"] == version


def test_the_chart_makes_new_tokens_or_takes_yours():
    tokens = [token for _ in range(2) for token in render()["Secret", "ratewatch"]["data"].values()]
    assert len(set(tokens)) == 4
    resources = render(*OPERATOR, *VALUES["own-secrets"])
    assert ("Secret", "ratewatch") not in resources
    (endpoint,) = resources["ServiceMonitor", "ratewatch"]["spec"]["endpoints"]
    assert endpoint["authorization"]["credentials"] == {"name": "tokens", "key": "reader-token"}


def test_the_chart_carries_the_rules_and_dashboards_and_scrapes_each_agent_once():
    resources = render(*OPERATOR)
    assert resources["PrometheusRule", "ratewatch"]["spec"] == load("prometheus/rules.yaml")
    for path in (ROOT / "dashboards").glob("*.json"):
        (text,) = resources["ConfigMap", f"ratewatch-{path.stem}"]["data"].values()
        assert json.loads(text) == json.loads(path.read_text())
    wanted = resources["ServiceMonitor", "ratewatch"]["spec"]["selector"]["matchLabels"].items()
    services = {name: resource for (kind, name), resource in resources.items() if kind == "Service"}
    selected = [name for name, service in services.items() if wanted <= service["metadata"]["labels"].items()]
    assert selected == ["ratewatch-agents"]


def test_an_alert_can_be_disabled_but_not_by_a_wrong_name():
    flags = ("--set", "prometheusRule.enabled=true,prometheusRule.disabledAlerts={RatewatchNoCaptures}")
    rules = json.dumps(render(*flags)["PrometheusRule", "ratewatch"])
    assert "RatewatchNoCaptures" not in rules and "RatewatchDown" in rules
    with pytest.raises(AssertionError, match="no alert is named Nope"):
        render(*OPERATOR, "--set", "prometheusRule.disabledAlerts={Nope}")


def test_the_agent_runs_with_what_the_chart_gives_it(stack):
    resources = render("--set", "config.capacity.max_series=5000")
    pod = resources["StatefulSet", "ratewatch"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    tokens = {key: base64.b64decode(text).decode() for key, text in resources["Secret", "ratewatch"]["data"].items()}
    contents = {"tokens": tokens, "config": resources["ConfigMap", "ratewatch"]["data"]}
    for mount in container["volumeMounts"]:
        folder = stack.folder / mount["mountPath"].lstrip("/")
        folder.mkdir(parents=True)
        for name, text in contents.get(mount["name"], {}).items():
            (folder / name).write_text(text)
    env = {variable["name"]: re.sub("^/", f"{stack.folder}/", variable["value"]) for variable in container["env"]}
    assert run(BINARY, "check-config", env=env) == "ok\n"

    agent = f"http://{stack.agent('agent', env)}"
    sender, reader = ({"authorization": f"Bearer {tokens[key]}"} for key in ("sender-token", "reader-token"))
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert http(agent + container[probe]["httpGet"]["path"])[0] == 200
    assert http(f"{agent}/metrics")[0] == 401
    assert "ratewatch_series_limit 5000" in http(f"{agent}/metrics", headers=reader)[1]
    assert http(f"{agent}/v1/captures", {"headers": {}}, sender)[0] // 100 == 2


def test_compose_publishes_on_loopback_and_mounts_files_that_exist():
    compose = ("docker-compose", "--file", DEPLOY / "compose.yaml")
    assert sorted(run(*compose, "config", "--services").split()) == [
        "alertmanager",
        "grafana",
        "prometheus",
        "ratewatch",
    ]
    services = json.loads(run(*compose, "--profile", "demo", "config", "--format", "json"))["services"]
    for service in services.values():
        assert {port["host_ip"] for port in service["ports"]} == {"127.0.0.1"}
        assert all((ROOT / volume["source"]).exists() for volume in service["volumes"] if volume["type"] == "bind")


def test_a_release_archives_compose_file_runs_the_released_image(tmp_path):
    for folder in ("deploy", "dashboards"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    compose = tmp_path / "deploy/compose.yaml"
    workflow = (ROOT / ".github/workflows/release.yml").read_text()
    (edit,) = (line for line in workflow.splitlines() if "compose.yaml" in line and "sed " in line)
    run("bash", "-ec", edit, env={**BARE_ENV, "name": str(tmp_path), "image": "registry.example/ratewatch:1.2.3"})
    config = run("docker-compose", "--file", compose, "--profile", "demo", "config", "--format", "json")
    services = json.loads(config)["services"]
    assert [name for name, service in services.items() if "build" in service] == []
    assert services["ratewatch"]["image"] == services["demo"]["image"] == "registry.example/ratewatch:1.2.3"


def test_composes_agent_answers_prometheus_but_not_a_rebound_name(stack):
    agent = stack.agent("agent", {"RATEWATCH_CONFIG": str(DEPLOY / "ratewatch.yaml")})
    (target,) = load("prometheus/prometheus.yaml")["scrape_configs"][0]["static_configs"][0]["targets"]
    assert http(f"http://{agent}/metrics", headers={"host": target})[0] == 200
    assert http(f"http://{agent}/metrics", headers={"host": "rebound.example"})[0] == 403


def test_the_unit_verifies_and_is_hardened(tmp_path):
    unit = tmp_path / "ratewatch.service"
    unit.write_text((DEPLOY / "systemd" / unit.name).read_text().replace("/usr/local/bin/ratewatch", str(BINARY)))
    result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True, check=False)
    # A misspelt key is only a warning.
    assert result.returncode == 0 and unit.name not in result.stderr, result.stderr
    print(run("systemd-analyze", "security", "--offline=true", "--threshold=15", unit).splitlines()[-1])


def test_the_images_context_holds_all_that_the_build_reads(tmp_path):
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    for path in (ROOT / line[1:] for line in lines if line.startswith("!")):
        if path.exists():
            (shutil.copytree if path.is_dir() else shutil.copy)(path, tmp_path / path.name)
    (package,) = json.loads(run("cargo", "metadata", "--no-deps", "--format-version=1", cwd=tmp_path))["packages"]
    assert f"FROM rust:{package['rust_version']}-" in (DEPLOY / "Dockerfile").read_text()
    # Cargo lists here every file that went into the binary, embedded ones too.
    inputs = BINARY.with_suffix(".d").read_text().partition(": ")[2].replace(str(ROOT), str(tmp_path)).split()
    assert inputs
    assert [path for path in inputs if not (tmp_path / path).exists()] == []
