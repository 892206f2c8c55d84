//! What memory holds of each project's facts: where the project is, its types, and the skeleton of its graph.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use loopx_proto::{Actor, ErrorCode, FactType, FactTypes, Refusal, Time};

use super::{
    FactEvent,
    schema::{BUILT_IN, Schema},
};
use crate::{Digest, Record, Result, Retired, Stream, explore::Skeleton, text};

#[apply(crate::stored!)]
pub struct Library {
    /// The name of its stream, which stays when the project moves.
    stream: String,
    home: String,
    /// The same project's directories on other machines.
    also_at: BTreeSet<String>,
    /// How many of its records only link or unlink a directory.
    links: Option<u64>,
    revision: u64,
    types: BTreeMap<FactType, Schema>,
    #[serde(default, skip_serializing_if = "Skeleton::is_empty")]
    graph: Skeleton,
    /// Why its log cannot be trusted.
    #[serde(skip)]
    damage: Option<String>,
}

impl Library {
    const PREFIX: &str = "@facts:";

    /// The state of a stream with no events, if that is a name for a project's stream.
    pub fn absent(stream: &str) -> Option<Self> {
        let (home, also_at, links, revision, types, graph, damage) = Default::default();
        Self::id_of(stream).map(|_| Self {
            stream: stream.to_owned(),
            home,
            also_at,
            links,
            revision,
            types,
            graph,
            damage,
        })
    }

    pub fn id_of(stream: &str) -> Option<&str> {
        stream.strip_prefix(Self::PREFIX)
    }

    pub fn stream(&self) -> &str {
        &self.stream
    }

    pub fn home(&self) -> &str {
        &self.home
    }

    fn directories(&self) -> impl Iterator<Item = &String> {
        self.also_at.iter().chain([&self.home]).filter(|home| !home.is_empty())
    }

    /// It has only ever said which directories are one project.
    fn is_bare(&self) -> bool {
        self.links == Some(self.revision.saturating_sub(1))
    }

    pub fn nodes(&self) -> usize {
        self.graph.len()
    }

    pub fn mark_damaged(&mut self, cause: String) {
        self.damage = Some(cause);
    }

    pub fn is_damaged(&self) -> bool {
        self.damage.is_some()
    }
}

impl Stream for Library {
    type Event = FactEvent;

    fn revision(&self) -> u64 {
        self.revision
    }

    fn apply(&mut self, record: &Record<FactEvent>) -> Option<Retired> {
        self.revision = record.revision;
        match &record.event {
            FactEvent::Located(home) => self.home.clone_from(home),
            FactEvent::AlsoAt(home) => {
                self.also_at.insert(home.clone());
                *self.links.get_or_insert(0) += 1;
            }
            FactEvent::NotAt(home) => {
                self.also_at.remove(home);
                if self.home == *home {
                    self.home.clear();
                }
                *self.links.get_or_insert(0) += 1;
            }
            FactEvent::TypeDefined { kind, schema } => {
                drop(self.types.insert(kind.clone(), Schema::new(schema.clone())))
            }
            FactEvent::Stated(statement) => self.graph.apply(statement, record.at),
            FactEvent::Regrouped { .. } => {}
        }
        None
    }

    fn reindex(&mut self) {
        self.graph.reindex();
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Libraries {
    by_stream: BTreeMap<String, Library>,
    /// The stream of each directory that a project is in.
    streams: BTreeMap<String, String>,
}

impl FromIterator<Library> for Libraries {
    fn from_iter<T: IntoIterator<Item = Library>>(libraries: T) -> Self {
        let by_stream = libraries.into_iter().map(|library| (library.stream.clone(), library)).collect();
        let mut all = Self { by_stream, streams: BTreeMap::new() };
        all.locate();
        all
    }
}

impl Libraries {
    /// After an import two may name one directory. It is then that one's whose own it is.
    fn locate(&mut self) {
        let linked = self.all().flat_map(|it| it.directories().map(move |directory| (directory, it)));
        let own = self.all().filter(|it| !it.home.is_empty()).map(|it| (&it.home, it));
        self.streams = linked.chain(own).map(|(directory, it)| (directory.clone(), it.stream.clone())).collect();
    }

    pub fn get(&self, home: &str) -> Option<&Library> {
        self.by_stream.get(self.streams.get(home)?)
    }

    pub fn all(&self) -> impl Iterator<Item = &Library> {
        self.by_stream.values()
    }

    pub fn are_one_project(&self, home: &str, other: &str) -> bool {
        home == other || self.streams.get(home).is_some_and(|stream| self.streams.get(other) == Some(stream))
    }

    /// Two sets of facts cannot be made one.
    pub(crate) fn may_link(&self, home: &str, other: &str) -> Result<()> {
        match (self.sound(home)?, self.sound(other)?) {
            (Some(one), Some(another)) if one.stream != another.stream && !one.is_bare() && !another.is_bare() => {
                Err(Refusal::invalid(format!("project: {other} is another project, with facts of its own"))
                    .hint("Join with a clone in a new directory."))
            }
            _ => Ok(()),
        }
    }

    /// Makes two directories one project.
    pub(crate) fn link(
        &mut self,
        home: &str,
        other: &str,
        stamp: (Time, Actor),
        records: &mut Vec<(String, Record<FactEvent>)>,
    ) {
        if self.are_one_project(home, other) {
            return;
        }
        let has_more = |home| self.get(home).map(|library| !library.is_bare());
        let (kept, absorbed) = if has_more(other) > has_more(home) { (other, home) } else { (home, other) };
        let directories = self.get(absorbed).map(|bare| Vec::from_iter(bare.directories().cloned()));
        for directory in directories.clone().unwrap_or_else(|| vec![absorbed.to_owned()]) {
            if directories.is_some() {
                self.emit(&directory, stamp, FactEvent::NotAt(directory.clone()), records);
            }
            self.emit(kept, stamp, FactEvent::AlsoAt(directory), records);
        }
    }

    /// False if the record does not follow the last.
    pub(crate) fn fold(&mut self, stream: &str, record: &Record<FactEvent>) -> bool {
        if !self.by_stream.contains_key(stream) {
            self.by_stream.extend(Library::absent(stream).map(|library| (stream.to_owned(), library)));
        }
        let follows =
            self.by_stream.get_mut(stream).is_some_and(|library| library.is_damaged() || library.follow(record));
        if matches!(record.event, FactEvent::Located(_) | FactEvent::AlsoAt(_) | FactEvent::NotAt(_)) {
            self.locate();
        }
        follows
    }

    /// A project that has no facts yet is sound.
    pub fn sound(&self, home: &str) -> Result<Option<&Library>> {
        match self.get(home).and_then(|library| library.damage.as_ref()) {
            Some(damage) => {
                Err(Refusal::new(ErrorCode::StoreUnavailable, format!("the facts of {home} are damaged: {damage}"))
                    .hint("Run `loopx daemon restore BACKUP`."))
            }
            None => Ok(self.get(home)),
        }
    }

    pub(crate) fn graph(&self, home: &str) -> Result<&Skeleton> {
        static EMPTY: LazyLock<Skeleton> = LazyLock::new(Skeleton::default);
        Ok(self.sound(home)?.map_or(&EMPTY, |library| &library.graph))
    }

    fn schemas(&self, home: &str) -> impl Iterator<Item = (&FactType, &Schema)> {
        BUILT_IN.iter().chain(self.get(home).into_iter().flat_map(|library| &library.types))
    }

    pub(super) fn own_types(&self, home: &str) -> usize {
        self.get(home).map_or(0, |library| library.types.len())
    }

    pub(super) fn schema(&self, home: &str, kind: &FactType) -> Result<&Schema> {
        let own = self.get(home).and_then(|library| library.types.get(kind));
        own.or_else(|| BUILT_IN.get(kind)).ok_or_else(|| {
            let known = text::list(crate::draft::sorted(self.schemas(home).map(|(kind, _)| kind)));
            Refusal::new(ErrorCode::NotFound, format!("this project has no type {kind}"))
                .hint(format!("It has {known}. `loopx fact define` adds one."))
        })
    }

    pub fn require_type(&self, home: &str, kind: &FactType) -> Result<()> {
        self.schema(home, kind).map(drop)
    }

    pub fn types(&self, home: &str) -> FactTypes {
        let library = self.get(home);
        FactTypes {
            project: home.to_owned(),
            project_id: library.and_then(|library| Library::id_of(&library.stream)).map(str::to_owned),
            revision: library.map_or(0, Stream::revision),
            types: self.schemas(home).map(|(kind, schema)| (kind.clone(), schema.json.clone())).collect(),
        }
    }

    /// Appends to a project's stream, which its first event creates. Returns the revision.
    pub(super) fn emit(
        &mut self,
        home: &str,
        (at, by): (Time, Actor),
        event: FactEvent,
        records: &mut Vec<(String, Record<FactEvent>)>,
    ) -> u64 {
        let (stream, mut revision) = match self.get(home) {
            Some(library) => (library.stream.clone(), library.revision),
            // With the time, because a project that has moved away keeps its name.
            None => (format!("{}{:016x}", Library::PREFIX, Digest::of(format!("{home}{}", at.0)).short()), 0),
        };
        let located = (revision == 0).then(|| FactEvent::Located(home.to_owned()));
        for event in located.into_iter().chain([event]) {
            revision += 1;
            let record = Record { revision, at, by, event };
            self.fold(&stream, &record);
            records.push((stream.clone(), record));
        }
        revision
    }
}
