#!/usr/bin/env bash
# Runs the tests at both ends of the versions that pyproject.toml allows.
#
#     scripts/test_versions.sh [oldest | newest] [PYTEST ARGUMENTS]    by default, both ends and all tests
#
# oldest: the least Python, with every dependency and extra at exactly its lower bound.
# newest: the newest Python on conda-forge, with the newest packages.
# It needs micromamba. The environments are kept in $WORK; delete that folder to look for newer releases.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(realpath -m "${WORK:-build/versions}")
ends=(oldest newest)
if [[ ${1:-} == oldest || ${1:-} == newest ]]; then
    ends=("$1")
    shift
fi

# Prints NAME==VERSION for each requirement that reads NAME>=VERSION.
lower_bounds() {
    grep -oE '"[A-Za-z][A-Za-z0-9_-]*(\[[a-z]+\])?>=[0-9.]+' pyproject.toml | sed -E 's/"//; s/\[.*\]//; s/>=/==/'
}

python3 -m venv "$work/tools"
"$work/tools/bin/pip" install --quiet uv

status=0
for end in "${ends[@]}"; do
    environment=$work/$end
    constraints=$work/$end.txt
    if [ "$end" = oldest ]; then
        python=python=$(sed -nE 's/^requires-python = ">=(.*)"/\1/p' pyproject.toml)
        lower_bounds >"$constraints"
        # Old releases use what their own, newer dependencies deprecate.
        options=(-W ignore::DeprecationWarning -W ignore::pytest.PytestDeprecationWarning)
    else
        python=python
        echo "# none" >"$constraints"
        options=(-W error)
    fi
    [ -d "$environment" ] || micromamba create --quiet --yes --prefix "$environment" --channel conda-forge "$python"
    "$work/tools/bin/uv" pip install --quiet --python "$environment/bin/python" --constraints "$constraints" \
        --editable ".[test]"
    "$environment/bin/python" --version
    "$work/tools/bin/uv" pip freeze --quiet --python "$environment/bin/python" --exclude-editable | paste -sd ' '
    PATH=$environment/bin:$PATH NUMBA_CACHE_DIR=$work/engine python -m pytest "${options[@]}" "$@" || status=1
done
exit $status
