//! The daemon's life: take the home, start each part, serve until told to stop, and stop them in order.

#[cfg(unix)]
mod systemd;

use std::{fs, path::PathBuf, sync::Arc};

use anyhow::Context;
use loopx_proto::{Home, VERSION};
use tokio_util::sync::CancellationToken;

use crate::{
    clock,
    config::Config,
    engine::Engine,
    goal_files::GoalFiles,
    housekeeping, notify, private, process,
    rpc::{Server, Service},
    socket,
    store::{self, Frozen, Store},
    supervisor::{self, Runner},
    tenure::{self, Tenure},
};

/// In a home whose last daemon used a shared store, which it names.
const SHARED_MARK: &str = "shared-store";

#[derive(Debug, thiserror::Error)]
#[error("another loopxd is running in {0}")]
pub(crate) struct AlreadyRunning(String);

pub(crate) async fn run(home: Home, config: Config) -> anyhow::Result<()> {
    let _lock = lock(&home)?;
    let signalled = process::stop_signal()?;
    process::raise_file_limit();
    let owner_key = owner_key(&home).context("cannot keep the owner's key")?;
    // Clients that connect while the log is being read wait in the socket's backlog.
    let (listener, socket) = socket::bind(&home)?;
    private::replace(&home.endpoint(), socket.as_os_str().as_encoded_bytes()).context("cannot write the endpoint")?;

    let (store, channel) = (open_store(&home, &config).await?, notify::Channel::new(config.notify));
    let tenure =
        match store.presence(store::short_hash(blake3::hash(owner_key.as_bytes())), channel.reach(), tenure::GRACE) {
            Some(presence) => Some(Tenure::take(presence).await.context("cannot register this machine")?),
            None => None,
        };
    let files = GoalFiles::new(&home).shared(tenure.is_some());
    let loaded = Engine::load(store.for_engine(), clock::system(), files.clone()).await;
    let (engine, handle, mut agendas) = loaded.map_err(|error| with_remedy(error, store.file()))?;
    let held = engine.held.clone();
    let engine = tokio::spawn(engine.run());

    let stop = CancellationToken::new();
    let runner = Arc::new(Runner::new(handle.clone(), files, &config.runner, &home, &socket).sharing(tenure.is_some()));
    let follower = tenure.is_some().then(|| tokio::spawn(tenure::follow(store.clone(), handle.clone())));
    let supervisor = tokio::spawn({
        let (handle, held, runner, stop) = (handle.clone(), held.clone(), runner.clone(), stop.clone());
        async move {
            match tenure {
                Some(tenure) => tenure.supervise(handle, held, runner, agendas, stop).await,
                None => {
                    supervisor::run(runner, &mut agendas, stop).await;
                    Ok(())
                }
            }
        }
    });
    let notifier = tokio::spawn(notify::run(store.clone(), channel));
    let mut scheduler = housekeeping::start(handle.clone(), store.clone(), home.clone(), config.backup).await?;
    let service = Service {
        engine: handle.clone(),
        store,
        runner,
        owner_key,
        home: home.clone(),
        socket: socket.clone(),
        started_at: jiff::Timestamp::now().into(),
        stop: stop.clone(),
    };
    tracing::info!(version = VERSION, pid = std::process::id(), socket = %socket.display(), "ready");
    #[cfg(unix)]
    systemd::ready(handle.clone(), held);

    tokio::select! {
        () = socket::accept_forever(listener, Arc::new(Server::new(service))) => {}
        () = stop.cancelled() => {}
        () = signalled => {}
    }
    tracing::info!("stopping");
    #[cfg(unix)]
    systemd::stopping();
    // Its absence tells a client that was cut off that this was no crash, and is not to be undone.
    let _ = fs::remove_file(home.endpoint());
    stop.cancel();
    follower.into_iter().chain([notifier]).for_each(|task| task.abort());
    scheduler.shutdown().await?;
    let supervised = supervisor.await?;
    handle.stop().await;
    engine.await?;
    supervised
}

async fn open_store(home: &Home, config: &Config) -> anyhow::Result<Store> {
    let Some(address) = config.store.address()? else {
        let path = store_path(home);
        let _ = fs::remove_file(home.path().join(SHARED_MARK));
        return Store::open(&path).await.map_err(|error| match error {
            store::Error::Newer | store::Error::Io(_) => anyhow::anyhow!("cannot open {}: {error}", path.display()),
            error => with_remedy(anyhow::anyhow!("cannot open {}: {error}", path.display()), Some(&path)),
        });
    };
    let machine = config.store.machine()?.map_or_else(|| tenure::machine_name(home), Ok)?;
    let store = Store::connect(&address, machine, config.store.lease)
        .await
        .with_context(|| format!("cannot open {address}"))?;
    private::replace(&home.path().join(SHARED_MARK), address.to_string().as_bytes())?;
    Ok(store)
}

/// Without a daemon, neither the doctor nor a restore can help.
fn with_remedy(error: anyhow::Error, file: Option<&std::path::Path>) -> anyhow::Error {
    let Some(file) = file.map(std::path::Path::display) else { return error };
    anyhow::anyhow!("{error:#}. If it is damaged, move {file}* aside and copy a backup from backups/ to {file}")
}

/// A command that starts the daemon, such as a hook, may lack the variable that the last one was started with.
pub(crate) fn refuse_to_fall_back(home: &Home, config: &Config) -> anyhow::Result<()> {
    let mark = home.path().join(SHARED_MARK);
    match fs::read_to_string(&mark) {
        Ok(last) if config.store.address()?.is_none() => anyhow::bail!(
            "the last daemon here used {last}, and store.url is not set now. Set it in config.toml, or delete {} to use SQLite",
            mark.display()
        ),
        _ => Ok(()),
    }
}

fn store_path(home: &Home) -> PathBuf {
    home.path().join("loopx.db")
}

/// Whether this version could take over the store. It only reads, so another daemon may be running.
pub(crate) async fn check_store(home: &Home, config: &Config) -> anyhow::Result<()> {
    if let Some(address) = config.store.address()? {
        return address.check().await.map(drop).with_context(|| format!("cannot open {address}"));
    }
    let path = store_path(home);
    match Frozen::backup(&path).await {
        Err(error @ store::Error::Newer) => Err(error).with_context(|| format!("cannot open {}", path.display())),
        // There may be none yet. Any other fault would stop every version alike.
        _ => Ok(()),
    }
}

/// The lock lasts as long as the file is open, so a killed daemon leaves none behind.
fn lock(home: &Home) -> anyhow::Result<fs::File> {
    let name = home.path().display().to_string();
    let file = loopx_os::create_private_directory(home.path())
        .and_then(|()| private::open(&home.path().join("loopxd.lock")))
        .with_context(|| format!("cannot use {name} as LOOPX_HOME"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(fs::TryLockError::WouldBlock) => Err(AlreadyRunning(name).into()),
        Err(fs::TryLockError::Error(error)) => Err(error).with_context(|| format!("cannot lock {name}")),
    }
}

/// Returns the key's hash, which compares in constant time.
fn owner_key(home: &Home) -> anyhow::Result<blake3::Hash> {
    let kept = fs::read_to_string(home.owner_key()).unwrap_or_default();
    if !kept.trim().is_empty() {
        return Ok(blake3::hash(kept.trim().as_bytes()));
    }
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(|error| anyhow::anyhow!("no randomness: {error}"))?;
    let key = blake3::Hash::from_bytes(random).to_hex();
    private::replace(&home.owner_key(), key.as_bytes())?;
    Ok(blake3::hash(key.as_bytes()))
}
