# shellcheck shell=bash source=scripts/lib.sh
. "$(dirname "$0")/../lib.sh"
apt_install nginx logrotate curl brotli zstd
java --list-modules 2>/dev/null | grep -q jdk.compiler || apt_install default-jdk-headless
python_env clients-python clients/tests/requirements.txt
