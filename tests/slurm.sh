#!/usr/bin/env bash
# Runs sweeps through a real one-node Slurm, and compares them with local ones.
# Usage: tests/slurm.sh NVLSIM
# The daemons live in a scratch folder, in a network namespace that has only loopback.
set -euo pipefail
PATH=$PATH:/usr/sbin

fail() {
    echo "error: $*" >&2
    exit 1
}

if [ "${2-}" != --inside ]; then
    for program in munged mungekey slurmctld slurmd sbatch unshare ip; do
        command -v $program >/dev/null || fail "there is no $program; install slurm-wlm, munge and iproute2"
    done
    unshare -n true || fail "cannot make a network namespace; run this as root"
    exec unshare -n "$0" "$(realpath "$1")" --inside
fi
[ "$(ip -o link | grep -cv -e ': lo:' -e 'state DOWN')" = 0 ] || fail "this namespace has more than loopback"

nvlsim=$1
scratch=$(mktemp -d)
daemons=()
unset "${!SLURM_@}" "${!SBATCH_@}" "${!SQUEUE_@}"
export SLURM_CONF=$scratch/slurm.conf

# Waits up to a minute for a command to succeed.
eventually() {
    for _ in $(seq 600); do
        if "$@" >/dev/null 2>&1; then return; fi
        sleep 0.1
    done
    echo "error: still false after a minute: $*" >&2
    return 1
}
queue_is_empty() { [ -z "$(squeue --noheader)" ]; }
node_is_idle() { [ "$(sinfo --noheader --format=%t)" = idle ]; }
is_running() { [ "$(squeue --noheader --jobs="$1" --format=%T)" = RUNNING ]; }

stop() {
    local status=$?
    set +e
    [ $status = 0 ] || tail -n 10 "$scratch"/{slurmctld.log,slurmd.log,*-start.log,said} >&2
    if [ ${#daemons[@]} = 3 ]; then
        timeout 20 scancel --partition=debug
        eventually queue_is_empty
    fi
    # shellcheck disable=SC2046
    kill $(jobs -p) 2>/dev/null
    wait
    rm -rf "$scratch"
    exit $status
}
trap stop EXIT

ip link set lo up
# Without a second address, 127.0.0.1 does not resolve.
ip address add 127.0.0.2/8 dev lo
chmod 755 "$scratch"
mkdir "$scratch/state" "$scratch/spool"
host=$(hostname -s)
cat >"$SLURM_CONF" <<EOF
ClusterName=local
SlurmctldHost=$host(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$scratch/munge.sock
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
SlurmctldLogFile=$scratch/slurmctld.log
SlurmdLogFile=$scratch/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
ReturnToService=2
MaxArraySize=4
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 State=UNKNOWN
PartitionName=debug Nodes=ALL Default=YES State=UP
EOF
start() {
    "$@" >/dev/null 2>>"$scratch/$1-start.log" &
    daemons+=($!)
}
mungekey --create --keyfile="$scratch/munge.key"
start munged --foreground --key-file="$scratch/munge.key" --socket="$scratch/munge.sock" \
    --pid-file="$scratch/munge.pid" --seed-file="$scratch/munge.seed"
eventually test -S "$scratch/munge.sock"
start slurmctld -D
start slurmd -D -N "$host"
eventually node_is_idle

home="$scratch/it's \"\$HOME\" 100%a"
mkdir "$home"
cd "$home"
cat >s.toml <<'EOF'
system = "crossbar"
switch.ports = 4
workload = { kind = "synthetic", cycles = 2000, warmup_cycles = 500 }

[sweep]
vary = ["workload.load=0.1..0.9:0.2", "switch.queues=fifo,voq"]
seeds = 2
EOF
study=(s.toml --case "it's \$x; 5%" --title "a'b \"c\" \$(echo d) %j")
said=$scratch/said

# Usage: sweep STATUS FOLDER ARGUMENT...
sweep() {
    local status=0
    timeout 300 "$nvlsim" sweep "${study[@]}" --out "${@:2}" >/dev/null 2>"$said" || status=$?
    [ $status = "$1" ] || fail "the sweep into $2 ended with $status, and not $1"
}
# Starts one in the background, and sets `waiter` and `job`.
leave() {
    : >"$said"
    "$nvlsim" sweep "${study[@]}" --out "$@" >/dev/null 2>"$said" &
    waiter=$!
    eventually grep 'submitted job' "$said"
    job=$(sed -n 's/^submitted job \([0-9]*\):.*/\1/p' "$said")
}
says() { grep -qF -- "$1" "$said" || fail "the sweep did not say: $1"; }
same() {
    for file in results.csv summary.csv plot.svg report.html; do cmp "one/$file" "$1/$file"; done
    echo "ok: $2"
}

sweep 0 one --threads 1
sweep 0 two --threads 2
same two "1 and 2 threads"

sweep 0 'array %j' --slurm -- --partition debug --time=5 "--comment=a 'b' \$c"
says "20 points in 4 tasks"
scontrol show job 1 | grep -F "Comment=a 'b' \$c" >/dev/null || fail "sbatch did not get its options"
same 'array %j' "20 points within a MaxArraySize of 4"

sweep 0 'back\slash' --slurm --threads 2 --slurm-tasks 2
same 'back\slash' "two threads in each of two tasks"

sweep 2 refused --slurm -- --partition=absent
says "nvalid partition"
echo "ok: sbatch's refusal is passed on"

leave 'lost %j' --slurm -- --hold
scancel "${job}_2"
cp s.toml kept.toml
echo "not even TOML" >s.toml
scontrol release "${job}_[0,1,3]"
wait "$waiter" && fail "a sweep that lost a task passed"
says "task ${job}_2 ended with 5 points to go"
[ "$(grep -c missing 'lost %j/results.csv')" = 5 ] || fail "the lost points are not recorded"
mv kept.toml s.toml
sweep 0 'lost %j' --slurm
says "5 to run, 15 done already"
same 'lost %j' "a cancelled task and an edited scenario, then a resume"

leave left --slurm -- --hold
kill -KILL "$waiter"
wait "$waiter" 2>/dev/null || true
(eventually grep 'waiting for it' "$said" && scontrol release "$job") &
sweep 0 left --slurm
grep -q submitted "$said" && fail "the job was submitted twice"
same left "a job that outlived its command"

endless=(--set workload.cycles=1000000000000 --slurm --slurm-tasks 1)
leave 'killed %j' "${endless[@]}"
eventually is_running "$job"
eventually test -e 'killed %j/slurm/1/0.log'
scancel "$job"
wait "$waiter" && fail "a sweep whose task was killed passed"
says "CANCELLED"
echo "ok: a running task's end is quoted from its log"

sweep 1 late "${endless[@]}" --timeout 3s
says "was cancelled"
eventually queue_is_empty
echo "ok: --timeout cancels the job"
