//! Uses a known CPU and holds a known memory.

use std::hint::black_box;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

/// It goes by the CPU time that it was given, so on a busy node it catches up.
pub(crate) fn burn(millicores: u32, mebibytes: usize) {
    let held = black_box(vec![1_u8; mebibytes << 20]);
    let spent = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default();
    let (started, before) = (Instant::now(), spent());
    loop {
        while spent() - before < started.elapsed() * millicores / 1000 {
            black_box(&held);
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}
