"""What may be sent and how bodies are read. `rules.json` is generated from the agent's tables."""

import json
import pkgutil
from typing import Any

RULES: dict[str, Any] = json.loads(pkgutil.get_data(__name__.rpartition(".")[0], "rules.json") or b"")
