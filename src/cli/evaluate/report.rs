//! An evaluation's figures, each with the counts behind it.

use anyhow::Result;
use serde_json::{Value, json};

use crate::cli::json;
use crate::cli::output::Output;
use crate::cli::values::{count, percent, show_number};
use crate::matching::evaluation::{Confusion, Evaluation, Point, Score, Share};
use crate::vision::Layout;

const CONFUSIONS: usize = 5;
/// Fewer strangers' pictures than this cannot show a rate of 1%.
const ENOUGH_STRANGERS: usize = 100;

pub fn print(evaluation: &Evaluation, layout: Layout, names: &[&str], out: &Output) -> Result<()> {
    let Evaluation { people, pictures, known, rounds, scores } = evaluation;
    scores.iter().try_for_each(|score| out.record(|| record(evaluation, score, layout, names)))?;

    out.say(format_args!(
        "{pictures} pictures of {people} people; {} framing, {} {}.",
        layout.framing, layout.size, layout.color
    ))?;
    out.say(format_args!(
        "Summed over {}, each with up to five pictures of {} enrolled, and {} as strangers.",
        count(rounds, "round"),
        count(known, "person"),
        people - known,
    ))?;
    out.say("")?;
    let row = |name: &str, cell: &dyn Fn(&Score) -> String| {
        [name.to_owned()].into_iter().chain(scores.iter().map(cell)).collect()
    };
    let share = |share: Share| format!("{:>6}  {}/{}", percent(share.rate()), share.count, share.of);
    let mut rows: Vec<Vec<_>> = vec![
        row("", &|score| score.kind.to_string().to_uppercase()),
        row("Nearest person is right (rank-1)", &|score| share(score.rank1)),
    ];
    let at_default: fn(&Score) -> Point = |score| score.at_default;
    for (name, point) in [
        ("At the default threshold", at_default),
        ("At the threshold for 1% FPIR", |score| score.at_one_percent),
    ] {
        rows.push(row(name, &|score| format!("{:>6}", show_number(point(score).threshold))));
        rows.push(row("  known people matched (TPIR)", &|score| share(point(score).tpir)));
        rows.push(row("  strangers matched (FPIR)", &|score| share(point(score).fpir)));
    }
    out.table(&[], rows)?;

    for score in scores.iter().filter(|score| !score.confusions.is_empty()) {
        out.say("")?;
        out.say(format_args!("Most confused by {}:", score.kind))?;
        for &Confusion { person, taken_for, count: times } in score.confusions.iter().take(CONFUSIONS) {
            out.say(format_args!(
                "  {} taken for {}, {}",
                names[person],
                names[taken_for],
                count(times, "time")
            ))?;
        }
    }
    if scores.iter().any(|score| score.strangers.len() / rounds < ENOUGH_STRANGERS) {
        out.notes([format!(
            "a round has fewer than {ENOUGH_STRANGERS} pictures of strangers, so the FPIR figures are rough"
        )]);
    }
    Ok(())
}

fn record(evaluation: &Evaluation, score: &Score, layout: Layout, names: &[&str]) -> Value {
    let share = |share: Share| json!({ "rate": share.rate(), "count": share.count, "of": share.of });
    let point = |point: Point| json!({ "threshold": json::number(point.threshold), "tpir": share(point.tpir), "fpir": share(point.fpir) });
    let confusion = |&Confusion { person, taken_for, count }: &Confusion| json!({ "person": names[person], "taken_for": names[taken_for], "count": count });
    json!({
        "matcher": score.kind.to_string(),
        "framing": layout.framing.to_string(),
        "people": evaluation.people,
        "pictures": evaluation.pictures,
        "known": evaluation.known,
        "rounds": evaluation.rounds,
        "rank1": share(score.rank1),
        "at_default": point(score.at_default),
        "at_one_percent": point(score.at_one_percent),
        "confusions": score.confusions.iter().map(confusion).collect::<Value>(),
    })
}
