//! Names there may hold characters, and reach lengths, that ours may not.

use std::str::FromStr;

use loopx_proto::Key;

use super::source::sha256;

/// The name itself if it is valid. Otherwise the valid part of it and a digest, so that no two names become one.
pub(super) fn fitted<T: FromStr>(name: &str) -> T {
    name.parse().unwrap_or_else(|_| {
        let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let stem = words.join("-");
        let fitted = format!("{:.48}-{:.6}", stem, sha256(name));
        fitted.trim_start_matches('-').parse().ok().expect("up to 55 ASCII letters, digits and hyphens make any name")
    })
}

/// A capability or a decision. `+` stands for the wildcard, and occurs in no key there.
pub(super) fn key(name: &str) -> Key {
    fitted(&name.replace('*', "+"))
}
