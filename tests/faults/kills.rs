//! `kill -9` at random moments under load.

use std::{
    sync::atomic::Ordering::Relaxed,
    thread::sleep,
    time::{Duration, Instant},
};

use loopx_fuzz::{seeded, setting};

use crate::{load::Load, running, support::eventually};

#[test]
fn no_write_is_lost_or_doubled_and_no_child_is_left() {
    let (mut sandbox, mut rng, kills) = (running(), seeded(), setting("LOOPX_KILLS", 25));
    let load = Load::start(&sandbox, Duration::from_millis(4));
    load.assert_goes_on(&sandbox);
    let (mut children, mut early, mut last_start) = (0, 0, Duration::ZERO);
    for _ in 0..kills {
        assert!(sandbox.daemon.as_mut().unwrap().try_wait().unwrap().is_none(), "the daemon ended by itself");
        children += sandbox.processes() - 1;
        sandbox.crash();
        let began = Instant::now();
        if rng.u8(..5) == 0 {
            // While it recovers from the last one.
            sandbox.launch();
            sleep(last_start.mul_f32(rng.f32()));
            early += 1;
        } else {
            sandbox.try_start().unwrap();
            last_start = began.elapsed();
            // The first writes are slow, and most kills are to meet the usual pace.
            let writes = load.tally.acknowledged.load(Relaxed) + rng.u64(..16);
            eventually("writes", || (load.tally.acknowledged.load(Relaxed) >= writes).then_some(()));
            sleep(Duration::from_micros(rng.u64(..100_000)));
        }
    }
    sandbox.crash();
    sandbox.start(&[]);
    let unanswered = load.tally.unanswered.load(Relaxed);
    assert!(children > 0 && unanswered > 0, "no kill met any work");
    let counted = load.assert_each_write_counts_once(&sandbox);
    println!(
        "{kills} kills, {early} during a start: {children} children ended, {unanswered} writes cut off, {counted}"
    );
}
