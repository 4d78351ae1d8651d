#!/usr/bin/env bash
# Runs the benches that verification/rtl/Makefile has built. Clean designs must pass, and each bug of
# bugs.txt must cause its finding, live and under `nvlsim compare`. TRANSACTIONS and SEED vary a run.
set -euo pipefail
cd "$(dirname "$0")/../.."
ulimit -c 0  # Verilator's $fatal aborts

target=${CARGO_TARGET_DIR:-target}
transactions=${TRANSACTIONS:-100000}
logs=$target/cosim/logs
rm -rf "$logs"
mkdir -p "$logs"

# simulate BENCH LOG ARGUMENT...
simulate() {
    { "$target/cosim/$1/Vtb" "+verilator+seed+${SEED:-1}" "${@:3}"; } >"$2" 2>&1
}

# compare WAVEFORM BENCH_FILE LOG
compare() {
    "$target/debug/nvlsim" compare "$1" --bench "verification/rtl/benches/$2.toml" --findings 1 >"$3" 2>&1
}

waveform() {
    if [[ $1 == link ]]; then echo fst; else echo vcd; fi
}

# "RULE FIELD CYCLE" of a log's first finding.
finding() {
    awk 'match($0, /[a-z-]+ at cycle [0-9]+( on [^ ]+)?: /) && !/^ / {
             if (rule) exit
             split(substr($0, RSTART, RLENGTH), words, /[ :]/); rule = words[1]; cycle = words[4]
         }
         $1 == "field:" { field = $2; sub(/\[.*/, "", field) }
         END { print rule, (field ? field : "-"), cycle }' "$1"
}

# row STATUS BENCH CASE WHAT LOG
row() {
    printf '%-4s  %-10s  %-17s  %s\n' "$1" "$2" "$3" "$4"
    if [[ $1 != ok ]]; then tail -n 20 "$5" | sed 's/^/      | /'; fi
}

self_test() {
    local log=$logs/self-test.log status=FAIL
    simulate self-test "$log" +files=verification/c/tests && grep -q ^PASS "$log" && status=ok
    row $status self-test "" "the DPI package" "$log"
}

# clean BENCH: the first scoreboard must have compared as many as were asked for.
clean() {
    local log=$logs/$1.log status=FAIL compared
    simulate "$1" "$log" "+transactions=$transactions" && status=ok
    compared=$(awk '/^PASS: .* compared/ { print $2; exit }' "$log")
    ((${compared:-0} >= transactions)) || status=FAIL
    row $status "$1" clean "${compared:-nothing} compared" "$log"
}

# clean_waveform BENCH BENCH_FILE
clean_waveform() {
    local name=$logs/$1-$2 format status=FAIL
    format=$(waveform "$1")
    simulate "$1" "$name.log" +transactions=3000 "+wave=$name.$format" &&
        compare "$name.$format" "$2" "$name.log" && status=ok
    row $status "$1" "clean $format" "$2.toml: $(grep ^PASS "$name.log" | tail -n 1)" "$name.log"
}

# bug BENCH BUG BENCH_FILE RULE FIELD
bug() {
    local name=$logs/$1-$2 format live exit_status=0
    format=$(waveform "$1")
    if simulate "$1" "$name.log" "+bug=$2" +transactions=20000 "+wave=$name.$format"; then
        row FAIL "$1" "$2" "the bench passed" "$name.log"
        return
    fi
    live=$(finding "$name.log")
    compare "$name.$format" "$3" "$name.compare.log" || exit_status=$?
    if [[ ${live% *} != "$4 $5" ]]; then
        row FAIL "$1" "$2" "expected $4 $5, found ${live% *}" "$name.log"
    elif [[ $exit_status != 1 || $(finding "$name.compare.log") != "$live" ]]; then
        row FAIL "$1" "$2" "compare exits $exit_status, and should exit 1 with: $live" "$name.compare.log"
    else
        row ok "$1" "$2" "$4 ($5) at cycle ${live##* }, live and in the $format" "$name.log"
    fi
}

# Two lanes, one for each core.
{
    self_test
    for bench in link fabric; do clean $bench; done
} >"$logs/first.txt" &
first=$!
{
    for bench in link-crc32 switch reduce allocator; do clean $bench; done
    clean_waveform link link-default
    clean_waveform link-crc32 link-crc32
    clean_waveform switch switch
    clean_waveform switch allocator
    clean_waveform reduce reduce
    while read -r -a columns; do bug "${columns[@]}"; done < <(grep -v '^#' verification/rtl/bugs.txt)
} >"$logs/second.txt"
wait $first

cat "$logs/first.txt" "$logs/second.txt"
if grep -q ^FAIL "$logs/first.txt" "$logs/second.txt"; then
    echo "cosim failed; the logs and waveforms are in $logs" >&2
    exit 1
fi
