"""Pieces of Go templates, from which the alerts' summaries and links are put together."""

from . import config, promql
from . import records as r

NAMED_CLIENTS = 3


def optional(label: str, prefix: str = "") -> str:
    # Grafana prints "[no value]" for $labels.name if the label is absent; index gives "" in both.
    return f'{{{{ with index $labels "{label}" }}}} {prefix}{{{{ . }}}}{{{{ end }}}}'


def percent(value: str) -> str:
    """A whole percentage, where only nothing is 0%."""
    whole = f'{{{{ {value} | printf "%.2f" | humanizePercentage }}}}'
    return f"{{{{ if and (gt {value} 0.0) (lt {value} 0.01) }}}}under 1%{{{{ else }}}}{whole}{{{{ end }}}}"


def whole(value: str) -> str:
    return f'{{{{ {value} | printf "%.0f" }}}}'


def duration(value: str) -> str:
    return f'{{{{ {value} | printf "%.0f" | humanizeDuration }}}}'


def clock(value: str) -> str:
    return f'{{{{ {value} | humanizeTimestamp | reReplaceAll "^[^ ]+ (.{{8}}).*" "$1" }}}} UTC'


def date_and_time(value: str) -> str:
    return f'{{{{ {value} | humanizeTimestamp | printf "%.16s" }}}} UTC'


def with_result(query: str, labels: str, text: str, otherwise: str = "") -> str:
    """`text` if the query finds anything. This alert's `labels` are added to the query's one selector."""
    names = labels.split(", ")
    query = query.replace("{", "{" + "".join(f"{name}=%q," for name in names))
    values = " ".join(f"$labels.{name}" for name in names)
    return (
        f'{{{{ with printf "{query}" {values} | query }}}}{text}{otherwise and "{{ else }}" + otherwise}{{{{ end }}}}'
    )


# Within `with_result`: the value that the query found.
FOUND = "(. | first | value)"


def _clients(title: str, query: str, labels: str, amount: str) -> str:
    each = f'{{{{ if $rank }}}},{{{{ end }}}} {{{{ or .Labels.client "unnamed clients" }}}} {amount}'
    listing = f" {title}:{{{{ range $rank, $_ := . }}}}{each}{{{{ end }}}}."
    return with_result(f"sort_desc(topk({NAMED_CLIENTS}, {query}))", labels, listing)


def spending(record: str, labels: str) -> str:
    return _clients("Spending it", record + "{} >= 0.01", labels, percent(".Value"))


def refused(record: str, labels: str) -> str:
    return _clients("Calls refused", f"sum by (client) ({record}{{client!=''}}) >= 1", labels, whole(".Value"))


def _encoded(label: str) -> str:
    return f'{{{{ index $labels "{label}" | urlquery }}}}'


ACCOUNT = "{{ $labels.provider }}" + optional("account")
SCOPE = ACCOUNT + optional("model")
BUCKET = SCOPE + " {{ $labels.bucket }}"
AGENT = "ratewatch" + optional("instance", "on ")

COUNT = whole("$value")
PERCENT = percent("$value")
DURATION = duration("$value")

_OF_LIMIT = with_result(r.LIMIT + "{}", promql.BUCKET, f" of {whole(FOUND)}")
LEFT = with_result(r.REMAINING + "{}", promql.BUCKET, f" ({whole(FOUND)}{_OF_LIMIT} left)")
# Ends the first sentence of an alert about a bucket, and names who is spending it and who is being refused.
BUCKET_CLIENTS = (
    "."
    + spending(r.SPEND_SHARE, promql.BUCKET)
    + with_result(r.UNACCOUNTED + "{} >= 0.1", promql.BUCKET, f" No capture accounts for {percent(FOUND)}.")
    + refused(r.THROTTLED, promql.SCOPE)
)
SCOPE_CLIENTS = "." + spending(r.EMPTIEST_SPEND_SHARE, promql.SCOPE) + refused(r.THROTTLED, promql.SCOPE)

BUCKET_LINK = f"{config.PAGE_URL}#/?focus=" + "%0A".join(map(_encoded, ("provider", "account", "model", "bucket")))
ACCOUNT_LINK = f"{config.PAGE_URL}#/?provider={_encoded('provider')}&account={_encoded('account')}"
STORMS_LINK = ACCOUNT_LINK.replace("#/?", "#/storms?")
