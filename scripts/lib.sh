# Shared by the scripts beside it. Each runs from the top of the checkout.
# shellcheck shell=bash
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
mkdir -p .tools/bin
TOOLS=$(cd .tools && pwd -P)
export PATH="$TOOLS/bin:$PATH:/usr/sbin"

# apt_install PACKAGE...: installs those that are missing, and starts no service.
apt_install() {
  local package missing=() sudo=()
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive RUNLEVEL=1 SYSTEMD_OFFLINE=1 \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# python_env NAME REQUIREMENTS_FILE: a virtual environment in .tools/NAME.
python_env() {
  cmp -s "$2" "$TOOLS/$1/requirements.txt" && return 0
  python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
  python3 -m venv "$TOOLS/$1"
  "$TOOLS/$1/bin/pip" install -q --disable-pip-version-check -r "$2"
  cp "$2" "$TOOLS/$1/requirements.txt"
}

# node_env NAME PACKAGE_JSON: its dependencies in .tools/NAME/node_modules.
node_env() {
  cmp -s "$2" "$TOOLS/$1/installed.json" && return 0
  command -v npm >/dev/null || apt_install nodejs npm
  mkdir -p "$TOOLS/$1"
  cp "$2" "$TOOLS/$1/package.json"
  npm install --silent --no-audit --no-fund --prefix "$TOOLS/$1"
  cp "$2" "$TOOLS/$1/installed.json"
}

# conda_install PROGRAM PACKAGE: a program that Debian lacks, from conda-forge, linked into .tools/bin.
conda_install() {
  command -v "$1" >/dev/null && return 0
  command -v micromamba >/dev/null || {
    echo "$1 is missing, so its tests are skipped. Install it, or micromamba so that it can be fetched." >&2
    return 0
  }
  micromamba create -q -y -p "$TOOLS/conda-$1" -c conda-forge "$2"
  ln -sf "$TOOLS/conda-$1/bin/$1" "$TOOLS/bin/$1"
}

# run_each FOLDER: runs every script in it.
run_each() {
  local script
  for script in "$1"/*.sh; do
    [ -e "$script" ] || continue
    echo "== $script"
    bash "$script"
  done
}
