#!/usr/bin/env bash
# Runs tests on an emulated 64-bit ARM processor: qemu-user, Debian's arm64 Python, and the aarch64 wheels.
#
#     scripts/test_arm.sh [PYTEST ARGUMENTS]    by default, the engine's and the optimizers' tests
#
# It needs Debian 12 or later, and no root: all is unpacked in $WORK, which later runs use again.
# The processor has 128-bit vectors, like those of Apple and of AWS Graviton 2.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(realpath -m "${WORK:-build/arm}")
root=$work/root

# Downloads Debian's packages for one architecture, with all that they need, and unpacks them in a folder.
unpack_packages() {
    local architecture=$1 folder=$2
    shift 2
    local state=$work/apt-$architecture
    mkdir -p "$state/lists/partial" "$state/archives/partial" "$folder"
    touch "$state/status"
    local options=(
        -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
        -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
    )
    apt-get "${options[@]}" update
    apt-get "${options[@]}" install --download-only --no-install-recommends "$@"
    for package in "$state"/archives/*.deb; do
        dpkg-deb --extract "$package" "$folder"
    done
}

if [ ! -x "$work/python" ]; then
    unpack_packages "$(dpkg --print-architecture)" "$work/qemu" qemu-user-static
    unpack_packages arm64 "$root" python3 libstdc++6
    [ -e "$root/lib" ] || ln -s usr/lib "$root/lib" # since Debian 13, no package holds this link
    # With -0, sys.executable is this script, so the processes that tests start are emulated too.
    cat >"$work/python" <<SCRIPT
#!/bin/sh
export PYTHONHOME="$root/usr" QEMU_CPU=neoverse-n1
exec "$work/qemu/usr/bin/qemu-aarch64-static" -L "$root" -0 "\$0" "$root/usr/bin/python3" "\$@"
SCRIPT
    chmod +x "$work/python"
fi

python3 -m venv "$work/tools"
"$work/tools/bin/pip" install --quiet uv
version=$("$work/python" -c 'import sysconfig; print(sysconfig.get_python_version())')
"$work/tools/bin/uv" pip install --quiet --python "$work/tools/bin/python" --target "$work/packages" \
    --python-platform aarch64-manylinux_2_36 --python-version "$version" --only-binary :all: \
    --requirements pyproject.toml --extra sklearn pytest

export PYTHONPATH=$PWD:$work/packages NUMBA_CACHE_DIR=$work/engine
"$work/python" -c 'import sys; from nnrun.engine.codegen import machine; print(sys.version, machine.describe_target())'
[ $# -gt 0 ] || set -- tests/engine tests/training/test_optimizers.py
exec "$work/python" -m pytest "$@"
