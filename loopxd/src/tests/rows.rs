//! Each row of the decision table alone, throttled, and against each row below it, from the parts in `rows.txt`.

use super::transcript::{Script, cases};

const GOAL: &str = r#"goal agents=["a1","a2"] pools={"none":0} policy.backoff=0s policy.review_every=0"#;
/// The transcripts start at midnight.
const THROTTLE: &str = r#"owner updateGoal policy.working_hours={"zone":"UTC","start":"09:00","end":"17:00"}"#;

struct Row<'a> {
    number: u8,
    title: &'a str,
    set: Vec<&'a str>,
    holds: &'a str,
    lift: Vec<&'a str>,
}

fn rows() -> Vec<Row<'static>> {
    let row = |(title, lines): (&'static str, Vec<&'static str>)| {
        let at = lines.iter().position(|line| line.starts_with("a1 is ")).unwrap();
        let number = title.split_once(':').unwrap().0.parse().unwrap();
        Row { number, title, set: lines[..at].to_vec(), holds: lines[at], lift: lines[at + 1..].to_vec() }
    };
    cases(include_str!("../../tests/transcripts/rows.txt")).into_iter().map(row).collect()
}

async fn set_up(title: String, row: &Row<'_>) -> Script {
    let mut script = Script::new(title).await;
    script.run(&[&[GOAL], &row.set[..], &[row.holds]].concat()).await;
    script
}

#[tokio::test]
async fn each_row_matches_alone_and_only_eligible_ones_are_throttled() {
    for row in rows() {
        let mut script = set_up(row.title.to_owned(), &row).await;
        let explained = format!("a1 explain agent=a1 => items.0.row={}", row.number);
        let throttled = if row.holds.contains("eligible/") {
            "a1 is throttled/wait/outside_hours => resume.at=@9h"
        } else {
            row.holds
        };
        script.run(&[&explained, THROTTLE, throttled]).await;
        script.finish().await;
    }
}

/// The lower row comes back when the higher one is lifted, which shows that both matched.
#[tokio::test]
async fn of_two_rows_that_match_the_first_wins() {
    let rows = rows();
    for (higher, lower) in rows.iter().flat_map(|higher| rows.iter().map(move |lower| (higher, lower))) {
        if higher.number < lower.number {
            let mut script = set_up(format!("{} over {}", higher.title, lower.title), lower).await;
            script.run(&[&higher.set[..], &[higher.holds]].concat()).await;
            if !higher.lift.is_empty() {
                script.run(&[&higher.lift[..], &[lower.holds]].concat()).await;
            }
        }
    }
}
