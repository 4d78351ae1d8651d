//! A graph's run in the terminal, and under `links`, `show`, `size` and `sweep`.

use serde_json::Value;

use crate::harness::{STEP, assert_ends, folder, long_step, nvlsim, success};

/// `text` with one space between words, and none at the ends of lines.
fn squeezed(text: &str) -> String {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n").collect()
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn the_terminal_has_the_step_and_its_tables_with_names_as_text() {
    let folder = folder(&[("s.toml", STEP)]);
    let printed = squeezed(&success(&folder, "run s.toml"));
    let run = &json(&success(&folder, "run s.toml --json"))["runs"][0];
    let figure = |value: &Value| format!("{:.2}", value.as_f64().unwrap());
    let [total, mean] = ["total_us", "mean_us"].map(|name| figure(&run["operations"][0][name]));
    let [time, exposed] =
        ["time_us", "exposed_communication_us"].map(|name| figure(&run["metrics"][name]));
    for words in [
        format!(" sum <i>three all-reduce ring 3 KiB 3 {total} {mean} {mean} {mean} "),
        format!(" <i>three 0-2 3 9 KiB {total} gpu1->gpu0 1,0 1 1 KiB "),
        format!("Result: a step of {time} us; the mean GPU computes for 25.00 us"),
        format!("of which {exposed} us are exposed"),
    ] {
        assert!(printed.replace('\n', " ").contains(&words), "{words}: {printed}");
    }
    assert!(printed.contains("\n\u{fffd}[2J gpu1->gpu0 send ") && !printed.contains('\u{1b}'));
}

#[test]
fn a_long_table_is_cut_and_says_what_it_left_out() {
    let folder = folder(&[("s.toml", &long_step(30))]);
    let printed = success(&folder, "run s.toml");
    let run = &json(&success(&folder, "run s.toml --json"))["runs"][0];
    let rest = 18.0 * run["operations"][29]["total_us"].as_f64().unwrap();
    assert_eq!(printed.lines().filter(|line| line.starts_with("  sum")).count(), 12);
    assert!(printed.contains(&format!("and 18 more, of {rest:.2} us in all")), "{printed}");
}

#[test]
fn links_have_their_states_and_the_traffic_of_every_repeat() {
    let folder = folder(&[("s.toml", STEP)]);
    let [kept, exact] = ["", "--exact"].map(|flag| {
        let down = "--set fault=[{target='gpu3.link0',kind='down'}]";
        squeezed(&success(&folder, &format!("links s.toml {down} {flag}")))
    });
    let row = |table: &str, link: &str| -> Vec<String> {
        let line = table.lines().find(|line| line.starts_with(link)).unwrap();
        line.split(' ').map(str::to_owned).collect()
    };
    for link in ["gpu0.link0", "gpu3.link0", "gpu3.link1"] {
        assert_eq!(row(&kept, link)[..5], row(&exact, link)[..5]);
    }
    let sent = |table| -> f64 {
        ["gpu2.link0", "gpu2.link1"]
            .map(|it| row(table, it)[5].parse::<f64>().unwrap())
            .iter()
            .sum()
    };
    assert!(sent(&kept) > 12.0 && (sent(&kept) - sent(&exact)).abs() <= 2.0, "{kept}{exact}");
}

#[test]
fn what_show_prints_is_the_same_graph() {
    let first = folder(&[("s.toml", STEP)]);
    let again = folder(&[("s.toml", &success(&first, "show s.toml"))]);
    assert_eq!(success(&again, "run s.toml --json"), success(&first, "run s.toml --json"));
}

#[test]
fn a_key_is_sized_for_a_graph_s_metrics_and_limits() {
    let folder = folder(&[("s.toml", STEP)]);
    let size = "size s.toml link.replay_flits --json --goal exposed_communication_us<=105%";
    let flits = json(&success(&folder, size))["value"].as_u64().unwrap();
    let [less, found, ample] = [flits - 1, flits, 1024].map(|flits| {
        let run = success(&folder, &format!("run s.toml --json --set link.replay_flits={flits}"));
        json(&run)["runs"][0]["metrics"]["exposed_communication_us"].as_f64().unwrap()
    });
    assert!(less > 1.05 * ample && found <= 1.05 * ample, "{less} {found} {ample}");
    let limit = "size s.toml link.replay_flits --min 1024 --max 1025 --goal bottleneck=compute";
    assert_ends(nvlsim(&folder, limit), 0, &[]);
}

#[test]
fn a_sweep_leads_with_the_step_and_its_exposed_communication() {
    let folder = folder(&[("s.toml", STEP)]);
    let printed = success(&folder, "sweep s.toml --vary link.latency=100ns,900ns --out out");
    let rows: Vec<Vec<_>> = printed.lines().map(|it| it.split_whitespace().collect()).collect();
    assert_eq!(rows[0][..3], ["link.latency", "time_us", "exposed_communication_us"]);
    let rise = |column: usize| {
        let [near, far] = [1, 2].map(|row| rows[row][column].parse::<f64>().unwrap());
        far - near
    };
    assert!(rise(1) > rise(2) && rise(2) > 1.0, "{printed}");
    let page = std::fs::read_to_string(folder.path().join("out/report.html")).unwrap();
    let leading = page.split_once("more metrics").unwrap().0;
    assert!(leading.contains("Exposed communication (µs)") && page.contains("Transfers by group"));
}

#[test]
fn a_group_that_no_op_names_gets_a_warning() {
    let text = "system = 'dgx-h100'\nworkload.kind = 'graph'\n\
                op = [{ compute = '1us', group = 'used' }]\n\
                [[group]]\nname = 'used'\ngpus = [0]\n[[group]]\nname = 'spare'\ngpus = [1]\n";
    let config = nvlsim_fabric::Scenario::from_text("s.toml", text).unwrap().resolve().unwrap();
    let warnings: Vec<_> = config.warnings().iter().map(ToString::to_string).collect();
    assert_eq!(warnings, ["s.toml:8:1: group.name: has no effect: no op names this group"]);
}
