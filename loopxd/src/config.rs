//! The daemon's settings. `config/config.toml` documents them and holds their defaults.

use std::{
    num::{NonZeroU16, NonZeroU32},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use figment::{
    Figment, Metadata, Profile, Provider, Source,
    error::Kind,
    providers::{Env, Format, Serialized, Toml},
    value::{Dict, Map, Value},
};
use loopx_proto::{Argv, Dur, Home, MachineId};
use serde::Deserialize;
use tracing_subscriber::filter::{LevelFilter, Targets};

use crate::store::Address;

const PREFIX: &str = "LOOPX_";
/// No child gets it: with the URL of a shared store, it could write there as the owner.
pub(crate) const URL_VARIABLE: &str = "LOOPX_STORE__URL";

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Config {
    pub(crate) log: Log,
    pub(crate) store: Store,
    pub(crate) runner: Runner,
    pub(crate) notify: Notify,
    pub(crate) backup: Backup,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Log {
    level: String,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Runner {
    pub(crate) max_turns: NonZeroU16,
    pub(crate) max_checks: NonZeroU16,
    pub(crate) max_probes: NonZeroU16,
    pub(crate) output_limit_mib: NonZeroU32,
    pub(crate) keep_awake: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Notify {
    pub(crate) command: Argv,
    pub(crate) webhook: String,
    pub(crate) desktop: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Backup {
    pub(crate) every: Dur,
    pub(crate) keep: usize,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Store {
    url: String,
    machine: String,
    pub(crate) lease: Dur,
}

impl Store {
    /// `None` for SQLite.
    pub(crate) fn address(&self) -> anyhow::Result<Option<Address>> {
        let address = (!self.url.is_empty()).then(|| self.url.parse()).transpose();
        address.map_err(|cause| anyhow::anyhow!("store.url: {cause}"))
    }

    pub(crate) fn machine(&self) -> anyhow::Result<Option<MachineId>> {
        (!self.machine.is_empty()).then(|| self.machine.parse().context("store.machine")).transpose()
    }
}

impl Log {
    pub(crate) fn filter(&self) -> anyhow::Result<Targets> {
        // `Targets` would take a mistyped level for a module's name, and log nothing.
        for level in self.level.split(',').filter(|directive| !directive.contains('=')) {
            level.parse::<LevelFilter>().context("log.level")?;
        }
        let targets: Targets = self.level.parse().context("log.level")?;
        // The scheduler announces each of its parts as it starts.
        Ok(Targets::new()
            .with_target("tokio_cron_scheduler", LevelFilter::WARN)
            // It would quote a line of ~/.pgpass that it cannot read.
            .with_target("sqlx_postgres", LevelFilter::ERROR)
            .with_targets(targets.clone())
            .with_default(targets.default_level().unwrap_or(LevelFilter::INFO)))
    }
}

/// Gives errors a name for where the value came from.
struct Flag(Serialized<Value>);

impl Provider for Flag {
    fn metadata(&self) -> Metadata {
        Metadata::named("a --set flag")
    }

    fn data(&self) -> figment::Result<Map<Profile, Dict>> {
        self.0.data()
    }
}

pub(crate) fn defaults() -> Figment {
    Figment::from(Toml::string(include_str!("../../config/config.toml")))
}

/// Later ones win. Any may hold the store's password.
pub(crate) fn files(home: &Path) -> impl Iterator<Item = PathBuf> {
    let user = dirs::config_dir().map(|directory| directory.join("loopx/config.toml"));
    // On Windows any user could create that directory.
    let system = cfg!(unix).then(|| "/etc/loopx/config.toml".into());
    [system, user, Some(home.join("config.toml"))].into_iter().flatten()
}

/// Figment's own words quote the value or its line, which may hold the store's password or a webhook's token.
fn bad_setting(error: figment::Error) -> anyhow::Error {
    let fault = match &error.kind {
        Kind::InvalidType(_, expected) | Kind::InvalidValue(_, expected) => format!("expected {expected}"),
        Kind::UnknownVariant(_, expected) => format!("expected one of {}", expected.join(", ")),
        Kind::ISizeOutOfRange(_) | Kind::USizeOutOfRange(_) => "the number is out of range".to_owned(),
        Kind::Unsupported(_) | Kind::UnsupportedKey(..) => "no setting takes a value of this type".to_owned(),
        other => other.to_string(),
    };
    let is_quote = |line: &&str| line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit()).starts_with('|');
    let said: Vec<_> = fault.lines().filter(|line| !is_quote(line)).map(str::trim).collect();
    let key = if error.path.is_empty() { String::new() } else { format!(" {}", error.path.join(".")) };
    let place = error.metadata.as_ref().map(|from| match from.source.as_ref().and_then(Source::file_path) {
        Some(file) => format!(" in {}", file.display()),
        None if from.name.contains(PREFIX) => format!(" in ${PREFIX}{}", error.path.join("__").to_uppercase()),
        None => format!(" in {}", from.name),
    });
    anyhow::anyhow!("bad setting{key}{}: {}", place.unwrap_or_default(), loopx_kernel::redact(&said.join(", ")))
}

pub(crate) fn load(home: &Home, flags: &[String]) -> anyhow::Result<Config> {
    let mut layers = files(home.path()).fold(defaults(), |layers, file| layers.merge(Toml::file(file)));
    // Every setting is in a section. LOOPX_HOME and its like are not settings.
    layers = layers.merge(Env::prefixed(PREFIX).filter(|key| key.as_str().contains("__")).split("__"));
    for flag in flags {
        let (key, value) = flag.split_once('=').context("--set: expected KEY=VALUE")?;
        layers = layers.merge(Flag(Serialized::default(key, value.parse::<Value>()?)));
    }
    let config: Config = layers.extract().map_err(bad_setting)?;

    config.log.filter()?;
    config.store.address()?;
    config.store.machine()?;
    if config.store.lease < Dur::seconds(1) {
        bail!("store.lease: expected at least 1s");
    }
    // It would be taken for "never", and push out every older copy within a minute.
    if config.backup.every == Dur::ZERO && config.backup.keep > 0 {
        bail!("backup.every: expected more than 0s; for no backups, set backup.keep to 0");
    }
    let Notify { command, webhook, .. } = &config.notify;
    if !command.is_empty() && !webhook.is_empty() {
        bail!("notify.command and notify.webhook are both set; choose one");
    }
    // The URL may hold a token, so the error leaves it out.
    let is_url = webhook.parse::<ureq::http::Uri>().is_ok_and(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
    if !webhook.is_empty() && !is_url {
        bail!("notify.webhook is not an http:// or https:// URL");
    }
    Ok(config)
}
