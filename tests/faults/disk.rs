//! A home on a small file system that fills up and is cleared again.

use std::{fs, io::Write, path::PathBuf, process::Command, sync::atomic::Ordering::Relaxed, time::Duration};

use loopx_fuzz::{seeded, setting};
use serde_json::{Value, json};

use crate::{
    load::Load,
    sandbox,
    support::{Sandbox, eventually},
};

struct Mounted(PathBuf);

impl Mounted {
    fn on(path: &std::path::Path) -> Option<Self> {
        fs::create_dir(path).unwrap();
        let mount = Command::new("mount").args(["-t", "tmpfs", "-o", "size=96m,mode=700", "tmpfs"]).arg(path).output();
        mount.is_ok_and(|mount| mount.status.success()).then(|| Self(path.to_owned()))
    }

    /// Takes all the room but `spare` bytes.
    fn fill(&self, spare: u64) {
        let mut ballast = fs::File::options().create(true).append(true).open(self.0.join("ballast")).unwrap();
        while ballast.write_all(&[0; 1 << 16]).is_ok() {}
        ballast.set_len(ballast.metadata().unwrap().len() - spare).unwrap();
    }

    fn clear(&self) {
        fs::remove_file(self.0.join("ballast")).unwrap();
    }
}

impl Drop for Mounted {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

#[test]
fn a_full_disk_refuses_writes_serves_reads_and_is_got_over() {
    let mut rng = seeded();
    for _ in 0..setting("LOOPX_FULL_DISKS", 1) {
        let mut sandbox = sandbox();
        let Some(disk) = Mounted::on(&sandbox.home) else {
            // `eprintln!` would be captured.
            return writeln!(std::io::stderr(), "SKIPPED the full disk: this user may not mount a tmpfs").unwrap();
        };
        fill_twice(&disk, &mut sandbox, &mut rng);
    }
}

/// The second time, the daemon is killed and has to start on the full disk.
fn fill_twice(disk: &Mounted, sandbox: &mut Sandbox, rng: &mut fastrand::Rng) {
    sandbox.start(&[]);
    let load = Load::start(sandbox, Duration::from_millis(4));
    sandbox.goal("g", json!({}));
    for crashes in [false, true] {
        load.assert_goes_on(sandbox);
        disk.fill(rng.u64(..100_000));
        // The write-ahead log may have room of its own to use up first.
        let (mut owner, text) = (sandbox.owner(), "x".repeat(16_000));
        let large = json!({"goal": "g", "todos": vec![json!({"text": text}); 50]});
        let mut added = 0;
        let refusal = eventually("a refusal", || {
            let refusal = owner.call("addTodos", large.clone()).get("error").cloned();
            added += if refusal.is_none() { 50 } else { 0 };
            refusal
        });
        assert!(refusal["data"]["code"] == "store_unavailable" && refusal.to_string().contains("full"), "{refusal}");
        let refused = load.tally.refused.load(Relaxed);
        eventually("the writers to be refused", || (load.tally.refused.load(Relaxed) > refused + 20).then_some(()));
        disk.fill(0);

        let backups = || fs::read_dir(sandbox.home.join("backups")).into_iter().flatten().flatten();
        sandbox.loopx(&["daemon", "backup"]).fails_with(&[]);
        eventually("its part to be removed", || {
            backups().all(|file| file.file_name().to_str().unwrap().starts_with("loopx-")).then_some(())
        });
        if crashes {
            sandbox.crash();
            disk.fill(0);
            sandbox.try_start().unwrap();
        }
        // A read that saw a write which then failed is refused with it.
        let answer =
            |command: &[&str]| eventually("a read", || Some(sandbox.loopx(command)).filter(|it| it.status == 0));
        let listed = answer(&["todo", "list", "-g", "g", "--limit", "1", "--format", "json"]).stdout;
        assert_eq!(listed.parse::<Value>().unwrap()["total"], added);
        answer(&["export", "-o", "../saved.jsonl"]);

        disk.clear();
        sandbox.owner().ok("deleteGoal", json!({"goal": "g"}));
        sandbox.goal("g", json!({}));
    }
    let refused = load.tally.refused.load(Relaxed);
    println!("a full disk: {refused} refusals, {}", load.assert_each_write_counts_once(sandbox));
}
