#!/bin/sh
# Mutation testing, as docs/mutation-testing.md describes it. Run it from the top of the checkout.
# Usage: verification/mutants.sh GROUP [options of cargo mutants]
set -eu

# A group is a crate, a glob of files, a pattern for the mutants' names, and the tests that they meet.
group=${1:-} names=.
case $group in
crc) crate=link-layer files=link_layer/src/crc/mod.rs tests=crc:: ;;
flit-crc)
    crate=link-layer files=link_layer/src/protocol/mod.rs tests=crc::
    names='Protocol::(crc|detects|remainder|take_header|words)\b'
    ;;
replay) crate=link-layer files=link_layer/src/replay.rs tests='replay:: link::' ;;
credit) crate=link-layer files=link_layer/src/credit/mod.rs tests='credit:: link::' ;;
link) crate=link-layer files='link_layer/src/link/{guards,mod,recovery}.rs' tests=link:: ;;
islip | oldest | pim | requests | wavefront)
    crate=switch files=switch/src/allocator/$group.rs tests=allocator::$group::
    ;;
engine) crate=switch files='switch/src/reduction/*.rs' tests=reduction:: ;;
arithmetic) crate=rtl-model files='rtl_model/src/{alu,exact,float,reduction/mod}.rs' tests=reduction:: ;;
*)
    echo "there is no group '$group'; GROUPS in the Makefile lists them" >&2
    exit 2
    ;;
esac
shift

mutants() {
    cargo mutants --package "nvlsim-$crate" --file "$files" --re "$names" "$@"
}

if [ -z "$(mutants --list)" ]; then
    echo "found no mutants in $files; install cargo-mutants, or correct the group if its code has moved" >&2
    exit 1
fi

# Building is most of a mutant's cost, and the tests are short enough without optimisation.
export CARGO_PROFILE_DEV_OPT_LEVEL=0 CARGO_PROFILE_DEV_DEBUG=false RUST_BACKTRACE=0
mkdir -p "target/mutants/$group"
status=0
mutants --output "target/mutants/$group" --timeout 10 "$@" \
    -- -- $tests --skip thoroughly --skip sampled || status=$?
# 2 and 3 say that some mutants lived or timed out, which is a result and not a failure.
case $status in 2 | 3) ;; *) exit $status ;; esac
