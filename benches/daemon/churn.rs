//! Memory over an hour's worth of rounds, at one a second: enrol a person, identify, and erase them.

use crate::{
    faces::{self, Crowd, SHOTS},
    measure::*,
    support::*,
};

const ROUNDS: u64 = 3_600;
const STAYING: u64 = 6;

pub async fn report() {
    let (crowd, daemon) = (Crowd::new(), Daemon::start().await);
    let client = daemon.client().await;
    crowd.enrol(&client, STAYING).await;
    header(&["Rounds", "Memory"]);
    for round in 1..=ROUNDS {
        let person = STAYING + round;
        enrol(&client, "", crowd.gallery(person..person + 1)).await;
        for shot in SHOTS..2 * SHOTS {
            identify(&client, "", crowd.face(person, shot)).await;
        }
        try_delete(&client, "", &faces::name(person), false).await.unwrap();
        if round.is_multiple_of(ROUNDS / 6) {
            row(&[round.to_string(), memory(&daemon)]);
        }
    }
}
