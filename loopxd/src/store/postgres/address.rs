//! `store.url`. It holds a password, so no error repeats any part of it that could be one.

use std::{fmt, net::IpAddr, str::FromStr};

use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};
use url::Url;

const PARAMETERS: [&str; 12] = [
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
];

/// They make each session behave the same, whatever the server's or the role's defaults.
const SETTINGS: [(&str, &str); 11] = [
    // A function has to see what was committed while it waited for the lock.
    ("default_transaction_isolation", "read committed"),
    // Longer than a silent daemon keeps the lock, and shorter than we wait for an answer.
    ("lock_timeout", "8s"),
    ("idle_in_transaction_session_timeout", "5s"),
    ("tcp_user_timeout", "5s"),
    ("idle_session_timeout", "0"),
    ("statement_timeout", "0"),
    ("tcp_keepalives_idle", "30"),
    // Each statement is planned once, perhaps while its tables are empty, and is meant to go through an index.
    ("plan_cache_mode", "force_generic_plan"),
    ("enable_seqscan", "off"),
    ("jit", "off"),
    ("client_min_messages", "error"),
];

#[derive(Clone)]
pub(crate) struct Address(pub(super) PgConnectOptions);

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const FORM: &str = "expected postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any of @:/?#% in the password \
                            written as %40 %3A %2F %3F %23 %25";
        let url = Url::parse(text.trim()).map_err(|error| format!("{error}; {FORM}"))?;
        // An unescaped sign in a password moves its parts into the host, the path or the query.
        let is_torn = url.fragment().is_some()
            || url.path().contains('@')
            || url.port().is_some() && url.username().is_empty() && url.query().is_some_and(|it| it.contains('@'));
        if !["postgres", "postgresql"].contains(&url.scheme()) || url.cannot_be_a_base() || is_torn {
            return Err(FORM.to_owned());
        }
        if !url.query_pairs().all(|(name, _)| PARAMETERS.contains(&&*name)) {
            return Err(format!("it has a parameter other than {}", PARAMETERS.join(", ")));
        }
        let options = PgConnectOptions::from_url(&url).map_err(|_| "its sslmode, port or hostaddr is not valid")?;
        let mut options = options.options(SETTINGS).disable_statement_logging();
        if options.get_application_name().is_none() {
            options = options.application_name("loopxd");
        }
        // PostgreSQL's own default would let anyone on the network turn TLS off, or pose as the server.
        if !url.query_pairs().any(|(name, _)| name == "sslmode") && !is_local(&options) {
            options = options.ssl_mode(PgSslMode::VerifyFull);
        }
        Ok(Self(options))
    }
}

fn is_local(options: &PgConnectOptions) -> bool {
    let host = options.get_host().trim_matches(['[', ']']);
    options.get_socket().is_some()
        || host.starts_with('/')
        || host == "localhost"
        || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (options, user) = (&self.0, self.0.get_username());
        let host = options.get_socket().map_or(options.get_host().into(), |socket| socket.to_string_lossy());
        write!(f, "postgres://{user}@{host}:{}/{}", options.get_port(), options.get_database().unwrap_or(user))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_password_is_shown() {
        let shown = |url: &str| url.parse::<Address>().map(|address| address.to_string());
        assert_eq!(shown("postgres://ann:hunter%402@db:1/x").unwrap(), "postgres://ann@db:1/x");
        assert_eq!(shown("postgresql://db/x?user=ann&password=hunter2").unwrap(), "postgres://ann@db:5432/x");
        for url in [
            "ann:hunter2@db/x",
            "mysql://ann:hunter2@db/x",
            "postgres://ann:hunter2/3@db/x",
            "postgres://ann:12/hunter2@db/x",
            "postgres://ann:12?hunter2@db/x",
            "postgres://ann:12#hunter2@db/x",
            "postgres://ann@db/x?pasword=hunter2",
            "postgres://ann@db/x?sslmode=hunter2",
            "host=db password=hunter2",
        ] {
            assert!(shown(url).is_err_and(|error| !error.contains("hunter2")), "{url}: {:?}", shown(url));
        }
    }

    #[test]
    fn a_server_on_another_machine_has_to_prove_its_name_unless_the_url_says_otherwise() {
        let verifies = |url: &str| matches!(url.parse::<Address>().unwrap().0.get_ssl_mode(), PgSslMode::VerifyFull);
        assert!(verifies("postgres://db.example/x") && verifies("postgres://192.0.2.1/x"));
        assert!(verifies("postgres://localhost/x?host=db.example"));
        for url in ["postgres://127.0.0.1/x", "postgres:///x?host=/run/db", "postgres://db.example/x?sslmode=require"] {
            assert!(!verifies(url), "{url}");
        }
    }

    #[test]
    fn no_fuzzed_url_has_its_password_shown() {
        loopx_fuzz::fuzz(3_000, |fuzzer| {
            let (word, rest) = (fuzzer.text(&["12", "a%40b"]), fuzzer.text(&["db:5432/x?sslmode=require", "[::1]/x"]));
            let shown = format!("postgres://ann:{word}hunter2@{rest}").parse::<Address>().map(|it| it.to_string());
            assert!(!shown.clone().unwrap_or_else(|error| error).contains("hunter2"), "{shown:?}");
        });
    }
}
