//! A daemon whose clock the test turns, and whose jobs the test does.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use figment::Figment;
use loopx_kernel::{Finding, Goal, Job, Probe, Probed, Shared, Stream, Verification, Verified};
use loopx_proto::{Actor, CheckResult, CheckStatus, Dur, GoalId, Home, Time};
use serde_json::{Value, json};
use sqlx::{ConnectOptions, sqlite::SqliteConnectOptions};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream},
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;

use super::backend::Backend;
use crate::{
    clock::Reading,
    config::{self, Config},
    engine::{Engine, Handle},
    goal_files::GoalFiles,
    rpc::{self, Server, Service},
    store::{Log, SHARED_STREAM, Store},
    supervisor::Runner,
};

/// Friday, 1 January 2027, 00:00 UTC.
pub(super) const START: Time = Time(1_798_761_600_000);
const KEY: &str = "the owner's key";

pub(super) struct World {
    directory: tempfile::TempDir,
    clocks: Arc<Mutex<Reading>>,
    pub(super) backend: Backend,
    pub(super) daemon: Daemon,
}

pub(super) struct Daemon {
    pub(super) store: Store,
    pub(super) engine: Handle,
    pub(super) server: Arc<Server>,
    task: JoinHandle<()>,
    owner: Wire,
    agent: Wire,
}

pub(super) struct Wire(BufReader<DuplexStream>);

impl Wire {
    pub(super) fn to(server: &Arc<Server>) -> Self {
        let ((near, far), server) = (tokio::io::duplex(4_096), server.clone());
        let (input, output) = tokio::io::split(far);
        tokio::spawn(async move { rpc::serve(&server, input, output, None).await });
        Self(BufReader::new(near))
    }

    pub(super) async fn as_(owner: bool, server: &Arc<Server>) -> Self {
        let mut wire = Self::to(server);
        assert!(
            wire.call("initialize", json!({"client": "test", "owner_key": owner.then_some(KEY)}))
                .await
                .get("role")
                .is_some()
        );
        wire
    }

    pub(super) async fn send(&mut self, method: &str, params: Value) {
        let line = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string() + "\n";
        self.0.write_all(line.as_bytes()).await.unwrap();
    }

    pub(super) async fn receive(&mut self) -> Value {
        let mut line = String::new();
        tokio::time::timeout(Duration::from_secs(60), self.0.read_line(&mut line)).await.unwrap().unwrap();
        serde_json::from_str(&line).unwrap()
    }

    /// The result, or `{error, message}` for a refusal.
    pub(super) async fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params).await;
        let mut response = self.receive().await;
        match response.get("error") {
            Some(error) => {
                json!({"error": error["data"].get("code").unwrap_or(&error["code"]), "message": error["message"]})
            }
            None => response["result"].take(),
        }
    }
}

impl Daemon {
    async fn start(directory: &tempfile::TempDir, backend: &Backend, clocks: Arc<Mutex<Reading>>) -> Self {
        let home = Home::at(directory.path()).unwrap();
        let store = backend.open(directory.path()).await;
        let files = GoalFiles::new(&home);
        let source = Box::new(move || *clocks.lock().unwrap());
        let (engine, handle, _) = Engine::load(store.for_engine(), source, files.clone()).await.unwrap();
        let config: Config = Figment::extract(&config::defaults()).unwrap();
        let server = Arc::new(Server::new(Service {
            engine: handle.clone(),
            store: store.clone(),
            runner: Arc::new(Runner::new(handle.clone(), files, &config.runner, &home, home.path())),
            owner_key: blake3::hash(KEY.as_bytes()),
            socket: PathBuf::new(),
            home,
            started_at: START,
            stop: CancellationToken::new(),
        }));
        let (owner, agent) = (Wire::as_(true, &server).await, Wire::to(&server));
        Self { store, engine: handle, server, task: tokio::spawn(engine.run()), owner, agent }
    }
}

impl World {
    pub(super) async fn new() -> Self {
        Self::within(tempfile::tempdir().unwrap(), Backend::chosen().await).await
    }

    /// On a store that an earlier version wrote, given as SQL.
    pub(super) async fn of(dump: &'static str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let options = SqliteConnectOptions::new().filename(directory.path().join("loopx.db")).create_if_missing(true);
        sqlx::raw_sql(dump).execute(&mut options.connect().await.unwrap()).await.unwrap();
        Self::within(directory, Backend::Sqlite).await
    }

    async fn within(directory: tempfile::TempDir, backend: Backend) -> Self {
        std::fs::create_dir(directory.path().join("project")).unwrap();
        let clocks = Arc::new(Mutex::new(Reading { wall: START.since(Time(0)).into(), monotonic: Duration::ZERO }));
        backend.set_clock(START.since(Time(0)).into()).await;
        Self { daemon: Daemon::start(&directory, &backend, clocks.clone()).await, directory, backend, clocks }
    }

    pub(super) fn project(&self) -> PathBuf {
        self.directory.path().join("project")
    }

    pub(super) async fn call(&mut self, by: Actor, method: &str, params: Value) -> Value {
        let wire = if by == Actor::Owner { &mut self.daemon.owner } else { &mut self.daemon.agent };
        wire.call(method, params).await
    }

    /// Moves the clocks, and lets the engine see that.
    pub(super) async fn turn_clocks(&self, turn: impl FnOnce(&mut Reading)) {
        turn(&mut self.clocks.lock().unwrap());
        let wall = self.clocks.lock().unwrap().wall;
        self.backend.set_clock(wall).await;
        // With a shared log, one round learns the time and the next does what is due.
        self.cursor().await;
        self.cursor().await;
    }

    pub(super) async fn pass(&self, time: Dur) {
        let time = Duration::from(time);
        self.turn_clocks(|clocks| *clocks = Reading { wall: clocks.wall + time, monotonic: clocks.monotonic + time })
            .await;
    }

    pub(super) async fn now(&self) -> Time {
        self.daemon.engine.look(|state| Ok(state.now.time)).await.unwrap()
    }

    pub(super) async fn cursor(&self) -> u64 {
        self.daemon.engine.look(|state| Ok(state.cursor)).await.unwrap_or_default()
    }

    /// A clean stop writes snapshots; a crash does not.
    pub(super) async fn restart(&mut self, cleanly: bool) {
        if cleanly {
            self.daemon.engine.stop().await;
        } else {
            self.daemon.task.abort();
        }
        let _ = (&mut self.daemon.task).await;
        // A process that dies takes its connections with it.
        self.daemon.store.leave().await;
        self.daemon = Daemon::start(&self.directory, &self.backend, self.clocks.clone()).await;
    }

    pub(super) async fn jobs(&self, goal: &GoalId) -> Vec<Job> {
        self.daemon.engine.read(goal.clone(), |view| Ok(view.agenda().jobs)).await.unwrap()
    }

    pub(super) async fn verifications(&self, goal: &GoalId) -> Vec<Verification> {
        let jobs = self.jobs(goal).await.into_iter();
        jobs.filter_map(|job| if let Job::Verify(job) = job { Some(job) } else { None }).collect()
    }

    pub(super) async fn probes(&self, goal: &GoalId) -> Vec<Probe> {
        let jobs = self.jobs(goal).await.into_iter();
        jobs.filter_map(|job| if let Job::Probe(job) = job { Some(job) } else { None }).collect()
    }

    pub(super) async fn verified(&self, goal: &GoalId, job: Verification, finding: Finding, output: &str) {
        self.daemon
            .engine
            .write(Verified { goal: goal.clone(), job, finding, output: output.to_owned() }, Actor::Daemon)
            .await
            .unwrap();
    }

    pub(super) async fn probed(&self, goal: &GoalId, job: Probe, result: Result<String, String>) {
        self.daemon.engine.write(Probed { goal: goal.clone(), job, result }, Actor::Daemon).await.unwrap();
    }

    /// Replaying the log gives the live state, from its first event and from a snapshot of that state alike.
    /// A probe's schedule is not in the log, so with `probes` the indexes, which hold it, are not compared.
    pub(super) async fn assert_replay_equals_state(&self, probes: bool) {
        let (store, live) =
            (&self.daemon.store, self.daemon.engine.look(|state| Ok(state.kernel.clone())).await.unwrap());
        let verified = crate::transfer::aside({
            let (engine, store) = (self.daemon.engine.clone(), store.clone());
            || crate::transfer::verify(engine, store, loopx_proto::VerifyStore::default())
        });
        assert_eq!(verified.await.unwrap().faults, []);
        store.execute("DELETE FROM snapshots").await;
        for goal in live.goals().filter(|goal| !goal.is_damaged()) {
            for source in ["the log", "a snapshot"] {
                let loaded = store.load(goal.id().as_str(), Goal::absent(goal.id().clone())).await.unwrap();
                assert_eq!(loaded.damage, None);
                assert_eq!(json!(loaded.state), json!(goal), "from {source}");
                assert!(probes || loaded.state == *goal, "from {source}: {:#?}\nlive: {goal:#?}", loaded.state);
                assert_eq!(loaded.snapshot, if source == "the log" { 0 } else { goal.revision() });
                store.save_snapshot(goal.id().as_str(), goal).await.unwrap();
            }
        }
        assert_eq!(json!(store.load(SHARED_STREAM, Shared::default()).await.unwrap().state), json!(live.shared()));
    }
}

pub(super) fn failed_check(status: CheckStatus, output: &str) -> Finding {
    Finding::Check(0, CheckResult { status, ending: "did not pass".to_owned(), output: output.to_owned() })
}

/// What the design says of every decision, whichever row made it.
pub(super) fn assert_coherent(decision: &Value) {
    let should_run = decision["should_run"] == true;
    assert_eq!(should_run, decision["quota"]["state"] == "eligible", "{decision}");
    assert_eq!(should_run, decision["route"] != "wait" && decision["route"] != "stop", "{decision}");
    assert_eq!(should_run, decision.get("resume").is_none(), "{decision}");
    assert_eq!(should_run, decision["scheduler_hint"]["action"] == "run_now", "{decision}");
    assert_eq!(decision["normal_delivery_allowed"], decision["route"] == "deliver", "{decision}");
    assert_eq!(decision.get("capability_gate").is_some(), decision["reason"] == "capability_missing", "{decision}");
}
