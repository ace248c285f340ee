//! What a round will do. It follows from the seed and the round's number alone.

use std::{fmt, time::Duration};

use rand::{
    RngExt, SeedableRng,
    rngs::StdRng,
    seq::{IndexedRandom, SliceRandom},
};

use crate::{
    faults::Fault,
    shop::{ADD, PAY, SIGN_IN},
};

/// Nodes report these by name, but for `after-request`, which the shop sees.
pub const BOUNDARIES: [&str; 7] =
    [BEFORE_CLAIM, AFTER_CLAIM, "after-input", AFTER_REQUEST, "after-reply", "before-settle", BEFORE_RECORD];
pub const BEFORE_CLAIM: &str = "before-claim";
pub const AFTER_CLAIM: &str = "after-claim";
pub const AFTER_REQUEST: &str = "after-request";
pub const BEFORE_RECORD: &str = "before-record";

/// One round in this many strikes at a random moment.
const RANDOM_EVERY: usize = 4;
/// The boundaries that an undisturbed run passes.
const BOUNDARIES_IN_A_RUN: usize = 3 * BOUNDARIES.len() + 1;
/// About the longest that a run takes from one boundary to the next.
const MAX_DELAY_MS: u64 = 60;
const SHARE_WITH_VERIFY: f64 = 0.8;

#[derive(Clone, Copy, PartialEq)]
pub struct Point {
    pub boundary: &'static str,
    pub step: u32,
}

impl fmt::Display for Point {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} of step {}", self.boundary, self.step)
    }
}

#[derive(Clone, Copy)]
pub struct RunPlan {
    pub has_verify: bool,
    /// Where it waits for the fault.
    pub hold: Option<Point>,
}

pub enum Moment {
    /// Once every run waits at its own boundary.
    AllHeld,
    /// No run waits. It comes `delay` after the runs have passed this many boundaries between them.
    Random { boundaries: usize, delay: Duration },
}

pub struct Plan {
    pub number: usize,
    pub fault: Fault,
    pub moment: Moment,
    pub runs: Vec<RunPlan>,
}

fn generator(seed: u64, purpose: u64, number: usize) -> StdRng {
    StdRng::from_seed([seed, purpose, number as u64, 0].map(u64::to_le_bytes).concat().try_into().unwrap())
}

/// Card `number` of a deck that is shuffled whenever it runs out, so that no card is long in coming.
fn deal<T: Copy>(seed: u64, purpose: u64, cards: &[T], number: usize) -> T {
    let mut deck = cards.to_vec();
    deck.shuffle(&mut generator(seed, purpose, number / cards.len()));
    deck[number % cards.len()]
}

impl Plan {
    pub fn draw(seed: u64, number: usize, faults: &[Fault], batch: usize) -> Self {
        let mut random = generator(seed, 0, number);
        let is_random = number % RANDOM_EVERY == RANDOM_EVERY - 1;
        let held_before = (number - number / RANDOM_EVERY) * batch;
        let runs = (0..batch).map(|index| RunPlan {
            has_verify: random.random_bool(SHARE_WITH_VERIFY),
            hold: (!is_random).then(|| Point {
                boundary: deal(seed, 1, &BOUNDARIES, held_before + index),
                step: *[SIGN_IN, ADD, ADD, PAY, PAY, PAY].choose(&mut random).unwrap(),
            }),
        });
        let runs = runs.collect();
        let moment = match is_random {
            true => Moment::Random {
                boundaries: random.random_range(1..batch * BOUNDARIES_IN_A_RUN),
                delay: Duration::from_millis(random.random_range(0..MAX_DELAY_MS)),
            },
            false => Moment::AllHeld,
        };
        Self { number, fault: deal(seed, 2, faults, number), moment, runs }
    }
}
