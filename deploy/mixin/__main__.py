"""Writes every generated file. With --check, lists those that are stale instead."""

import argparse
import json
import sys
from pathlib import Path

import yaml

from . import capacity, grafana, rules
from .alerts import FAST, SLOW
from .dashboards import DASHBOARDS
from .panels import Json

ROOT = Path(__file__).resolve().parents[2]
NOTICE = "Generated from deploy/mixin by `python3 -m deploy.mixin`. Edit it there."
# A chart can read only the files inside it.
CHART_FILES = "deploy/helm/ratewatch/files"


class Dumper(yaml.SafeDumper):
    """Writes queries of several lines as blocks."""

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def to_yaml(document: Json) -> str:
    return f"# {NOTICE}\n" + yaml.dump(document, Dumper=Dumper, sort_keys=False, width=sys.maxsize)


def outputs() -> dict[str, str]:
    marker = f"<!-- The rest of this page: {NOTICE} -->\n"
    introduction = (ROOT / "docs/alerts.md").read_text(encoding="utf-8").partition(marker)[0]
    prometheus = to_yaml(rules.prometheus_rules())
    files = {
        "deploy/prometheus/rules.yaml": prometheus,
        f"{CHART_FILES}/rules.yaml": prometheus,
        "deploy/grafana/alert-rules.yaml": to_yaml(grafana.alert_rules()),
        "deploy/grafana/recording-rules.yaml": to_yaml(grafana.recording_rules()),
        "docs/alerts.md": f"{introduction}{marker}\n{rules.runbook([*FAST, grafana.INCIDENT, *SLOW])}",
    }
    for name, dashboard in (DASHBOARDS | {"capacity": capacity.DASHBOARD}).items():
        files[f"dashboards/{name}.json"] = json.dumps(dashboard, indent=2) + "\n"
        files[f"{CHART_FILES}/{name}.json"] = json.dumps(dashboard, separators=(",", ":")) + "\n"
    return files


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m deploy.mixin", description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and exit 1 if a file is stale")
    check: bool = parser.parse_args().check
    status = 0
    for name, text in outputs().items():
        path = ROOT / name
        if path.exists() and path.read_text(encoding="utf-8") == text:
            continue
        if check:
            print(f"{name} is stale; run `{parser.prog}`", file=sys.stderr)
            status = 1
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
    return status


if __name__ == "__main__":
    sys.exit(main())
