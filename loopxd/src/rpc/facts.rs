//! Methods on a project's facts.

use std::path::Path;

use loopx_kernel::{FactCommand, FactName, Index, Query, Stream};
use loopx_proto::{
    CorrectFact, DefineFactType, ErrorCode, Fact, FactHistory, FactPage, FactType, FactWritten, GetFact,
    ListFactHistory, ListFactTypes, MergeFacts, MoveFacts, RateTurn, RecordFact, Refusal, RetractFact, SearchFacts,
    UnmergeFact, VerifyFact,
};

use super::{
    Result,
    call::{Call, Registry},
    page::{self, PAGE_BYTES},
};
use crate::{
    engine::Site,
    project::Place,
    store::{Log, to_json},
};

pub(super) fn register(methods: &mut Registry) {
    methods.on(|params: DefineFactType, call| write(params.project.clone(), params, call));
    methods.on(|params: RecordFact, call| write(params.project.clone(), params, call));
    methods.on(|params: CorrectFact, call| write(params.project.clone(), params, call));
    methods.on(|params: VerifyFact, call| write(params.project.clone(), params, call));
    methods.on(|params: RetractFact, call| write(params.project.clone(), params, call));
    methods.on(|params: MergeFacts, call| write(params.project.clone(), params, call));
    methods.on(|params: UnmergeFact, call| write(params.project.clone(), params, call));
    methods.on(|MoveFacts { from, project }, call| async move {
        let (from, project) = (Path::new(&from).components().as_path(), site(&project)?.into_path());
        let from = site(&from.to_string_lossy()).unwrap_or_else(|_| Site::Exactly(from.to_string_lossy().into_owned()));
        call.service.engine.write_facts(from, MoveFacts { from: String::new(), project }, call.caller()).await
    });
    methods.command::<RateTurn>();
    methods.on(|ListFactTypes { project }, call| async move {
        let site = site(&project)?;
        call.service.engine.look(move |state| Ok(state.kernel.libraries().types(&state.home_of(&site)))).await
    });
    methods.on(get_fact);
    methods.on(search_facts);
    methods.on(list_fact_history);
}

fn site(project: &str) -> Result<Site> {
    let place = Place::find("project", project)?;
    let home = place.project().home().to_owned();
    Ok(if place.checkout().is_some() { Site::Exactly(home) } else { Site::Within(home) })
}

async fn write(project: String, command: impl FactCommand + Sync, call: Call) -> Result<FactWritten> {
    call.service.engine.write_facts(site(&project)?, command, call.caller()).await
}

/// The project's stream and its revision, unless it has no facts yet.
async fn stream(call: &Call, project: &str, kind: Option<FactType>) -> Result<Option<(String, u64)>> {
    let site = site(project)?;
    let found = call.service.engine.look(move |state| {
        let (libraries, home) = (state.kernel.libraries(), state.home_of(&site));
        kind.iter().try_for_each(|kind| libraries.require_type(&home, kind))?;
        Ok(libraries.sound(&home)?.map(|library| (library.stream().to_owned(), library.revision())))
    });
    found.await
}

async fn get_fact(GetFact { project, kind, key, revision }: GetFact, call: Call) -> Result<Fact> {
    let (store, name, missing) = (&call.service.store, FactName::of(&kind, &key), || FactName::not_found(&kind, &key));
    let (stream, newest) = stream(&call, &project, Some(kind.clone())).await?.ok_or_else(missing)?;
    let Some(revision) = revision else {
        let (_, fact) = store.facts(&stream, &[name]).await?.pop_first().ok_or_else(missing)?;
        let sources = store.sources_of(&stream, [&fact]).await?;
        return Ok(fact.view(&sources));
    };
    if revision > newest {
        return Err(Refusal::invalid(format!("revision: the project's facts are at revision {newest}")));
    }
    let fact = store.fact_at(&stream, &name, revision).await?.ok_or_else(|| {
        Refusal::new(ErrorCode::NotFound, format!("{} at revision {revision}", missing()))
            .hint("`loopx fact history` shows when it was written.")
    })?;
    let mut sources = std::collections::BTreeMap::new();
    for source in fact.sources() {
        sources.extend(store.fact_at(&stream, &source, revision).await?.map(|then| (source, then)));
    }
    Ok(fact.view(&sources))
}

/// Where a search has got to. The ranked matches come first, and then the others from the newest back.
struct Position {
    /// Records that change after the first page have higher ids, and do not shift the later pages.
    top: i64,
    ranked_seen: usize,
    below: i64,
}

impl Position {
    fn parse(cursor: &str) -> Result<Self> {
        let numbers: Option<Vec<u64>> =
            cursor.split('.').map(|part| part.parse().ok().filter(|&n| n < 1 << 62)).collect();
        match numbers.as_deref() {
            Some(&[top, ranked_seen, below]) => {
                Ok(Self { top: top as i64, ranked_seen: ranked_seen as usize, below: below as i64 })
            }
            _ => Err(Refusal::invalid("cursor: not one that a search gave")),
        }
    }
}

async fn search_facts(search: SearchFacts, call: Call) -> Result<FactPage> {
    let (limit, max_bytes) = (page::size(search.limit.or(Some(20)))?, page::bytes(search.max_bytes)?);
    let (store, mut page) = (&call.service.store, FactPage { items: Vec::new(), cursor: None });
    let Some((stream, records)) = stream(&call, &search.project, search.kind.clone()).await? else { return Ok(page) };
    let Some(query) = Query::search(Index(&stream), &search)? else { return Ok(page) };
    let mut at = match &search.cursor {
        Some(cursor) => Position::parse(cursor)?,
        None => store.newest_fact_id().await.map(|top| Position { top, ranked_seen: 0, below: top + 1 })?,
    };

    let ranked = if query.words.is_empty() { Vec::new() } else { store.best_matches(&query, at.top, records).await? };
    let mut ids: Vec<_> = ranked.iter().copied().skip(at.ranked_seen).take(limit + 1).collect();
    if ids.len() <= limit {
        let rest = store.newest_matches(&query, at.below - 1, limit + 1 + ranked.len()).await?;
        ids.extend(rest.into_iter().filter(|id| !ranked.contains(id)).take(limit + 1 - ids.len()));
    }

    // A few at a time, because the limit in bytes may come long before that in items.
    let (mut seen, mut bytes) = (0, 1);
    'page: for chunk in ids[..ids.len().min(limit)].chunks(32) {
        let mut facts = store.facts_by_id(&stream, chunk).await?;
        let sources = store.sources_of(&stream, facts.values()).await?;
        for id in chunk {
            if let Some(mut fact) = facts.remove(id).map(|fact| fact.view(&sources)) {
                bytes += to_json(&fact).len() + 1;
                if bytes > max_bytes && !page.items.is_empty() {
                    break 'page;
                } else if bytes > max_bytes {
                    (fact.aliases, fact.fields, fact.retracted) = Default::default();
                    fact.too_large = true;
                }
                page.items.push(fact);
            }
            seen += 1;
            if ranked.contains(id) { at.ranked_seen += 1 } else { at.below = *id }
        }
    }
    page.cursor = (seen < ids.len()).then(|| format!("{}.{}.{}", at.top, at.ranked_seen, at.below));
    Ok(page)
}

async fn list_fact_history(params: ListFactHistory, call: Call) -> Result<FactHistory> {
    let ListFactHistory { project, kind, key, limit, cursor } = params;
    let (store, limit, missing) = (&call.service.store, page::size(limit)?, || FactName::not_found(&kind, &key));
    let (stream, _) = stream(&call, &project, Some(kind.clone())).await?.ok_or_else(missing)?;
    let (_, fact) = store.facts(&stream, &[FactName::of(&kind, &key)]).await?.pop_first().ok_or_else(missing)?;
    let records = store.fact_writes(&stream, &fact.names(), cursor.unwrap_or(u64::MAX), limit + 1).await?;
    let mut items: Vec<_> = records.iter().filter_map(|record| record.write()).collect();
    let cursor = page::cut(&mut items, limit, PAGE_BYTES).map(|last| last.written.revision);
    Ok(FactHistory { items, cursor })
}
