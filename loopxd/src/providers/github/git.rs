//! The project's repository and its remotes. Nothing here moves a ref of the owner's or touches their checkout.

use loopx_kernel::{redact, shorten};
use loopx_packs::issue_fix::{Changes, Commit, Head};
use loopx_proto::Repository;

use super::{Result, Site};
use crate::{
    git,
    process::{self, Spec},
};

/// With these an effect's content stays within its limit, whatever JSON has to escape.
const LOG_BYTES: usize = 4_500;
const DIFFSTAT_BYTES: usize = 1_200;
const COMMITS_SHOWN: usize = 50;

pub(super) struct Remote {
    pub(super) name: String,
    url: String,
    /// It is the remote's `pushurl`.
    pub(super) for_push: bool,
}

impl Remote {
    /// The repository on `host` that it names.
    pub(super) fn repository(&self, host: &str) -> Option<Repository> {
        let (scheme, rest) = self.url.split_once("://").unwrap_or(("ssh", &self.url));
        let (authority, path) = rest.split_once(if self.url.contains("://") { '/' } else { ':' })?;
        // Either would end the host's name, so what looks like the host after it is none.
        let authority = authority.split(['#', '?']).next()?;
        let named = authority.rsplit('@').next()?.split(':').next()?.to_ascii_lowercase();
        // People with two accounts give the host another name in their SSH settings.
        let is_alias = !named.contains('.') || named.starts_with(&format!("{host}-")) || named == format!("ssh.{host}");
        let path = path.trim_matches('/');
        let repository = format!("{host}/{}", path.strip_suffix(".git").unwrap_or(path)).parse().ok();
        repository.filter(|_| named == host || scheme == "ssh" && is_alias)
    }
}

impl Site<'_> {
    /// As the daemon's other uses of git are, but bounded in time and output, since these reach the network.
    async fn feed_git(&self, arguments: &[&str], input: String) -> Result<String> {
        let program = process::locate("git", self.spec.env.as_ref()).ok_or("cannot find git on the goal's PATH")?;
        let own = arguments.iter().copied().map(str::to_owned);
        let argv = ["git".to_owned()].into_iter().chain(git::options(&program)).chain(own).collect();
        let mut spec = Spec { argv, input, ..self.spec.clone() };
        spec.variables.insert("GIT_TERMINAL_PROMPT".to_owned(), "0".to_owned());
        if let Some(env) = &mut spec.env {
            env.retain(|name, _| !git::HOOK_VARIABLES.contains(&name.as_str()));
        }
        let printed = process::output(&spec, self.limit, self.stop.cancelled()).await;
        Ok(printed.map_err(|failed| failed.within(&format!("`git {}`", arguments[0])))?.trim_end().to_owned())
    }

    pub(super) async fn git(&self, arguments: &[&str]) -> Result<String> {
        self.feed_git(arguments, String::new()).await
    }

    /// As they are written, since `insteadOf` may turn an address into one that says nothing of the repository.
    pub(super) async fn remotes(&self) -> Result<Vec<Remote>> {
        let settings = self.git(&["config", "--local", "--includes", "--list", "--null"]).await?;
        let remotes = settings.split('\0').filter_map(|setting| {
            let (key, url) = setting.strip_prefix("remote.")?.split_once('\n')?;
            let (name, field) = key.rsplit_once('.').filter(|(_, field)| matches!(*field, "url" | "pushurl"))?;
            Some(Remote { name: name.to_owned(), url: url.to_owned(), for_push: field == "pushurl" })
        });
        Ok(remotes.collect())
    }

    /// Found by the repository and not by a remote's name, so that a push goes where its gate said.
    async fn url_of(&self, repository: &Repository) -> Result<String> {
        let remotes = self.remotes().await?.into_iter();
        let same = remotes.filter(|remote| remote.repository(&repository.host).is_some_and(|it| it.is(repository)));
        Ok(same.min_by_key(|it| !it.for_push).map_or_else(|| format!("https://{repository}.git"), |remote| remote.url))
    }

    pub(super) async fn resolve(&self, name: &str) -> Result<Option<Commit>> {
        let found = self.feed_git(&["cat-file", "--batch-check=%(objectname)"], format!("{name}^{{commit}}\n")).await?;
        Ok(found.try_into().ok())
    }

    /// Makes sure that the project has a commit of this repository's.
    pub(super) async fn fetch(&self, repository: &Repository, commit: &Commit) -> Result<()> {
        if self.resolve(commit.as_str()).await?.is_none() {
            let url = self.url_of(repository).await?;
            self.git(&["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", &url, commit.as_str()]).await?;
        }
        Ok(())
    }

    pub(super) async fn contains(&self, commit: &Commit, ancestor: &Commit) -> Result<bool> {
        Ok(self.git(&["rev-list", "--max-count=1", ancestor.as_str(), &format!("^{commit}"), "--"]).await?.is_empty())
    }

    pub(super) async fn tip(&self, head: &Head) -> Result<Option<Commit>> {
        let (url, branch) = (self.url_of(&head.head_repository).await?, format!("refs/heads/{}", head.branch));
        let refs = self.git(&["ls-remote", "--", &url, &branch]).await?;
        let found = refs.lines().filter_map(|line| line.split_once('\t')).find(|(_, name)| *name == branch);
        Ok(found.and_then(|(hash, _)| hash.to_owned().try_into().ok()))
    }

    /// That commit and nothing else, and never with force.
    pub(super) async fn push(&self, head: &Head, commit: &Commit) -> Result<()> {
        let (url, refspec) =
            (self.url_of(&head.head_repository).await?, format!("{commit}:refs/heads/{}", head.branch));
        let push = ["push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", "--", &url, &refspec];
        self.git(&push).await.map(drop)
    }

    /// What `commit` adds to the base, and to the pull request's head if there is one.
    pub(super) async fn changes(
        &self,
        commit: &Commit,
        base: &Commit,
        head: Option<&Commit>,
    ) -> Result<Option<Changes>> {
        let range = [commit.to_string(), format!("^{base}"), format!("^{}", head.unwrap_or(base))];
        let range = [&range[0], &range[1], &range[2], "--"];
        let count = self.git(&[&["rev-list", "--count"], &range[..]].concat()).await?.parse().unwrap_or(0_usize);
        if count == 0 {
            return Ok(None);
        }
        let whole = self.diffstat(base, commit).await?;
        let diffstat = match head {
            None if whole.is_empty() => return Ok(None),
            None => whole,
            Some(head) => format!("This push:\n{}\nThe pull request:\n{whole}", self.diffstat(head, commit).await?),
        };
        // Whole messages, since a closing keyword or a mention in one is acted on too.
        let (format, most) = ("--format=%h %s%n%w(0,4,4)%b", format!("--max-count={COMMITS_SHOWN}"));
        let log =
            self.git(&[&["log", "--no-show-signature", "--no-color", format, &most], &range[..]].concat()).await?;
        let log = log.lines().filter(|line| !line.trim().is_empty()).collect::<Vec<_>>().join("\n");
        let is_cut = count > COMMITS_SHOWN || log.len() > LOG_BYTES;
        let note = is_cut.then(|| format!("\nThis is cut short. See all {count}: git log {}", range[..3].join(" ")));
        Ok(Some(Changes { commits: shown(&log, LOG_BYTES) + &note.unwrap_or_default(), diffstat }))
    }

    async fn diffstat(&self, from: &Commit, to: &Commit) -> Result<String> {
        let plain = ["--no-color", "--no-ext-diff", "--no-textconv", "--no-relative", "--ignore-submodules=none"];
        let range = format!("{from}...{to}");
        let stat = self.git(&[&["diff", "--stat=80", "--stat-count=40"], &plain[..], &[&range, "--"]].concat()).await?;
        // The last line has the totals.
        Ok(match stat.rsplit_once('\n') {
            Some((files, totals)) => format!("{}\n{totals}", shown(files, DIFFSTAT_BYTES)),
            None => stat,
        })
    }
}

/// At most `bytes` of a text that we did not write, without credentials or control characters.
pub(super) fn shown(text: &str, bytes: usize) -> String {
    shorten(&redact(&text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "")), bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_names_a_repository_only_on_its_own_host() {
        for (url, is_ours) in [
            ("https://github.com/o/r", true),
            ("https://me:word@GitHub.com/o/r.git/", true),
            ("git@github.com:o/r.git", true),
            ("ssh://git@ssh.github.com:443/o/r.git", true),
            ("work:o/r", true),
            ("git@github.com-work:o/r.git", true),
            ("git@git.example.com:o/r.git", false),
            ("https://github.com-x.example.com/o/r", false),
            ("https://github.com/o/r/wiki", false),
            ("/srv/o/r.git", false),
        ] {
            let found = Remote { name: String::new(), url: url.to_owned(), for_push: false }.repository("github.com");
            assert_eq!(found, is_ours.then(|| "github.com/o/r".parse().unwrap()), "{url}");
        }
    }

    #[test]
    fn a_fuzzed_web_remote_is_ours_only_if_it_is_on_our_host() {
        let seeds =
            ["https://me:word@GitHub.com/o/r.git/", "https://github.com:443/o/r", "git@github.com-work:o/r.git"];
        loopx_fuzz::fuzz(5_000, |fuzzer| {
            let remote = Remote { name: String::new(), url: fuzzer.text(&seeds), for_push: false };
            let Some(found) = remote.repository("github.com") else { return };
            assert!(found.host == "github.com" && remote.url.contains(&format!("{}/{}", found.owner, found.name)));
            if let Some(Ok(uri)) = remote.url.starts_with("https://").then(|| remote.url.parse::<ureq::http::Uri>()) {
                assert!(uri.host().unwrap().eq_ignore_ascii_case("github.com"), "{uri}");
            }
        });
    }
}
