#!/usr/bin/env bash
# Installs nvlsim under a path with spaces, outside the checkout. Then builds the C example there as
# C99 and as C++, against the shared and the static library, and runs it.
# RUNNER goes before each run, such as RUNNER="valgrind --error-exitcode=1".
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
prefix="$scratch/my tools"
PREFIX=$prefix DESTDIR='' "$(dirname "$0")/../install.sh"

cd "$scratch"
cp "$prefix/share/nvlsim/example.c" .
"$prefix/bin/nvlsim" systems >/dev/null

strict=(-Wall -Wextra -Werror -pedantic)
# pkg-config escapes spaces with backslashes, which `read` undoes.
# shellcheck disable=SC2162
read -a flags < <(PKG_CONFIG_PATH="$prefix/lib/pkgconfig" pkg-config --cflags --libs nvlsim)
"${CC:-cc}" -std=c99 "${strict[@]}" example.c "${flags[@]}" -Wl,-rpath,"$prefix/lib" -o shared
"${CXX:-c++}" -std=c++11 "${strict[@]}" -x c++ example.c "${flags[@]}" -Wl,-rpath,"$prefix/lib" -o cxx
"${CC:-cc}" -std=c99 "${strict[@]}" example.c -I"$prefix/include" "$prefix/lib/libnvlsim.a" \
    -lpthread -ldl -lm -o static

${RUNNER:-} ./shared
${RUNNER:-} ./cxx
rm -r "$prefix"
${RUNNER:-} ./static
