# shellcheck shell=bash source=scripts/lib.sh
. "$(dirname "$0")/../lib.sh"
apt_install nginx caddy curl chromium
python_env sources tests/sources/programs/requirements.txt
node_env sources-node tests/sources/programs/package.json
python_env sources-genai tests/sources/programs/genai-requirements.txt
