//! The Explore graph. Its nodes and edges are facts; memory holds only their skeleton, as an index.

mod record;
mod skeleton;
mod view;

pub(crate) use skeleton::Skeleton;
pub use view::Excerpt;

pub(crate) const NODE: &str = "explore.node";
pub(crate) const EDGE: &str = "explore.edge";

/// The key of an edge's fact.
fn edge_key(from: &str, relation: loopx_proto::Relation, to: &str) -> String {
    format!("{from} {relation} {to}")
}
