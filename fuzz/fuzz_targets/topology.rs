//! `nvlsim import`'s three formats: with no flags, and with flags that the last bytes choose.
#![no_main]

use nvlsim_import::{Options, Wiring, import};

const MODELS: [&str; 8] = ["p100", "v100", "a100", "h100", "h800", "gb200", "a100-pcie", "gh200"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut options = Options::default();
    check(bytes, &options);
    if let [dump @ .., gpu, wiring, gpus, switches] = bytes {
        options.gpu = MODELS.get(usize::from(gpu % 16)).and_then(|name| name.parse().ok());
        options.wiring = [Wiring::Switched, Wiring::Direct].get(usize::from(wiring % 4)).copied();
        options.dump = gpu.checked_sub(128).map(|it| usize::from(it / 32));
        options.gpus = gpus.checked_sub(128).map(u16::from);
        options.switches = switches.checked_sub(224).map(u16::from);
        check(dump, &options);
    }
});

fn check(bytes: &[u8], options: &Options) {
    if let Ok(found) = import(bytes, options) {
        assert!(found.system.gpus >= 2 && found.reading.links.len() == found.reading.gpus);
        assert!(found.file.bytes().all(|it| it.is_ascii_graphic() || b" \n".contains(&it)));
    }
}
