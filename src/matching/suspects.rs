//! Finds faces that are filed under the wrong person.
//!
//! A fit draws each face towards its own person, and so hides the mistake. Here each face is instead
//! written as a weighted average of all the others, by ridge regression, which reads no names. If another
//! person's faces carry clearly more of the weight than its own person's, it is a suspect.

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

use super::MatchError;
use super::algebra::{Cholesky, gram};
use super::sample::groups;

/// As a share of the faces' total variance.
const RIDGE: f32 = 0.1;
/// By how much of the weight the other person must lead.
const LEAD: f32 = 0.25;

/// Places in the list of training chips.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suspect {
    pub chip: usize,
    /// A chip of the other person.
    pub resembles: usize,
}

/// Takes the dot products between the faces' centred features. Each person keeps at least one face.
pub(super) fn find(products: MatRef<'_, f32>, people: &[usize]) -> Result<Vec<Suspect>, MatchError> {
    let (count, groups) = (people.len(), groups(people));
    if groups.len() == 1 || groups.len() == count {
        return Ok(Vec::new());
    }
    // The added constant makes each face's weights sum to about 1.
    let variance = (products.diagonal().column_vector().sum() / count as f32).max(1e-3);
    let kernel = Mat::from_fn(count, count, |row, column| products[(row, column)] + variance);
    let inverse =
        gram(Cholesky::new(kernel, RIDGE * variance)?.forward(Mat::identity(count, count)).as_ref());

    // One inverse holds every regression that leaves one face out.
    let judge = |chip: usize| {
        let column = inverse.col_as_slice(chip);
        let weight = |other: usize| if other == chip { 0.0 } else { -column[other] / column[chip] };
        let share = |group: &[usize]| group.iter().map(|&other| weight(other)).sum::<f32>();
        let others = groups.iter().enumerate().filter(|&(person, _)| person != people[chip]);
        let (rival, most) =
            others.map(|(_, group)| (group, share(group))).max_by(|a, b| a.1.total_cmp(&b.1))?;
        let resembles = *rival.iter().max_by(|&&a, &&b| weight(a).total_cmp(&weight(b)))?;
        let lead = most - share(&groups[people[chip]]).max(0.0);
        (lead > LEAD).then_some((lead, Suspect { chip, resembles }))
    };
    let mut suspects = Vec::new();
    for group in &groups {
        let mut found: Vec<_> = group.iter().filter_map(|&chip| judge(chip)).collect();
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        suspects.extend(found.into_iter().take(group.len() - 1).map(|(_, suspect)| suspect));
    }
    suspects.sort_by_key(|suspect| suspect.chip);
    Ok(suspects)
}
