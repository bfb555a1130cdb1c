"""The generated rules and dashboards, checked without running anything for long."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from stack import DEPLOY, ROOT, load, run

CASES = sorted(Path(__file__).parent.glob("rules/*.yaml"))
RULES = [rule for group in load("prometheus/rules.yaml")["groups"] for rule in group["rules"]]
ALERTS = {rule["alert"]: rule for rule in RULES if "alert" in rule}
DASHBOARDS = [json.loads(path.read_text()) for path in sorted((ROOT / "dashboards").glob("*.json"))]
SCHEMAS = ROOT / ".tools/grafana-schema/node_modules"


def test_the_generated_files_are_current():
    run(sys.executable, "-m", "deploy.mixin", "--check")


@pytest.mark.parametrize("cases", CASES, ids=lambda path: path.stem)
def test_promtool_cases(cases):
    run("promtool", "test", "rules", cases)


def test_every_alert_has_a_firing_and_a_quiet_case():
    tests = [test for path in CASES for test in yaml.safe_load(path.read_text())["tests"]]
    checks = [check for test in tests for check in test.get("alert_rule_test", [])]
    covered = {(check["alertname"], bool(check["exp_alerts"])) for check in checks}
    assert covered == {(name, fires) for name in ALERTS for fires in (True, False)}


def test_the_configs_load():
    run("promtool", "check", "config", "--lint-fatal", DEPLOY / "prometheus/prometheus.yaml")
    run("promtool", "check", "rules", "--lint-fatal", DEPLOY / "grafana/recording-rules.yaml")
    run("amtool", "check-config", DEPLOY / "alertmanager/alertmanager.yaml")


def test_inhibitions_name_real_alerts():
    for rule in load("alertmanager/alertmanager.yaml")["inhibit_rules"]:
        for matcher in rule["source_matchers"] + rule["target_matchers"]:
            prefix, choices = re.fullmatch(r'alertname=~?"(\w+)(?:\((.+)\))?"', matcher).groups()
            assert {prefix + choice for choice in (choices or "").split("|")} <= ALERTS.keys()


def test_rules_read_only_metrics_that_exist():
    catalog = re.findall(r'"(rate(?:limit|watch)_\w+)"', (ROOT / "src/metrics/catalog.rs").read_text())
    known = {name + suffix for name in catalog for suffix in ("", "_bucket")}
    for rule in RULES:
        known.add(rule.get("record"))
        text = rule["expr"] + rule.get("annotations", {}).get("summary", "")
        assert set(re.findall(r"[\w:]*rate(?:limit|watch)_[\w:]+", text)) <= known, rule


def test_the_agents_own_messages_and_the_rules_are_sure_at_the_same_chance():
    chance = re.search(r"SURE_CHANCE: f64 = ([\d.]+)", (ROOT / "src/notify/incidents.rs").read_text())[1]
    assert f"probability:latest >= {chance} " in (DEPLOY / "prometheus/rules.yaml").read_text()


def test_only_one_grafana_rule_pages_for_a_rate_limit():
    rules = [rule for group in load("grafana/alert-rules.yaml")["groups"] for rule in group["rules"]]
    paging = {rule["title"] for rule in rules if rule["labels"]["severity"] == "critical"}
    assert paging == {"RateLimitIncident", "RateLimitQuotaExhausted", "RatewatchDown", "RatewatchAbsent"}


def test_the_guides_checks_pass():
    script = (ROOT / "docs/guides/alerts.md").read_text().split("```sh\n")[2].partition("```")[0]
    assert run("bash", "-ec", script).endswith("pager\n")


def test_dashboards_have_variables_units_and_descriptions():
    assert len(DASHBOARDS) == 4
    for dashboard in DASHBOARDS:
        variables = {variable["name"] for variable in dashboard["templating"]["list"]}
        assert variables >= {"datasource", "provider", "account", "model"}
        for panel in dashboard["panels"]:
            assert panel["description"]
            assert '"unit"' in json.dumps(panel["fieldConfig"]), panel["title"]


def grafana_objects():
    """Each object that Grafana reads, with its type in grafana.ts."""
    for dashboard in DASHBOARDS:
        variables, annotations = dashboard["templating"]["list"], dashboard["annotations"]["list"]
        yield "Dashboard", {**dashboard, "panels": [], "templating": {"list": []}, "annotations": {"list": []}}
        yield from (("Variable", variable) for variable in variables)
        yield from (("Annotation", annotation) for annotation in annotations)
        for panel in dashboard["panels"]:
            yield "Panel", panel
            yield f"Options['{panel['type']}']", panel["options"]
            yield from (("Target", target) for target in panel["targets"])
            if panel["type"] == "timeseries":
                yield "GraphStyle", panel["fieldConfig"]["defaults"]["custom"]
    for group in load("grafana/alert-rules.yaml")["groups"]:
        for rule in group["rules"]:
            yield "Rule", rule
            for step in rule["data"]:
                yield "Threshold" if step["datasourceUid"] == "__expr__" else "Target", step["model"]


def type_check(folder, objects):
    (folder / "node_modules").symlink_to(SCHEMAS)
    lines = [Path(__file__).with_name("grafana.ts").read_text()]
    lines += [f"const _{index}: AsJson<{kind}> = {json.dumps(value)};" for index, (kind, value) in enumerate(objects)]
    (folder / "check.ts").write_text("\n".join(lines))
    flags = ["--noEmit", "--strict", "--skipLibCheck", "--module", "preserve", "--target", "es2022", "check.ts"]
    command = ["node", SCHEMAS / "typescript/bin/tsc", *flags]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def test_dashboards_and_rules_match_grafanas_schemas(tmp_path):
    result = type_check(tmp_path, grafana_objects())
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_schemas_catch_mistakes(tmp_path):
    samples = dict(grafana_objects())
    mistakes = [(kind, {**value, "misspelt": 1}) for kind, value in samples.items()]
    mistakes.append(("Options['stat']", {**samples["Options['stat']"], "colorMode": "rainbow"}))
    assert type_check(tmp_path, mistakes).stdout.count("error TS") == len(mistakes)
