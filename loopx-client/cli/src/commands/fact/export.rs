//! `loopx fact export`: every record that stands, as Markdown, a page at a time.

use loopx_proto::{Fact, FactField, ListFactTypes, SearchFacts};
use serde_json::Value;

use crate::{
    context::{Context, Exit},
    render::{self, markdown::text},
    terminal,
};

const WHOLE: usize = usize::MAX;

pub(super) async fn run(cx: &Context, project: String) -> anyhow::Result<Exit> {
    let types = cx.client.call(&ListFactTypes { project: project.clone() }).await?;
    cx.say(&format!(
        "# Facts of {}\n\nAt revision {}. Of each type, the newest first.",
        text(&types.project, WHOLE),
        types.revision
    ));
    for kind in types.types.into_keys() {
        let mut heading = format!("\n## {}\n", text(&kind, WHOLE));
        let mut search = SearchFacts {
            project: project.clone(),
            kind: Some(kind),
            limit: Some(1_000),
            max_bytes: Some(1 << 20),
            ..SearchFacts::default()
        };
        loop {
            let page = cx.client.call(&search).await?;
            let records = page.items.iter().map(|fact| match cx.is_json() {
                true => serde_json::to_string(fact),
                false => Ok(std::mem::take(&mut heading) + &record(fact)),
            });
            terminal::print(&render::lines(records.collect::<Result<Vec<_>, _>>()?));
            search.cursor = page.cursor;
            if search.cursor.is_none() {
                break;
            }
        }
    }
    Ok(Exit::Ok)
}

fn record(fact: &Fact) -> String {
    let aliases =
        (!fact.aliases.is_empty()).then(|| format!("\n- Also known as {}", text(render::joined(&fact.aliases), WHOLE)));
    let fields: String = fact.fields.iter().chain(&fact.retracted).map(|(name, it)| field(name, it)).collect();
    format!("\n### {} ({})\n{}{fields}", text(&fact.key, WHOLE), fact.footing, aliases.unwrap_or_default())
}

fn field(name: &str, field: &FactField) -> String {
    let shown = |value: &Value| text(render::fact_value(value), WHOLE);
    let value = match &field.value {
        // Each line of a code block is indented, so none can end it.
        Value::String(lines) if lines.trim().contains('\n') => format!("\n\n      {}\n", terminal::indented(lines, 6)),
        value => format!(" {}", shown(value)),
    };
    let conflicts = field.conflicts.iter().map(|conflict| {
        format!(
            "\n  - **Conflict:** {} ({})",
            shown(&conflict.value),
            text(render::provenance(&conflict.provenance), WHOLE)
        )
    });
    let provenance = text(render::provenance(&field.provenance), WHOLE);
    format!("\n- **{}:**{value}\n  - {provenance}{}", text(name, WHOLE), conflicts.collect::<String>())
}
