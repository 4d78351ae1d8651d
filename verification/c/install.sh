#!/usr/bin/env bash
# Builds and installs nvlsim, for `make install`. It reads PREFIX, DESTDIR and PROFILE.
set -euo pipefail

prefix=${PREFIX:-$HOME/.local}
case $prefix in
    \~ | \~/*) prefix=$HOME${prefix#\~} ;;
    /*) ;;
    *) prefix=$PWD/$prefix ;;
esac
root=${DESTDIR:-}$prefix
case $root in
    /*) ;;
    *) root=$PWD/$root ;;
esac

cd "$(dirname "$0")/../.."
target=$(cargo metadata --no-deps --format-version 1 | sed 's/.*"target_directory":"\([^"]*\)".*/\1/')
case ${PROFILE:-release} in
    release)
        command=$target/release library=$target/library
        cargo build --locked --release
        cargo build --locked --profile library --package nvlsim-c
        ;;
    dev)
        command=$target/debug library=$target/debug
        # An example turns on the features that the tests use, so what `make test` built is reused.
        cargo build --locked --workspace --lib --bins --examples
        ;;
    *)
        echo "error: PROFILE is '$PROFILE'; give release or dev" >&2
        exit 2
        ;;
esac

install -d "$root"/{bin,include,lib/pkgconfig,share/nvlsim}
install -m 755 "$command/nvlsim" "$root/bin"
install -m 755 "$library/libnvlsim.so" "$root/lib"
install -m 644 "$library/libnvlsim.a" "$root/lib"
install -m 644 verification/c/include/nvlsim.h "$root/include"
install -m 644 verification/c/sv/*.sv verification/c/examples/* "$root/share/nvlsim"

version=$("$command/nvlsim" --version)
cat >"$root/lib/pkgconfig/nvlsim.pc" <<END
prefix=$(sed 's/[ #"'\''\\]/\\&/g' <<<"$prefix")
libdir=\${prefix}/lib
includedir=\${prefix}/include
svdir=\${prefix}/share/nvlsim

Name: nvlsim
Description: A model of an NVLink/NVSwitch fabric, to put beside RTL
Version: ${version##* }
Cflags: -I\${includedir}
Libs: -L\${libdir} -lnvlsim
Libs.private: -lpthread -ldl -lm
END
echo "Installed nvlsim under $root"
