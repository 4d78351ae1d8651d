//! The logs that `nvlsim validate` reads.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for run in nvlsim_import::nccl_tests::read(bytes).unwrap_or_default() {
        assert!(!run.rows.is_empty() && run.rows.iter().all(|row| row.time_us > 0.0));
    }
});
