#![no_main]

libfuzzer_sys::fuzz_target!(init: targets::write_seeds(), |input: &[u8]| targets::run(input));
