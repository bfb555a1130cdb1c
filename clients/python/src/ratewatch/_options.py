"""What the caller chose for one watched client."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args
from urllib.parse import quote

from ._redact import HeaderRule

Priority = Literal["low", "normal", "high"]


def text_option(name: str, value: object, *variables: str) -> str | None:
    """The first of the value and the environment variables that is not blank, trimmed."""
    if value and not isinstance(value, str):
        raise ValueError(f"ratewatch: {name} must be a string")
    candidates = (str(value or ""), *(os.environ.get(variable, "") for variable in variables))
    return next(filter(None, map(str.strip, candidates)), None)


def header_names(given: Iterable[str]) -> list[str]:
    names = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [text.lower() for name in names if (text := text_option("each of extra_headers", name))]


@dataclass(frozen=True)
class Options:
    client: str | None
    provider: str | None
    account: str | None
    shard: str | None
    header_rule: HeaderRule
    pace: bool
    max_wait: float
    priority: Priority

    def __post_init__(self) -> None:
        if self.priority not in get_args(Priority):
            raise ValueError("ratewatch: priority must be 'low', 'normal' or 'high'")
        if not (isinstance(self.max_wait, int | float) and self.max_wait >= 0):
            raise ValueError("ratewatch: max_wait must be a number of seconds, 0 or more")
        if isinstance(self.pace, str):  # "false", as read from the environment, would turn it on.
            raise ValueError("ratewatch: pace must be True or False")

    @cached_property
    def labels(self) -> dict[str, str]:
        """The fields that go on every capture and acquire."""
        labels = {"client": self.client, "provider": self.provider, "account": self.account}
        # The agent knows a paced call by its priority, even one that was made while it was away.
        labels["priority"] = self.priority if self.pace else None
        return {name: value for name, value in labels.items() if value}

    @cached_property
    def shard_header(self) -> str:
        """Empty if the host is to decide.

        An account that is learned from responses cannot be the shard: it is unknown to a first call, which would go to
        another agent than the rest.
        """
        return quote(self.shard or self.account or self.provider or "", safe="")
