//! Random enrolments, deletions and trainings, with a record of which were acknowledged, to hold a store to.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    time::Duration,
};

use eigenfaced::{
    client::Client,
    proto::{Matcher, Settings, settings::Strictness},
};

use super::{gallery::*, logged_errors};
use crate::support::*;

/// Enough that the gallery is never empty, and so always has a model.
const FOUNDERS: std::ops::Range<u64> = 0..3;
const CROWD: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Enrolled,
    Deleted,
    /// The call was not answered, so it may have happened, but only wholly.
    InDoubt,
}

#[derive(Default)]
pub struct Ledger {
    people: RefCell<BTreeMap<u64, Fate>>,
    /// Each training sets a false match rate of its own. The last one acknowledged, and the last one sent.
    rates: Cell<(f64, f64)>,
    /// Who was enrolled at first, and after each acknowledged change.
    pub states: RefCell<Vec<Vec<u64>>>,
    /// Enrolments, deletions and trainings.
    pub acknowledged: [Cell<usize>; 3],
}

impl Ledger {
    pub async fn found(client: &Client) -> Self {
        let ledger = Self::default();
        try_enrol(client, FOUNDERS).await.unwrap();
        ledger.people.borrow_mut().extend(FOUNDERS.map(|person| (person, Fate::Enrolled)));
        ledger.states.borrow_mut().push(FOUNDERS.collect());
        ledger.rates.set((0.01, 0.01));
        ledger
    }

    /// Writes from three callers at once, and returns at a random moment with their calls in flight.
    pub async fn write_for_a_while(&self, client: &Client) {
        let total = || self.acknowledged.iter().map(Cell::get).sum::<usize>();
        let enough = total() + fastrand::usize(1..4);
        let moment = async {
            while total() < enough {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            // Short delays land just after an answer, and long ones anywhere.
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..1 << fastrand::u8(..7)))).await;
        };
        tokio::select! {
            () = moment => {}
            () = self.change_people(client) => {}
            () = self.change_people(client) => {}
            () = self.train(client) => {}
        }
    }

    /// Never returns.
    pub async fn change_people(&self, client: &Client) {
        loop {
            let mut present = self.with_fate(Fate::Enrolled);
            present.retain(|person| !FOUNDERS.contains(person));
            let deletes = fastrand::usize(..CROWD) < present.len();
            let person =
                if deletes { fastrand::choice(present).unwrap() } else { self.people.borrow().len() as u64 };
            self.people.borrow_mut().insert(person, Fate::InDoubt);
            if deletes {
                try_delete(client, "", &drawn_name(person), fastrand::bool()).await.unwrap();
            } else {
                enrol(client, "", small_gallery(person..person + 1)).await;
            }
            self.people.borrow_mut().insert(person, if deletes { Fate::Deleted } else { Fate::Enrolled });
            self.states.borrow_mut().push(self.with_fate(Fate::Enrolled));
            self.acknowledged[usize::from(deletes)].update(|count| count + 1);
        }
    }

    /// Never returns.
    pub async fn train(&self, client: &Client) {
        loop {
            let rate = 0.01 + fastrand::f64() / 100.0;
            self.rates.update(|(acknowledged, _)| (acknowledged, rate));
            let matcher = fastrand::choice([Matcher::Robust, Matcher::Classic]).unwrap().into();
            let strictness = Some(Strictness::FalseMatchRate(rate));
            train(client, "", Settings { matcher, strictness, ..Default::default() }).await;
            self.rates.set((rate, rate));
            self.acknowledged[2].update(|count| count + 1);
        }
    }

    /// Says how the daemon's state breaks a promise, if it does. What was in doubt is then settled.
    pub async fn check(&self, daemon: &Daemon) -> Result<(), String> {
        let ensure = |holds: bool, fault: String| if holds { Ok(()) } else { Err(fault) };
        let errors = logged_errors(daemon);
        ensure(errors.is_empty(), format!("lost data was reported: {errors:?}"))?;
        let client = daemon.client().await;
        let found: BTreeMap<_, _> =
            people(&client, "").await.into_iter().map(|person| (person.name, person.faces)).collect();
        for (&person, fate) in self.people.borrow_mut().iter_mut() {
            *fate = match (*fate, found.get(&drawn_name(person))) {
                (Fate::Enrolled | Fate::InDoubt, Some(3)) => Fate::Enrolled,
                (Fate::Deleted | Fate::InDoubt, None) => Fate::Deleted,
                (fate, faces) => {
                    return Err(format!("lost a write: {person} is {fate:?}, with {faces:?} faces"));
                }
            };
        }
        let present = self.with_fate(Fate::Enrolled);
        ensure(present.len() == found.len(), format!("somebody was never enrolled: {found:?}"))?;
        for person in present {
            let shot = fastrand::u64(..3);
            let nearest = identify(&client, "", small(person, shot)).await.candidates.remove(0);
            let whole = try_chip(&client, &nearest.face).await.is_ok_and(|it| it == chip(person, shot));
            ensure(whole && nearest.person == drawn_name(person), format!("lost a face of {person}"))?;
        }
        let (acknowledged, sent) = self.rates.get();
        match current_model(&client, "").await.settings.unwrap().strictness {
            Some(Strictness::FalseMatchRate(rate))
                if [acknowledged, sent].iter().any(|it| (it - rate).abs() < 1e-12) =>
            {
                self.rates.set((rate, rate));
                Ok(())
            }
            other => Err(format!("lost a training: {other:?} in place of {acknowledged}")),
        }
    }

    fn with_fate(&self, wanted: Fate) -> Vec<u64> {
        self.people.borrow().iter().filter(|(_, fate)| **fate == wanted).map(|(&person, _)| person).collect()
    }
}
