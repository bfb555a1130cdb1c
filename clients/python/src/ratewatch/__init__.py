"""Reports the rate-limit headers that HTTP clients see to a ratewatch agent, and paces their calls."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import TypeVar

from . import _context
from ._children import instrument_children
from ._libraries import hook_all
from ._objects import bind
from ._options import Priority, from_arguments, from_environment
from ._reporter import Stats, flush, stats

__all__ = ["Priority", "Stats", "flush", "instrument", "scope", "stats", "watch"]

_Target = TypeVar("_Target")


def instrument(
    *,
    client: str | None = None,
    provider: str | None = None,
    account: str | None = None,
    shard: str | None = None,
    extra_headers: Iterable[str] | None = None,
    hosts: Iterable[str] | None = None,
    pace: bool | None = None,
    max_wait: float | None = None,
    priority: Priority | None = None,
    url: str | None = None,
    token: str | None = None,
) -> None:
    """Watches this process's calls to rate-limited hosts through httpx, requests, urllib3, botocore and aiohttp.

    An option that is not given comes from `RATEWATCH_` and its name in capitals. Calling it again replaces the options.

    Args:
        client: The calling service. Defaults to `OTEL_SERVICE_NAME`.
        provider: The provider's name, where the URL does not tell it (behind a gateway).
        account: Whose quota this is, where no response header tells it. Never a credential.
        shard: What a load balancer picks the agent by. Defaults to `account`, then `provider`, then the URL's host.
        extra_headers: More response headers to send, for a dialect in the agent's config.
        hosts: Hosts to watch always, and with `!` in front, never. `*` matches anything.
        pace: Whether each attempt waits until the agent sees room for it. Off by default.
        max_wait: The longest that pacing holds one attempt, in seconds. Defaults to 60.
        priority: The place of these calls among the waiters. Defaults to "normal".
        url: The agent. Defaults to `http://127.0.0.1:17429`.
        token: The agent's sender token.

    Raises:
        ValueError: An option is invalid.
    """
    _context.instrumented = _context.Choice(from_environment(), from_arguments(locals()))
    hook_all()
    instrument_children()


def watch(
    target: _Target,
    *,
    client: str | None = None,
    provider: str | None = None,
    account: str | None = None,
    shard: str | None = None,
    extra_headers: Iterable[str] | None = None,
    pace: bool | None = None,
    max_wait: float | None = None,
    priority: Priority | None = None,
    url: str | None = None,
    token: str | None = None,
) -> _Target:
    """Watches every call of `target`, and returns it. The options are those of `instrument`, and overrule them.

    Args:
        target: A client of openai, anthropic, google-genai, boto3 or httpx, a LangChain chat or embedding model, a
            session of requests or aiohttp, or a pool of urllib3. Watching it again replaces the options.

    Raises:
        TypeError: `target` is none of those.
        ValueError: An option is invalid.
    """
    if not bind(target, _context.Choice(from_environment(), from_arguments(locals()))):
        raise TypeError(
            f"ratewatch cannot watch a {type(target).__name__}: pass an instance of an SDK's or an HTTP library's "
            "client, or call ratewatch.instrument() and put the calls in a ratewatch.scope()"
        )
    hook_all()
    return target


def scope(
    *,
    client: str | None = None,
    provider: str | None = None,
    account: str | None = None,
    shard: str | None = None,
    pace: bool | None = None,
    max_wait: float | None = None,
    priority: Priority | None = None,
) -> AbstractContextManager[None]:
    """Overrules the options of the watched calls in a `with` block, and in the async tasks that the block starts.

    Raises:
        ValueError: An option is invalid.
    """
    return _context.Scope(from_arguments(locals()))
