//! Who may use the page.
//!
//! A link ends up in the browser's history, so it carries only a ticket that works once. The page trades that for the
//! token, which it keeps in its origin's storage and sends in a header. A cookie would go to every port of the host.

use std::fmt;

use tokio::sync::watch;

/// 256 random bits. They are held as a hash because hashes compare in constant time.
#[derive(Clone, Copy)]
pub(super) struct Secret(blake3::Hash);

impl Secret {
    fn new() -> Self {
        let mut bytes = [0; blake3::OUT_LEN];
        getrandom::fill(&mut bytes).expect("the system has a source of randomness");
        Self(bytes.into())
    }

    fn matches(&self, offered: &str) -> bool {
        blake3::Hash::from_hex(offered).is_ok_and(|offered| offered == self.0)
    }
}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

pub(super) struct Keys {
    token: Secret,
    ticket: watch::Sender<Secret>,
}

impl Keys {
    pub(super) fn new() -> Self {
        Self { token: Secret::new(), ticket: watch::Sender::new(Secret::new()) }
    }

    /// The ticket that works now, and each that replaces it.
    pub(super) fn tickets(&self) -> watch::Receiver<Secret> {
        self.ticket.subscribe()
    }

    /// Uses up the ticket, and gives the token.
    pub(super) fn redeem(&self, offered: &str) -> Option<Secret> {
        let use_up = |ticket: &mut Secret| ticket.matches(offered).then(|| *ticket = Secret::new()).is_some();
        self.ticket.send_if_modified(use_up).then_some(self.token)
    }

    pub(super) fn admits(&self, token: &str) -> bool {
        self.token.matches(token)
    }
}
