//! Bad input is refused, and a setting without effect gets a warning.

use crate::harness::{COLLECTIVE, ROOT, assert_ends, folder, nvlsim};
use crate::named_tests::names_in_column;

#[test]
fn bad_input_names_its_file_line_key_and_remedy() {
    for (lines, key, remedy) in [
        ("[link]\nlatancy = \"1ns\"", "link.latancy", "link.latency"),
        ("[link]\nlatency = \"100GB\"", "link.latency", "100ns"),
        ("[switch]\nbuffer_flits = 4", "switch.buffer_flits", "or more"),
        ("[link]\nreplay_flits = 4", "link.replay_flits", "or more"),
        ("[switch]\nports = 32", "switch.ports", "raise `switch.ports` to 40"),
        ("[topology]\nlinks = [9]", "topology.links", "raise `switch.ports` to 72"),
        ("[switch]\nvcs = 1", "switch.vcs", "2 or more"),
        ("[link]\nflit_bytes = 24", "link.flit_bytes", "16 or 32"),
        ("[link]\nreplay_timeout = \"10ns\"", "link.replay_timeout", "leave it out"),
        ("dtype = \"f32\"\ngpus = 9", "workload.gpus", "fewer ranks"),
        ("[[fault]]\ntarget = \"gpu0.link18\"\nkind = \"down\"", "fault.target", "gpu0.link17"),
        ("[[fault]]\nlane = 1\ntarget = \"sw0\"\nkind = \"down\"", "fault.lane", "it takes: at"),
        ("[[link.override]]\nflit_bytes = 32\ntarget = \"sw0\"", "link.flit_bytes", "[link]"),
        ("[link]\nppm = 100", "link.ppm", "marker_interval"),
        ("[expect]\nbusbw = 1", "expect.busbw", "busbw_gbs"),
        ("[expect]\nstatus = 'fine'", "expect.status", "ok, mismatch"),
        ("[expect]\nalgorithm = 'auto'", "expect.algorithm", "ring, tree"),
        ("[expect]\nprotocol = 'll129'", "expect.protocol", "ll128"),
        ("[[fault]]\ntarget = \"gpu9\"\nkind = \"drop\"", "fault.target", "gpu7"),
    ] {
        let folder = folder(&[("bad.toml", &format!("{COLLECTIVE}{lines}\n"))]);
        assert_ends(
            nvlsim(&folder, "run bad.toml"),
            2,
            &["error: bad.toml:6:", key, "help: ", remedy],
        );
    }
}

#[test]
fn bad_flags_and_files_are_refused() {
    let uneven = "system = 'dgx-h100'\nworkload = { kind = 'collective', inputs = [[1, 2], [3]] }";
    let folder = folder(&[
        ("ok.toml", COLLECTIVE),
        ("loop.toml", "system = 'loop.toml'"),
        ("uneven.toml", uneven),
    ]);
    for (arguments, words) in [
        ("run missing.toml", "missing.toml"),
        ("run loop.toml", "in a circle"),
        ("run uneven.toml", "rank 0 brings 2 elements and rank 1 brings 1"),
        ("run ok.toml --system dgx-h10", "did you mean `dgx-h100`?"),
        ("run ok.toml --set link.ber=2", "--set link.ber=2: link.ber"),
        ("run ok.toml --set workload.size=6", "use 4 or 8"),
        ("collective all-reduce", "--system"),
        ("collective all-gathr --system dgx-h100", "all-gather"),
        ("collective reduce --system dgx-h100 -g 4 -r 4", "-r 4"),
        ("collective reduce --system dgx-h100 -r all --set workload.root=1", "`-r` sets it too"),
        ("collective reduce --system dgx-h100 -g 4,9", "gpu9"),
        (
            "collective reduce --system dgx-h100 -d all -o prod --algo nvls",
            "cannot compute the prod",
        ),
        ("collective reduce --system dgx-h100 -d all -o summ", "the nearest is \"sum\""),
        ("collective reduce --system dgx-h100 -g 0-x", "-g: \"x\" is not"),
        ("collective reduce --system dgx-h100 -g 0-3,2", "gpu2"),
        ("collective reduce --system dgx-h100 -b 1M -e 1G -d all -o all -r all", "at most 100000"),
        ("collective alltoall --system dgx1-v100 --set host.kind=none", "have no path"),
        ("collective all-reduce --system dgx-h100 -b 65G", "workload.size"),
        ("collective all-reduce --system dgx-h100 -b 8G -c 1", "check a smaller size"),
        ("collective all-reduce --system dgx-h100 --set workload.size=8", "-b and -e"),
    ] {
        assert_ends(nvlsim(&folder, arguments), 2, &[words]);
    }
}

#[test]
fn a_setting_without_effect_gets_a_warning() {
    let folder = folder(&[("s.toml", &format!("{COLLECTIVE}load = 0.1\n"))]);
    assert_ends(nvlsim(&folder, "run s.toml"), 0, &["warning: s.toml:5:", "workload.load"]);
    let flags = "--set link.override=[{target='gpu0',wake_time='1us'}]";
    assert_ends(
        nvlsim(&folder, &format!("run s.toml {flags}")),
        0,
        &["link.wake_time", "never sleep"],
    );
}

#[test]
fn a_missing_path_is_blamed_on_the_choice_of_gpus() {
    let copy =
        "system = 'dgx1-v100'\n[workload]\nkind = 'copy'\nsize = 64\nsources = 0\ndestinations = 5";
    let folder = folder(&[("copy.toml", copy)]);
    let run = |arguments: &str| nvlsim(&folder, &format!("{arguments} --set host.kind=none"));
    for (arguments, blame) in [
        ("all-reduce -g 0,5 --algo ring", "-g [0,5]: workload.gpus: "),
        ("alltoall -g 6", "-g 6: workload.gpus: "),
        ("all-gather --set workload.gpus=[1,0,4]", "--set workload.gpus=[1,0,4]: workload.gpus: "),
        ("alltoall", ": workload.gpus: "),
    ] {
        let output = run(&format!("collective {arguments} --system dgx1-v100"));
        assert_ends(output, 2, &[blame, "have no path"]);
    }
    assert_ends(run("run copy.toml"), 2, &["copy.toml:6:1: workload.destinations: "]);
}

#[test]
fn the_limits_that_can_be_expected_are_those_of_the_manual() {
    let page = std::fs::read_to_string(format!("{ROOT}/docs/reason.md")).unwrap();
    let limits = names_in_column(&page, "Limits", 1);
    let output = nvlsim(folder(&[("s.toml", COLLECTIVE)]), "run s.toml --set expect.bottleneck=x");
    assert_ends(output, 2, &[&format!("use one of: {}, unknown\n", limits.join(", "))]);
}
