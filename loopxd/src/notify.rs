//! Delivers the outbox to the owner: at least once, each notification under the same id on every try.

use std::{sync::Arc, time::Duration};

use loopx_proto::{Argv, Dur, Notification, ROLE_VARIABLE, Time};
use ureq::tls::TlsConfig;

use crate::{
    config,
    process::{self, End, Limits, Spec},
    store::{self, Letter, Log, Store},
};

const TIMEOUT: Dur = Dur::seconds(30);
const FIRST_RETRY: Dur = Dur::seconds(1);
const LAST_RETRY: Dur = Dur::minutes(15);
/// About a week of tries.
const MOST_ATTEMPTS: u32 = 700;
/// A desktop that shows nothing now will not show it in an hour either.
const MOST_DESKTOP_ATTEMPTS: u32 = 3;
/// More than this at once are shown on the desktop as one.
const DESKTOP_BURST: usize = 3;

/// How often a daemon that shares the outbox looks whether it has become the one to deliver it.
const SHARED_PAUSE: Dur = Dur::seconds(5);

pub(crate) enum Channel {
    Command(Argv),
    Webhook(ureq::Agent, String),
    Desktop,
    Nowhere,
}

pub(crate) async fn run(store: Store, channel: Channel) {
    let longest = store.machine().map(|_| SHARED_PAUSE);
    loop {
        let pause = deliver_due(&store, &channel).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot use the outbox");
            Some(Dur::seconds(5))
        });
        match pause.into_iter().chain(longest).min() {
            Some(pause) => drop(tokio::time::timeout(pause.into(), store.posted()).await),
            None => store.posted().await,
        }
    }
}

fn now() -> Time {
    jiff::Timestamp::now().into()
}

/// Which letters are this daemon's to deliver. One that keeps failing passes from machine to machine.
struct Share {
    place: Option<usize>,
    couriers: usize,
}

impl Share {
    async fn of(store: &Store) -> store::Result<Self> {
        let Some(here) = store.machine() else { return Ok(Self { place: Some(0), couriers: 1 }) };
        let couriers: Vec<_> = store.machines().await?.into_iter().filter(|machine| machine.notifies).collect();
        Ok(Self { place: couriers.iter().position(|it| it.machine == *here), couriers: couriers.len() })
    }

    fn has(&self, letter: &Letter) -> bool {
        self.place.is_some_and(|place| (letter.attempts / MOST_DESKTOP_ATTEMPTS) as usize % self.couriers == place)
    }
}

/// Returns how long until the next letter is due, if there is one.
async fn deliver_due(store: &Store, channel: &Channel) -> store::Result<Option<Dur>> {
    let mut letters = store.letters(1_000).await?;
    if letters.is_empty() {
        return Ok(None);
    }
    let share = Share::of(store).await?;
    letters.retain(|letter| share.has(letter));
    // A wait longer than any that we set means that the clock was set back.
    let is_due = |letter: &Letter| !(Dur(1)..=LAST_RETRY).contains(&letter.next_at.since(now()));
    let due = &letters[..letters.iter().take_while(|letter| is_due(letter)).count()];
    let (together, most_attempts) = match channel {
        Channel::Desktop if due.len() > DESKTOP_BURST => (due.len(), MOST_DESKTOP_ATTEMPTS),
        Channel::Desktop => (1, MOST_DESKTOP_ATTEMPTS),
        Channel::Nowhere => (due.len().max(1), 0),
        Channel::Command(_) | Channel::Webhook(..) => (1, MOST_ATTEMPTS),
    };
    let most_attempts = if share.couriers > 1 { MOST_ATTEMPTS } else { most_attempts };
    for (sent, group) in due.chunks(together).enumerate() {
        if sent > 0 && !Share::of(store).await?.has(&group[0]) {
            break;
        }
        let Letter { notification, attempts, .. } = &group[0];
        match channel.deliver(notification, group.len() - 1).await {
            Ok(()) => store.discard(group).await?,
            Err(error) if attempts + 1 < most_attempts => {
                if *attempts == 0 {
                    tracing::warn!(id = notification.id, ?error, "cannot notify the owner; will try again");
                }
                store.postpone(group, now() + FIRST_RETRY.doubled(*attempts, LAST_RETRY), &error).await?;
            }
            Err(error) => {
                tracing::warn!(id = notification.id, ?error, "gave up notifying the owner");
                store.discard(group).await?;
            }
        }
    }
    Ok(letters.first().map(|first| if due.is_empty() { first.next_at.since(now()) } else { Dur::ZERO }))
}

const DESKTOP_PROGRAM: &str = if cfg!(target_os = "macos") { "osascript" } else { "notify-send" };

impl Channel {
    /// Of the machines that share an outbox, the one with the most delivers it.
    pub(crate) fn reach(&self) -> u32 {
        match self {
            Self::Command(_) | Self::Webhook(..) => 2,
            Self::Desktop => 1,
            Self::Nowhere => 0,
        }
    }

    pub(crate) fn new(config: config::Notify) -> Self {
        if !config.command.is_empty() {
            Self::Command(config.command)
        } else if !config.webhook.is_empty() {
            #[expect(deprecated, reason = "the alternative, aws-lc, adds minutes of C to every install")]
            let crypto = Arc::new(rustls::crypto::ring::default_provider());
            let agent = ureq::Agent::config_builder()
                .timeout_global(Some(Duration::from(TIMEOUT)))
                .max_redirects(0)
                .http_status_as_error(false)
                .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(crypto).build());
            Self::Webhook(agent.build().into(), config.webhook)
        } else if config.desktop && process::on_path(DESKTOP_PROGRAM, None) {
            Self::Desktop
        } else {
            Self::Nowhere
        }
    }

    /// `more` counts the notifications that this one stands for besides itself.
    async fn deliver(&self, notification: &Notification, more: usize) -> Result<(), String> {
        let json = store::to_json(notification);
        match self {
            Self::Nowhere => Ok(()),
            Self::Command(argv) => run_command(argv.clone(), json + "\n").await,
            Self::Desktop => run_command(desktop_command(notification, more), String::new()).await,
            Self::Webhook(agent, url) => {
                let request =
                    agent.post(url).content_type("application/json").header("Idempotency-Key", &notification.id);
                match tokio::task::spawn_blocking(move || request.send(json))
                    .await
                    .map_err(|error| error.to_string())?
                {
                    Ok(response) if response.status().is_success() => Ok(()),
                    Ok(response) => Err(format!("the webhook answered {}", response.status())),
                    Err(error) => {
                        Err(format!("the webhook cannot be reached: {}", error.to_string().replace(url, "its URL")))
                    }
                }
            }
        }
    }
}

async fn run_command(argv: Argv, input: String) -> Result<(), String> {
    let variables = [(ROLE_VARIABLE.to_owned(), "agent".to_owned())].into();
    let spec = Spec { argv, directory: "/".to_owned(), variables, input, merge_output: true, ..Spec::default() };
    let ran = process::run(&spec, Limits { time: TIMEOUT, flood: u64::MAX, keep: 300 }, std::future::pending()).await;
    match ran.end {
        End::Exited(0) => Ok(()),
        end => Err(format!("the notification command {end} {}", ran.stdout.trim()).trim_end().to_owned()),
    }
}

/// The text is an agent's, so it goes as an argument that no script, option parser or markup reads.
fn desktop_command(notification: &Notification, more: usize) -> Argv {
    let title = format!("LoopX: {} ({})", notification.goal, notification.kind.to_string().replace('_', " "));
    let mut body = loopx_kernel::shorten(&notification.text, 300).replace(char::is_control, " ");
    if more > 0 {
        body += &format!(" (and {more} more: see loopx status)");
    }
    let arguments = if cfg!(target_os = "macos") {
        let script = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
        ["-e".to_owned(), script.to_owned(), title, body]
    } else {
        // notify-send expands backslash escapes, and the notification server reads markup.
        let body = body.replace('\\', "\\\\").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        ["--app-name=LoopX".to_owned(), "--".to_owned(), title, body]
    };
    [DESKTOP_PROGRAM.to_owned()].into_iter().chain(arguments).collect()
}
