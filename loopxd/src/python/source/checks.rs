//! The command that a todo must pass. A store holds only its digest, and the command is in a file of its own.

use std::path::Path;

use loopx_proto::Argv;
use serde_json::Value;

use super::{
    Todo,
    fields::{Fields, Parsed},
    files,
};
use crate::{python::Result, transfer::unusable};

/// Finds a todo's check, if it has one that is still there.
pub(super) fn fetch(goal_directory: &Path, todo: &mut Todo) -> Result<()> {
    if !todo.needs_check || todo.check.is_some() {
        return Ok(());
    }
    let directory = goal_directory.join("todo-validation-declarations");
    let places = [(directory.join("blobs"), todo.check_digest.as_ref()), (directory, Some(&todo.id))];
    for (directory, name) in places {
        let Some(name) = name.filter(|name| files::is_plain(name)) else { continue };
        let path = directory.join(format!("{name}.json"));
        let Some(mut file) = files::json::<Fields>(&path)? else { continue };
        let mut read = || -> Parsed<_> {
            let digest = file.required("declaration_sha256")?;
            let command = declared(&mut file.object("declaration")?)?.ok_or("it declares no command")?;
            // Another digest is another revision of the check.
            Ok(todo.check_digest.as_ref().is_none_or(|wanted| *wanted == digest).then_some(command))
        };
        if let Some(command) = read().map_err(|cause| unusable(&path, cause))? {
            todo.check = Some(command);
            break;
        }
    }
    Ok(())
}

pub(super) fn declared(fields: &mut Fields) -> Parsed<Option<Argv>> {
    match (fields.take("validation_command_argv"), fields.text("validation_command")?) {
        (Some(list), _) => argv(list).map(Some),
        (None, Some(line)) => split(&line).map(Some).ok_or_else(|| "validation_command: a quote is not closed".into()),
        (None, None) => Ok(None),
    }
}

pub(super) fn argv(list: Value) -> Parsed<Argv> {
    let argv = if let Value::String(json) = list { serde_json::from_str(&json) } else { serde_json::from_value(list) };
    argv.map_err(|_| "the arguments of a check: expected a list of strings".to_owned())
}

/// No shell reads the line there. Python's splitter knows no comments, nor escapes for `$` and `` ` `` within quotes,
/// so those three characters go through ours in disguise.
fn split(line: &str) -> Option<Argv> {
    const MASKS: [(&str, &str); 3] = [("#", "\u{fdd0}"), ("$", "\u{fdd1}"), ("`", "\u{fdd2}")];
    let masked = MASKS.iter().fold(line.to_owned(), |line, (plain, mask)| line.replace(plain, mask));
    let unmask = |word| MASKS.iter().fold(word, |word: String, (plain, mask)| word.replace(mask, plain));
    Some(shlex::split(&masked)?.into_iter().map(unmask).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_words_that_are_quoted_as_python_does_are_split_back() {
        loopx_fuzz::fuzz(2_000, |fuzzer| {
            let words = [(); 3].map(|()| fuzzer.text(&["grep", "dry$ #1", r#"it's "`a`" \"#]));
            let quoted = words.each_ref().map(|word| format!("'{}'", word.replace('\'', r#"'"'"'"#)));
            assert_eq!(split(&quoted.join(" ")).unwrap(), words);
            split(&words.join(" "));
        });
    }
}
