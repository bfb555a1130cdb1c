# shellcheck shell=bash source=scripts/lib.sh
. "$(dirname "$0")/../lib.sh"
python_env lint-python clients/lint/requirements.txt
"$TOOLS/lint-python/bin/mypy" --strict --cache-dir "$TOOLS/mypy-cache" benches/forecast
MYPYPATH=benches/forecast "$TOOLS/lint-python/bin/mypy" --strict --cache-dir "$TOOLS/mypy-cache" benches/plan
