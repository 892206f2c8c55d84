//! The daemon's settings. `config/config.toml` documents them and holds their defaults.

use std::num::{NonZeroU16, NonZeroU32};

use anyhow::{Context, bail};
use figment::{
    Figment, Metadata, Profile, Provider,
    providers::{Env, Format, Serialized, Toml},
    value::{Dict, Map, Value},
};
use loopx_proto::{Argv, Dur, Home};
use serde::Deserialize;
use tracing_subscriber::filter::{LevelFilter, Targets};

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Config {
    pub(crate) log: Log,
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

pub(crate) fn load(home: &Home, flags: &[String]) -> anyhow::Result<Config> {
    let user = dirs::config_dir().map(|directory| directory.join("loopx/config.toml"));
    // On Windows any user could create that directory.
    let system = cfg!(unix).then(|| "/etc/loopx/config.toml".into());
    let files = [system, user, Some(home.path().join("config.toml"))];
    let mut layers = files.into_iter().flatten().fold(defaults(), |layers, file| layers.merge(Toml::file(file)));
    // Every setting is in a section. LOOPX_HOME and its like are not settings.
    layers = layers.merge(Env::prefixed("LOOPX_").filter(|key| key.as_str().contains("__")).split("__"));
    for flag in flags {
        let (key, value) = flag.split_once('=').with_context(|| format!("--set {flag}: expected KEY=VALUE"))?;
        layers = layers.merge(Flag(Serialized::default(key, value.parse::<Value>()?)));
    }
    let config: Config = layers.extract().context("bad setting")?;

    config.log.filter()?;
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
