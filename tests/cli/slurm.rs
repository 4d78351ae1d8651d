//! `nvlsim sweep --slurm`, against shell scripts that stand for Slurm. `make slurm` uses the real one.
#![cfg(unix)]

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

use crate::harness::{assert_ends, folder, text};

/// A folder that a shell, or sbatch's patterns, would make something else of.
const HOME: &str = "it's \"$HOME\" 100%a `x`";
const SCENARIO: &str = "system = \"base.toml\"
workload = { kind = \"synthetic\", cycles = 300, warmup_cycles = 100 }
sweep.vary = [\"workload.load=0.1..0.7\"]";
const BASE: &str = "system = \"crossbar\"\nswitch.ports = 2";

/// The commands share the folder `$MOCK`, and use only what is built into the shell. A job runs when
/// `squeue` is asked, unless there is a file `hold`. `before` is run ahead of each task.
const SBATCH: &str = r#"
[ "$1" = --version ] && exit
[ -e "$MOCK/refuse" ] && { echo "sbatch: error: invalid partition specified" >&2; exit 1; }
last=
for word; do
    printf '%s\n' "$word" >> "$MOCK/sbatch"
    case $word in --array=0-*) last=${word#*0-} ;; esac
done
id=1
while [ -e "$MOCK/job$id" ]; do id=$((id + 1)); done
printf '%s\n%s\n' "$last" "$word" > "$MOCK/job$id"
echo "$id""#;
const SQUEUE: &str = r#"
[ "$1" = --version ] && exit
[ -e "$MOCK/down" ] && [ ! -e "$MOCK/up" ] && { : > "$MOCK/up"; echo "Socket timed out" >&2; exit 1; }
job=$MOCK/job${3#--jobs=}
[ -s "$job" ] || { echo "slurm_load_jobs error: Invalid job id specified" >&2; exit 1; }
{ read -r last; IFS= read -r script; } < "$job"
[ -e "$MOCK/hold" ] && { printf 'PENDING|JobHeldUser|%s\n' "$script"; exit; }
printf 'RUNNING|None|%s\n' "$script"
task=0
while [ $task -le "${last:-0}" ]; do
    (
        [ -n "$last" ] && export SLURM_ARRAY_TASK_ID=$task
        [ -e "$MOCK/before" ] && . "$MOCK/before"
        cd / && /bin/sh "$script"
    ) > "${script%/*}/$task.log" 2>&1
    task=$((task + 1))
done
: > "$job""#;
const SCONTROL: &str = r#"while read -r line; do echo "$line"; done < "$MOCK/config""#;
const SCANCEL: &str = r#": > "$MOCK/job$1""#;

struct Cluster(TempDir);

impl Cluster {
    fn new() -> Self {
        let [scenario, base] = ["s.toml", "base.toml"].map(|name| format!("{HOME}/{name}"));
        let cluster = Self(folder(&[(&scenario, SCENARIO), (&base, BASE)]));
        cluster.set("config", "MaxArraySize            = 3\nMaxJobCount = 10000\n");
        fs::create_dir(cluster.path("bin")).unwrap();
        for (name, body) in
            [("sbatch", SBATCH), ("squeue", SQUEUE), ("scontrol", SCONTROL), ("scancel", SCANCEL)]
        {
            let path = cluster.path("bin").join(name);
            fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        cluster
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn home(&self, name: &str) -> PathBuf {
        self.path(HOME).join(name)
    }

    fn set(&self, name: &str, contents: &str) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn unset(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    fn command(&self, out: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_nvlsim"));
        command
            .current_dir(self.path(HOME))
            .env("PATH", self.path("bin"))
            .env("MOCK", self.0.path());
        command.args(["sweep", "s.toml", "--out", out]).args(arguments);
        command
    }

    fn sweep(&self, arguments: &[&str]) -> Output {
        self.command("out", &[&["--slurm"], arguments].concat()).output().unwrap()
    }

    /// Submits a job that stays in the queue, and kills the command that waits for it.
    fn submit_and_leave(&self) {
        self.set("hold", "");
        let mut child = self.command("out", &["--slurm"]).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap() == "job 1 is pending: JobHeldUser"));
        child.kill().unwrap();
        child.wait().unwrap();
        self.unset("hold");
    }

    /// The `--array` of each submission.
    fn arrays(&self) -> Vec<String> {
        let words = fs::read_to_string(self.path("sbatch")).unwrap();
        words.lines().filter_map(|word| word.strip_prefix("--array=")).map(str::to_owned).collect()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.home(name)).unwrap()
    }

    #[track_caller]
    fn assert_like_a_local_sweep(&self, arguments: &[&str]) {
        assert_ends(self.command("local", arguments).output().unwrap(), 0, &[]);
        for name in ["results.csv", "summary.csv", "plot.svg"] {
            assert_eq!(self.read(&format!("out/{name}")), self.read(&format!("local/{name}")));
        }
    }
}

#[test]
fn an_array_within_the_limit_gives_the_local_results_and_text_stays_text() {
    let cluster = Cluster::new();
    let study =
        ["--seeds", "2", "--title", "a'b \"c\" $(echo d) %j\r\n\\ *", "--case", "it's $x; 5%"];
    let options = ["--threads", "2", "--", "-p", "short", "--comment=a 'b' $c"];
    let output = cluster.sweep(&[&study[..], &options].concat());
    assert_ends(output, 0, &["14 points in 3 tasks", "`scancel 1`"]);
    cluster.assert_like_a_local_sweep(&study);
    assert_eq!(cluster.read("out/report.html"), cluster.read("local/report.html"));
    assert!(cluster.read("out/results.csv").contains("it's $x; 5%"));
    let sbatch = fs::read_to_string(cluster.path("sbatch")).unwrap();
    assert!(
        sbatch.contains("--array=0-2\n--cpus-per-task=2\n-p\nshort\n--comment=a 'b' $c\n"),
        "{sbatch}"
    );
    assert!(sbatch.contains("100%%a `x`/out/slurm/1/%a.log\n"), "{sbatch}");
    assert!(!cluster.home("out/slurm/1").exists());

    assert_ends(cluster.sweep(&study), 0, &["0 to run"]);
    assert_eq!(cluster.arrays().len(), 1);
}

#[test]
fn every_limit_on_an_array_is_kept() {
    let scheduler = "MaxArraySize = 9\nSchedulerParameters = defer,max_array_tasks=4\n";
    for (config, arguments, arrays) in [
        ("MaxArraySize = 1001\n", &[][..], &["0-6"][..]),
        ("MaxArraySize = 1001\n", &["--slurm-tasks", "2"], &["0-1"]),
        (scheduler, &[], &["0-3"]),
        ("MaxArraySize = 0\n", &[], &[]),
        ("", &[], &["0-6"]),
    ] {
        let cluster = Cluster::new();
        cluster.set("config", config);
        let warning = if config.is_empty() { "1001 is assumed" } else { "" };
        assert_ends(cluster.sweep(arguments), 0, &[warning]);
        assert_eq!(cluster.arrays(), arrays, "{config}");
    }
}

#[test]
fn a_dead_task_is_recorded_and_only_its_points_run_again() {
    let cluster = Cluster::new();
    cluster.set("before", "[ $task = 1 ] && { echo 'CANCELLED DUE TO TIME LIMIT'; exit 1; }");
    let words =
        ["task 1_1 ended with 2 points to go", "DUE TO TIME LIMIT", "2 of 7 points did not"];
    assert_ends(cluster.sweep(&[]), 1, &words);
    assert_eq!(cluster.read("out/results.csv").matches("missing").count(), 2);
    cluster.unset("before");
    assert_ends(cluster.sweep(&[]), 0, &["2 to run, 5 done already"]);
    cluster.assert_like_a_local_sweep(&[]);
}

#[test]
fn a_job_outlives_its_command_and_is_not_submitted_twice() {
    let cluster = Cluster::new();
    cluster.submit_and_leave();
    cluster.set("down", "");
    assert_ends(cluster.sweep(&[]), 2, &["cannot tell whether job 1 has ended: Socket timed out"]);
    // What the first job has lost by now is submitted once it has ended.
    cluster.set("before", "[ $job = \"$MOCK/job1\" ] && [ $task = 0 ] && exit 1");
    let wider = ["--vary", "workload.load=0.1..0.8"];
    assert_ends(cluster.sweep(&wider), 0, &["job 1 is still in the queue", "job 3: "]);
    cluster.assert_like_a_local_sweep(&wider);
}

#[test]
fn tasks_run_the_scenario_as_it_was_submitted() {
    let cluster = Cluster::new();
    let home = cluster.path(HOME);
    std::os::unix::fs::symlink(home, cluster.path("home")).unwrap();
    cluster.set("before", "echo 'not even TOML' > \"$MOCK/home/s.toml\"");
    assert_ends(cluster.sweep(&[]), 0, &[]);
    fs::write(cluster.home("s.toml"), SCENARIO).unwrap();
    cluster.assert_like_a_local_sweep(&[]);

    cluster.set(
        "before",
        "printf 'system = \"crossbar\"\\nswitch.ports = 3' > \"$MOCK/home/base.toml\"",
    );
    let words = ["a file that the scenario names has changed", "7 of 7 points did not pass"];
    assert_ends(cluster.sweep(&["--seed", "5"]), 1, &words);
}

#[test]
fn a_node_with_another_build_runs_nothing() {
    let cluster = Cluster::new();
    cluster.submit_and_leave();
    let orders = cluster.read("out/slurm/1/tasks.json");
    let orders = orders.replace("\"program\":\"", "\"program\":\"older-");
    fs::write(cluster.home("out/slurm/1/tasks.json"), orders).unwrap();
    let words = ["ended with 3 points to go", "and older-", "the same build", "job 2: 7 points"];
    assert_ends(cluster.sweep(&[]), 0, &words);
}

#[test]
fn the_time_limit_cancels_the_job_and_a_silent_queue_is_asked_again() {
    let cluster = Cluster::new();
    cluster.submit_and_leave();
    cluster.set("hold", "");
    assert_ends(cluster.sweep(&["--timeout", "1ms"]), 1, &["job 1 was cancelled", "timeout"]);
    assert_eq!(fs::read(cluster.path("job1")).unwrap(), b"");

    let cluster = Cluster::new();
    cluster.set("down", "");
    assert_ends(cluster.sweep(&[]), 0, &["squeue failed, and will be asked again"]);
}

#[test]
fn what_cannot_be_submitted_is_refused() {
    let cluster = Cluster::new();
    for option in ["--array=0-9", "--arr=1", "-a3", "--wait", "-o", "--wrap=true"] {
        assert_ends(cluster.sweep(&["--", option]), 2, &["cannot be passed on"]);
    }
    assert_ends(cluster.sweep(&["--", "--time=5", "other.sh"]), 2, &["is not an option"]);
    for flags in [&["--", "--time=5"], &["--slurm-tasks", "2"]] {
        assert_ends(cluster.command("out", flags).output().unwrap(), 2, &["--slurm"]);
    }
    assert!(!cluster.home("out").exists());

    cluster.set("refuse", "");
    let refused = cluster.sweep(&["--", "--wait-all-nodes=1"]);
    assert_eq!(text(refused.stdout.clone()), "");
    assert_ends(refused, 2, &["invalid partition specified"]);
    assert!(!cluster.home("out/slurm/1").exists());

    cluster.unset("bin/sbatch");
    assert_ends(cluster.sweep(&[]), 2, &["there is no `sbatch` on PATH"]);
}
