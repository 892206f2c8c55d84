//! A page's address, spelt as a browser reports it, so that origins can be compared as text.

/// Only the plain form is known. What browsers and people might read differently, such as a user's name before the
/// host or a host that is not ASCII, is no address here.
pub(crate) struct Url {
    pub(crate) origin: String,
    rest: String,
}

impl Url {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (scheme, tail) = text.split_once("://")?;
        let (authority, rest) = tail.split_at(tail.find(['/', '?', '#']).unwrap_or(tail.len()));
        let (scheme, authority) = (scheme.to_ascii_lowercase(), authority.to_ascii_lowercase());
        let usual_port = match scheme.as_str() {
            "http" => 80,
            "https" => 443,
            _ => return None,
        };
        let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
            Some((host, port)) => (host, port.parse::<u16>().ok()?),
            None => (authority.as_str(), usual_port),
        };
        let is_plain = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            Some(address) => address.contains(':') && address.chars().all(|c| c.is_ascii_hexdigit() || c == ':'),
            None => host.chars().all(|c| c.is_ascii_alphanumeric() || c == '.' || c == '-'),
        };
        if !is_plain || !(1..=253).contains(&host.len()) || rest.contains(char::is_control) {
            return None;
        }
        let port = if port == usual_port { String::new() } else { format!(":{port}") };
        let escaped = |byte: u8| if byte.is_ascii_graphic() { char::from(byte).into() } else { format!("%{byte:02X}") };
        Some(Self { origin: format!("{scheme}://{host}{port}"), rest: rest.bytes().map(escaped).collect() })
    }
}

impl std::fmt::Display for Url {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.origin, self.rest)
    }
}

#[cfg(test)]
mod tests {
    use super::Url;

    #[test]
    fn an_address_is_spelt_as_a_browser_does() {
        for (given, spelt) in [
            ("HTTPS://Blog.Example:443/New?to=a@b", "https://blog.example/New?to=a@b"),
            ("http://blog.example:443", "http://blog.example:443"),
            ("http://[::1]/é a", "http://[::1]/%C3%A9%20a"),
            ("http://[::1]:8080#new", "http://[::1]:8080#new"),
        ] {
            assert_eq!(Url::parse(given).unwrap().to_string(), spelt);
        }
    }

    #[test]
    fn what_could_be_read_two_ways_is_no_address() {
        for given in [
            "blog.example/new",
            "file:///new",
            "https:///new",
            "https://blog.example@shop.example/",
            "https://blog.example\\.shop.example/",
            "https://blоg.example/",
            "https://blog.example:99999/",
            "https://blog.example/\nApproved",
        ] {
            assert!(Url::parse(given).is_none(), "{given}");
        }
    }

    #[test]
    fn a_fuzzed_address_has_one_spelling_and_a_plain_origin() {
        let seeds = ["HTTPS://Blog.Example:443/New?to=a@b#c", "http://[::1]:8080/é a", "https://blog.example"];
        loopx_fuzz::fuzz(5_000, |fuzzer| {
            let Some(url) = Url::parse(&fuzzer.text(&seeds)) else { return };
            let again = Url::parse(&url.to_string()).unwrap();
            assert_eq!((&again.origin, &again.rest), (&url.origin, &url.rest));
            assert!(
                url.to_string().bytes().all(|byte| byte.is_ascii_graphic()) && !url.origin.contains(['@', '\\', '%'])
            );
        });
    }
}
