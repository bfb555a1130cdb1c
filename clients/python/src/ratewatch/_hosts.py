"""Decides which hosts `instrument` watches."""

import functools
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from ._redact import RawHeaders, lower_case
from ._refusal import LIMIT_WORDS
from ._rules import RULES

_PROVIDER_HOST = re.compile(RULES["hosts"])
_LIMIT_SIGN = re.compile(RULES["headers"]["limit_sign"])
_PORT = re.compile(r":\d+$")
_MAX_HOSTS = 10_000


class HostFilter:
    """A host is in lower case, with its port unless that is the scheme's default."""

    def __init__(self, patterns: Iterable[str], agent: str) -> None:
        # The longest pattern that matches decides.
        self._patterns = [f"!{agent}", *sorted(patterns, key=lambda pattern: -len(pattern.removeprefix("!")))]
        self._verdicts: dict[str, bool | None] = {}

    def is_watched(self, host: str) -> bool | None:
        """None until the host shows a sign of a rate limit, or is asked to run a model."""
        try:
            return self._verdicts[host]
        except KeyError:
            return self._remember(host, self._judge(host))

    def watch(self, host: str) -> None:
        self._remember(host, True)

    def _judge(self, host: str) -> bool | None:
        name = _PORT.sub("", host)
        for pattern in self._patterns:
            bare = pattern.removeprefix("!")
            if bare in (host, name) or fnmatchcase(host, bare) or fnmatchcase(name, bare):
                return bare == pattern
        return True if _PROVIDER_HOST.match(name) else None

    def _remember(self, host: str, verdict: bool | None) -> bool | None:
        if len(self._verdicts) >= _MAX_HOSTS:
            watched = [name for name, is_watched in list(self._verdicts.items()) if is_watched]
            self._verdicts = dict.fromkeys(watched[-_MAX_HOSTS // 2 :], True)
        self._verdicts[host] = verdict
        return verdict


def shows_a_limit(status: int, headers: RawHeaders) -> bool:
    for name, value in headers:
        if _is_limit_sign(name):
            return True
        # AWS throttles with a 400 or a 503, and says so only here.
        if status >= 400 and lower_case(name) == "x-amzn-errortype" and LIMIT_WORDS.search(lower_case(value)):
            return True
    return status == 429


@functools.lru_cache(maxsize=1024)
def _is_limit_sign(name: bytes | str) -> bool:
    return bool(_LIMIT_SIGN.search(lower_case(name).replace("_", "-")))
