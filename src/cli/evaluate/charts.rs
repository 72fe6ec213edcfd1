//! An evaluation's charts.

use crate::cli::pictures::{Axis, BLUE, Canvas, ORANGE, Plot};
use crate::matching::evaluation::{Point, Score};

const BINS: usize = 60;

/// Two histograms. The less they overlap, the better a threshold can do.
pub fn distances(score: &Score) -> Canvas {
    let ends = [score.genuine.last(), score.strangers.last(), Some(&score.at_default.threshold)];
    let farthest = f64::from(ends.into_iter().flatten().fold(1e-3, |most, &each| each.max(most)));
    let width = farthest / BINS as f64;
    let [genuine, strangers] = [&score.genuine, &score.strangers].map(|distances| {
        let mut shares = [0.0; BINS];
        for &distance in distances {
            shares[((f64::from(distance) / width) as usize).min(BINS - 1)] += 1.0 / distances.len() as f64;
        }
        shares
    });
    let highest = genuine.into_iter().chain(strangers).fold(0.0, f64::max);
    let (x, y) = (
        Axis::linear("Distance", farthest, 0.0),
        Axis::share("Share of the pictures", (1.1 * highest).min(1.0)),
    );
    let mut plot = Plot::new(&format!("Distances under the {} matcher", score.kind), x, y);
    for (shares, name, color) in
        [(strangers, "stranger to nearest person", ORANGE), (genuine, "known person to self", BLUE)]
    {
        for (bin, share) in shares.into_iter().enumerate().filter(|&(_, share)| share > 0.0) {
            plot.bar([bin as f64 * width, (bin + 1) as f64 * width], share, color);
        }
        plot.legend(name, color);
    }
    plot.rule(score.at_default.threshold.into(), "default threshold");
    plot.finish()
}

/// What each threshold gives, for each matcher.
pub fn trade_off(scores: &[Score]) -> Canvas {
    let (x, y) =
        (Axis::rare_share("Strangers matched (FPIR)"), Axis::share("Known people matched (TPIR)", 1.0));
    let mut plot = Plot::new("The trade-off between errors", x, y);
    let place = |point: &Point| [point.fpir.rate(), point.tpir.rate()];
    for (score, color) in scores.iter().zip([BLUE, ORANGE]).rev() {
        plot.curve(score.curve.iter().map(place), color);
        plot.mark(place(&score.at_default), "default threshold", color);
        plot.legend(&score.kind.to_string(), color);
    }
    plot.finish()
}
