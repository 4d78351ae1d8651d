#!/usr/bin/env bash
# For `make python`: builds the wheel, installs it in a clean virtual environment, and there lints
# and tests it and runs its examples. PROFILE=dev builds it unoptimised. PYTHON is the interpreter.
set -euo pipefail

cd "$(dirname "$0")/../.."
source=$PWD/verification/python
target=$(cargo metadata --no-deps --format-version 1 | sed 's/.*"target_directory":"\([^"]*\)".*/\1/')
out=$target/python
case ${PROFILE:-release} in
    release) profile=library ;;
    dev) profile=unoptimized ;;
    *)
        echo "error: PROFILE is '$PROFILE'; give release or dev" >&2
        exit 2
        ;;
esac
command -v iverilog >/dev/null || {
    echo "error: the cocotb bench needs Icarus Verilog; install iverilog" >&2
    exit 2
}

rm -rf "$out"
"${PYTHON:-python3}" -m venv "$out/tools"
export PATH=$out/tools/bin:$PATH PYTHONDONTWRITEBYTECODE=1 PIP_DISABLE_PIP_VERSION_CHECK=1
unset PYTHONPATH
pip install --quiet --no-compile --requirement "$source/requirements.txt"
ruff check --no-cache
ruff format --no-cache --check

maturin build --manifest-path "$source/Cargo.toml" --profile $profile --out "$out/wheels"
if [ -z "${NVLSIM:-}" ]; then
    # The tests compare results with this command's. These flags reuse what `make test` built.
    cargo build --locked --workspace --lib --bins --examples
    export NVLSIM=$target/debug/nvlsim
fi

# From here on, only the installed package can be imported. It must run with nothing else there.
cd "$out"
python -m venv --without-pip clean
pip --python clean/bin/python install --quiet --no-index wheels/*.whl
clean/bin/python -c 'import nvlsim
workload = {"kind": "collective", "size": "4KiB", "check": True}
print("all-reduce, us:", nvlsim.run({"system": "dgx-h100", "workload": workload}).check().metrics["time_us"])'

pip install --quiet --no-index wheels/*.whl
mypy --strict "$source"/{package/nvlsim,examples,tests}
stubtest nvlsim
pytest -p no:cacheprovider --basetemp "$out/tests" "$source/tests"
echo "The wheel is $(echo "$out"/wheels/*.whl)"
