//! The Explore graph and the planner's advice.

use loopx_proto::{Attribution, Graph, Node, NodeState, Portfolio, RankedTodo, Relation};

use super::{count, lines, words};
use crate::terminal::{clipped, line};

fn source(written: &Attribution) -> String {
    let who = written.agent.as_ref().map_or_else(|| format!("the {}", written.by), ToString::to_string);
    let turn = written.turn.iter().map(|turn| format!(" in {turn}"));
    let evidence = written.evidence.iter().map(|reference| format!(", {}", clipped(reference, 60)));
    format!("by {who}{}", turn.chain(evidence).collect::<String>())
}

fn state(node: &Node) -> String {
    let because = node.because.as_ref().map(|refuted| format!(", since {} is refuted", line(refuted)));
    format!("{}, {}{}", node.kind, node.state, because.unwrap_or_default())
}

pub(crate) fn graph(graph: &Graph) -> String {
    let nodes = graph.nodes.iter().flat_map(|node| {
        let score = node.score.iter().map(|score| {
            let against = score.baseline.map(|baseline| format!(", against {baseline}")).unwrap_or_default();
            format!("  {} is {}{against} ({})", line(&score.metric), score.value, source(&node.written))
        });
        let edges = graph.edges.iter().filter(|edge| edge.from == node.key);
        let edges =
            edges.map(|edge| format!("  {} {} ({})", words(edge.relation), line(&edge.to), source(&edge.written)));
        [format!("{} ({}): {}", line(&node.key), state(node), clipped(&node.text, 300))]
            .into_iter()
            .chain(score)
            .chain(edges)
    });
    let end = match graph.cursor {
        _ if graph.nodes.is_empty() => Some("There is no such node yet.".to_owned()),
        Some(cursor) => {
            Some(format!("Of {}. The next page has the cursor {cursor}.", count(graph.total.into(), "node")))
        }
        None => graph.truncated.then(|| "More nodes are this near than the limit.".to_owned()),
    };
    lines(nodes.chain(end))
}

/// Anything that Mermaid or a browser could take for markup becomes an entity.
fn label(text: &str) -> String {
    let entity =
        |c: char| if c.is_alphanumeric() || " .,-/".contains(c) { c.to_string() } else { format!("#{};", c as u32) };
    clipped(text, 80).chars().map(entity).collect()
}

/// An edge to a node that is not on the page is left out.
pub(crate) fn mermaid(graph: &Graph) -> String {
    let nodes = graph.nodes.iter().enumerate().map(|(index, node)| {
        let class = if matches!(node.state, NodeState::Refuted | NodeState::Abandoned) { ":::dead" } else { "" };
        format!("  n{index}[\"{}, {}<br>{}\"]{class}", label(&node.key), label(&state(node)), label(&node.text))
    });
    let place = |key: &str| graph.nodes.iter().position(|node| node.key == key);
    let edges = graph.edges.iter().filter_map(|edge| {
        let arrow = if edge.relation == Relation::Refutes { "--x" } else { "-->" };
        Some(format!("  n{} {arrow}|{}| n{}", place(&edge.from)?, words(edge.relation), place(&edge.to)?))
    });
    let head = ["flowchart BT", "  classDef dead stroke-dasharray:4"].map(str::to_owned);
    lines(head.into_iter().chain(nodes).chain(edges))
}

pub(crate) fn portfolio(portfolio: &Portfolio) -> String {
    let section = |heading: &str, todos: &[RankedTodo]| {
        let todos = todos
            .iter()
            .map(|it| format!("  {} {}\n     {}", it.todo, clipped(&it.text, 100), line(&it.reasons.join("; "))));
        Vec::from_iter((todos.len() > 0).then(|| format!("{heading}:")).into_iter().chain(todos))
    };
    let head =
        format!("{} for {}.", count(portfolio.candidates.into(), "ready todo"), count(portfolio.slots.into(), "slot"));
    let sections =
        [("Picked", &portfolio.picked), ("Passed over", &portfolio.passed_over), ("Refuted", &portfolio.refuted)];
    lines([head].into_iter().chain(sections.into_iter().flat_map(|(heading, todos)| section(heading, todos))))
}
