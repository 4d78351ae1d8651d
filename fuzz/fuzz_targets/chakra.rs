#![no_main]

use nvlsim_workload::trace::Format;

libfuzzer_sys::fuzz_target!(|data: &[u8]| nvlsim_fuzz::parse(Format::Chakra, data));
