"""Makes the calls of one object carry the options that `watch` was given, and leaves every other object's alone."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any

from ._context import Choice, watched

# The method through which each library's client sends, by the module and name of its class.
_SENDERS = {
    ("httpx", "Client"): "send",
    ("httpx", "AsyncClient"): "send",
    ("httpx2", "Client"): "send",
    ("httpx2", "AsyncClient"): "send",
    ("requests", "Session"): "send",
    ("urllib3", "PoolManager"): "urlopen",
    ("urllib3", "HTTPConnectionPool"): "urlopen",
    ("aiohttp", "ClientSession"): "_request",
    ("botocore", "BaseClient"): "_make_request",
}
_ASYNC_SENDERS = ("AsyncClient", "ClientSession")
# Where LangChain's chat and embedding models keep their clients.
_MODEL_CLIENTS = ("root_client", "root_async_client", "client", "async_client", "_client", "_async_client")


def bind(target: Any, choice: Choice) -> bool:
    """Tells whether `target` is of a kind that can be watched."""
    kinds = _kinds(target)
    if sender := next(filter(kinds.__contains__, _SENDERS), None):
        _bind_method(target, _SENDERS[sender], choice, is_async=sender[1] in _ASYNC_SENDERS)
    elif ("boto3", "ServiceResource") in kinds:
        bind(target.meta.client, choice)
    elif ("google", "BaseApiClient") in _kinds(api := _attribute(target, "_api_client")):
        _bind_genai(api, choice)
    elif _is_sdk(target):
        target._client = _view(target._client, choice)
    elif ("langchain_core", "RunnableBindingBase") in kinds:
        bound = target.bound.model_copy()
        vars(target)["bound"] = bound
        return bind(bound, choice)
    elif any(package == "langchain_core" for package, _ in kinds):
        return _bind_model(target, choice)
    else:
        return False
    return True


def _kinds(target: object) -> set[tuple[str, str]]:
    return {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(target).__mro__}


def _attribute(target: object, name: str) -> Any:
    """A property may raise anything, as when its client has no credentials."""
    with contextlib.suppress(Exception):
        return getattr(target, name)
    return None


def _is_sdk(target: object) -> bool:
    """The SDKs of OpenAI, Anthropic, Groq and others keep an httpx client in `_client`."""
    return not isinstance(target, type) and hasattr(_attribute(target, "_client"), "_send_single_request")


def _with_choice(method: Callable[..., Any], choice: Choice, is_async: bool) -> Callable[..., Any]:
    """The outermost watched object decides, so an SDK client overrules the HTTP client that it shares with others."""

    def call(*args: Any, **kwargs: Any) -> Any:
        outer = watched.get()
        watched.set(outer or choice)
        try:
            return method(*args, **kwargs)
        finally:
            watched.set(outer)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        outer = watched.get()
        watched.set(outer or choice)
        try:
            return await method(*args, **kwargs)
        finally:
            watched.set(outer)

    return call_async if is_async else call


def _bind_method(target: Any, name: str, choice: Choice, is_async: bool = False) -> None:
    def from_class(*args: Any, **kwargs: Any) -> Any:  # Looked up each time, since a tracer may patch it later.
        return getattr(type(target), name)(target, *args, **kwargs)

    own = vars(target).get(name, from_class)
    method = getattr(own, "_ratewatch_inner", own)
    bound = _with_choice(method, choice, is_async or inspect.iscoroutinefunction(getattr(type(target), name)))
    vars(bound)["_ratewatch_inner"] = method
    vars(target)[name] = bound


def _bind_genai(api: Any, choice: Choice) -> None:
    # Async calls go through aiohttp sessions that are made later, one for each event loop.
    _bind_method(api, "_request_once", choice)
    _bind_method(api, "_async_request_once", choice, is_async=True)
    for name in ("_httpx_client", "_async_httpx_client"):
        if http := getattr(api, name, None):
            setattr(api, name, _view(http, choice))


def _view(http: Any, choice: Choice) -> Any:
    """The same httpx client, with the same state, but for this choice. An SDK passes it on to its copies."""
    shared = getattr(http, "_ratewatch_shared", http)
    view: Any = object.__new__(_view_class(shared.__class__))
    view.__dict__, view._ratewatch_shared = vars(shared), shared
    view._ratewatch_send = _with_choice(
        lambda *args, **kwargs: shared.send(*args, **kwargs), choice, hasattr(shared, "aclose")
    )
    return view


@functools.cache
def _view_class(client_class: type) -> type:
    members = {
        "__slots__": ("_ratewatch_shared", "_ratewatch_send"),
        # A property, which wins over a `send` in the shared attributes.
        "send": property(lambda view: view._ratewatch_send, lambda view, send: setattr(view, "_ratewatch_send", send)),
        # Only the shared client may close itself when it is collected.
        "__del__": lambda _: None,
    }
    return type(client_class.__name__, (client_class,), members)


def _bind_model(model: Any, choice: Choice) -> bool:
    """A LangChain model shares its clients with its copies, so it gets clients of its own."""
    clients = {name: _attribute(model, name) for name in _MODEL_CLIENTS}
    own = {name: copy for name, client in clients.items() if (copy := _watched_copy(client, choice)) is not None}
    vars(model).update(own)
    return bool(own)


def _watched_copy(client: Any, choice: Choice) -> Any:
    if _is_sdk(sdk := _attribute(client, "_client")):  # One of an SDK's resources, such as `chat.completions`.
        return type(client)(_watched_copy(sdk, choice))
    if _is_sdk(client) and hasattr(client, "with_options"):
        client = client.with_options()
    elif ("botocore", "BaseClient") in _kinds(client):
        attributes = {name: value for name, value in vars(client).items() if name != "_make_request"}
        client = object.__new__(type(client))
        vars(client).update(attributes)
    return client if bind(client, choice) else None
