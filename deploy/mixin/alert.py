"""What an alert is made of, whichever system evaluates it."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Alert:
    name: str
    severity: Literal["critical", "warning"] = "warning"
    # The number that the summary quotes, for each thing that is watched.
    figure: str
    # Follows the figure, and keeps the series that are in trouble.
    condition: str
    pending_for: str = "0s"
    keep_firing_for: str = "0s"
    # A Go template, in which $value is the figure.
    summary: str
    # The rest of the summary. Prometheus only: Grafana's templates cannot run queries.
    detail: str = ""
    # A Go template for the address of the agent's page that shows more.
    link: str = ""
    fires_when: str
    runbook: str

    @property
    def expr(self) -> str:
        return f"{self.figure} {self.condition}"
