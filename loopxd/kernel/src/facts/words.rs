//! From text in any script to the tokens under which the store indexes a record.
//!
//! A token is a hash of a word, its project and its shelf. So the store's own tokenizer and query language never see
//! anyone's text, and a word is as rare as it is in its own project.

use caseless::Caseless;
use loopx_proto::FactType;
use serde_json::Value;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::{FactState, schema::PREFERENCE};
use crate::Digest;

/// Unicode's compatibility caseless form, with each run of white space as one space.
pub(crate) fn folded(text: &str) -> String {
    let folded: String = match text.is_ascii() {
        true => text.to_ascii_lowercase(),
        false => text.nfd().default_case_fold().nfkd().default_case_fold().nfkc().collect(),
    };
    folded.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Scripts that put no spaces between words, and Hangul, which joins particles to them.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{0E00}'..='\u{0EFF}' | '\u{1000}'..='\u{109F}' | '\u{1780}'..='\u{17FF}' | '\u{3005}'..='\u{30FF}'
        | '\u{3400}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7AF}' | '\u{20000}'..='\u{323AF}')
}

/// The marks that people leave out when they type: accents, and the vowel points of Hebrew and Arabic.
fn is_optional_mark(c: char) -> bool {
    is_combining_mark(c) && matches!(c, '\u{0300}'..='\u{036F}' | '\u{0591}'..='\u{05C7}' | '\u{064B}'..='\u{065F}')
}

/// In their order. An unspaced run gives each pair of characters, and with `singles` each character too.
pub(super) fn words(text: &str, singles: bool) -> Vec<String> {
    let text: Vec<char> = match folded(text) {
        text if text.is_ascii() => text.chars().collect(),
        text => text.nfd().filter(|&c| !is_optional_mark(c)).nfc().collect(),
    };
    let class = |c: char| (c.is_alphanumeric() || is_combining_mark(c)).then(|| is_unspaced(c));
    let mut words = Vec::new();
    for run in text.chunk_by(|&one, &next| class(one) == class(next)) {
        match class(run[0]) {
            None => {}
            Some(false) => words.push(stem(run.iter().collect())),
            Some(true) => {
                words.extend(run.windows(2).map(|pair| pair.iter().collect()));
                words.extend(run.iter().filter(|_| singles || run.len() == 1).map(char::to_string));
            }
        }
    }
    words
}

/// Just enough English for `test`, `tests`, `tested` and `testing` to meet. Stems need not be words.
fn stem(mut word: String) -> String {
    if !word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return word;
    }
    let mut strip = |ending: &str, unless: &[&str]| {
        let fits =
            word.len() >= ending.len() + 3 && word.ends_with(ending) && !unless.iter().any(|it| word.ends_with(it));
        word.truncate(word.len() - if fits { ending.len() } else { 0 });
        fits
    };
    strip("s", &["ss", "us"]);
    let inflected = strip("ing", &["string"]) || strip("ed", &["eed"]);
    if !inflected {
        strip("e", &[]);
    }
    match word.as_bytes() {
        [.., last, twin] if inflected && last == twin && !b"lsfzd".contains(last) => drop(word.pop()),
        [_, _, .., b'y'] => word.replace_range(word.len() - 1.., "i"),
        _ => {}
    }
    word
}

/// Records are indexed apart by what they are for, so that many notes cannot crowd out a few rules.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shelf {
    Rules,
    Knowledge,
    /// Failures without a cause, and ratings without a note.
    Unexplained,
    Retracted,
}

/// The tokens of one project, by the name of its stream.
#[derive(Clone, Copy)]
pub struct Index<'a>(pub &'a str);

impl Index<'_> {
    fn token(self, parts: std::fmt::Arguments<'_>) -> String {
        format!("{:014x}", Digest::of(format!("{}\0{parts}", self.0)).short() >> 8)
    }

    pub(super) fn word(self, shelf: Shelf, word: &str) -> String {
        self.token(format_args!("word{}\0{word}", shelf as u8))
    }

    pub(super) fn all(self, retracted: bool) -> String {
        self.token(format_args!("all{retracted}"))
    }

    pub(super) fn of_type(self, kind: &FactType) -> String {
        self.token(format_args!("type\0{kind}"))
    }

    pub(super) fn disputed(self) -> String {
        self.token(format_args!("disputed"))
    }

    /// One for a value, or for each item of a list. The text `80` and the number are the same.
    pub(super) fn values(self, field: &str, value: &Value) -> Vec<String> {
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let text = |item: &Value| folded(&item.as_str().map_or_else(|| item.to_string(), str::to_owned));
        items.iter().map(|item| self.token(format_args!("field\0{field}\0{}", text(item)))).collect()
    }

    pub fn preferences(self) -> String {
        self.of_type(&PREFERENCE.parse().expect("a name"))
    }

    /// Each once, with spaces between them.
    pub fn tokens(self, fact: &FactState) -> String {
        fn texts(value: &Value, into: &mut Vec<String>) {
            match value {
                Value::String(text) => into.extend(words(text, true)),
                Value::Number(number) => into.extend(words(&number.to_string(), true)),
                Value::Array(items) => items.iter().for_each(|item| texts(item, into)),
                Value::Object(fields) => fields.values().for_each(|item| texts(item, into)),
                Value::Null | Value::Bool(_) => {}
            }
        }
        let shelf = fact.shelf();
        let keys = [&fact.group.key].into_iter().chain(fact.group.aliases.iter().map(|(alias, _)| alias));
        let mut found: Vec<_> = keys.flat_map(|key| words(key, true)).collect();
        let mut tokens = vec![self.all(shelf == Shelf::Retracted), self.of_type(&fact.kind)];
        tokens.extend(fact.is_disputed().then(|| self.disputed()));
        for (name, field) in fact.live() {
            // A reference says where a rule comes from, not what it is about.
            if shelf != Shelf::Rules || name != "sources" {
                texts(&field.value, &mut found);
            }
            tokens.extend(self.values(name, &field.value));
        }
        tokens.extend(crate::draft::sorted(found).iter().map(|word| self.word(shelf, word)));
        tokens.join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_people_would_call_the_same_are() {
        for (one, other) in [
            ("Straße", "STRASSE"),
            ("caf\u{e9}", "CAFE\u{301}"),
            ("ｄｂ  Ｐｏｒｔ ", "db port"),
            ("ΣΊΣΥΦΟΣ", "σίσυφος"),
        ] {
            assert_eq!(folded(one), folded(other));
        }
        assert_ne!(folded("café"), folded("cafe"));
    }

    #[test]
    fn forms_of_a_word_meet() {
        for forms in [
            "test Tests tested testing",
            "retry retries retried retrying",
            "run runs running",
            "naïve naive",
            "cache caches cached caching",
            "fix fixes fixed",
            "pass passes passed",
            "add adds added",
            "string strings",
        ] {
            assert_eq!(crate::draft::sorted(words(forms, false)).len(), 1, "{forms}");
        }
    }

    #[test]
    fn a_word_of_an_unspaced_script_is_found_inside_a_sentence() {
        for (sentence, word) in [
            ("数据库连接超时了", "连接"),
            ("数据库连接超时了", "库"),
            ("テストがタイムアウトした", "ﾀｲﾑｱｳﾄ"),
            ("데이터베이스가 느리다", "데이터베이스"),
            ("ฐานข้อมูลช้ามาก", "ข้อมูล"),
            ("使用Redis缓存", "redis"),
            ("डेटाबेस धीमा है", "धीमा"),
        ] {
            let (held, asked) = (words(sentence, true), words(word, false));
            assert!(!asked.is_empty() && asked.iter().all(|word| held.contains(word)), "{word}: {asked:?} in {held:?}");
        }
    }

    #[test]
    fn fuzzed_text_folds_once_for_all_and_is_found_by_its_own_words() {
        let seeds = [
            "Straße ΣΊΣΥΦΟΣ İstanbul",
            "retries stopped caching",
            "使用Redis缓存 ﾀｲﾑｱｳﾄ",
            "데이터베이스가 ฐานข้อมูล",
            "धीमा ǰ ¨",
        ];
        loopx_fuzz::fuzz(2_000, |fuzzer| {
            let text = fuzzer.text(&seeds);
            let key = folded(&text);
            assert_eq!(folded(&key), key);
            assert_eq!(folded(&text.nfd().collect::<String>()), key);
            let held = std::collections::BTreeSet::from_iter(words(&text, true));
            assert!(held.iter().all(|word| !word.is_empty() && !word.contains(char::is_whitespace)), "{held:?}");
            assert!(words(&text, false).iter().all(|word| held.contains(word)));
        });
    }
}
