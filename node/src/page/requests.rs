//! Tells the requests that an input caused from those that the page keeps making by itself, as plain data.

use std::{collections::HashMap, time::Duration};

use tokio::time::Instant;

use super::state::LINGER_TIME;

/// How long the body of a reply may stream before the step goes on without it.
const BODY_TIME: Duration = Duration::from_millis(250);
/// Requests that are closer together than this are one batch, and one that follows a reply so soon is its sequel.
const AT_ONCE: Duration = Duration::from_millis(30);
/// A request that has come again this often with no input between is a poll.
const POLL_REPEATS: u32 = 2;
const MAX_TRACKED: usize = 2000;

/// The history of one path, as asked for from one place in the page's code.
#[derive(Debug)]
struct Habit {
    repeats: u32,
    /// The number of the input that it last followed.
    input: u32,
    asked: Instant,
    /// When it was last answered after a long wait.
    outlasted: Option<Instant>,
}

#[derive(Debug)]
struct Request {
    habit: String,
    began: Instant,
    /// Nothing if it is not the input's.
    holds_until: Option<Instant>,
}

/// How long an input's reads may hold its step up.
#[derive(Debug, Default, Clone, Copy)]
pub struct Patience {
    /// For those to the page's own site that its handlers send.
    pub time: Duration,
    /// Also for those that follow later.
    pub covers_sequels: bool,
}

#[derive(Debug, Default)]
pub struct Requests {
    open: HashMap<String, Request>,
    habits: HashMap<String, Habit>,
    input: u32,
    is_dispatching: bool,
    patience: Patience,
    input_began: Option<Instant>,
}

impl Requests {
    /// What is under way is not the coming input's.
    pub fn begin_input(&mut self, patience: Patience, now: Instant) {
        self.open.values_mut().for_each(|request| request.holds_until = None);
        self.input += 1;
        (self.is_dispatching, self.patience, self.input_began) = (!patience.time.is_zero(), patience, Some(now));
    }

    /// The input's handlers have run.
    pub fn end_input(&mut self) {
        self.is_dispatching = false;
    }

    /// For a new document, whose requests follow no input.
    pub fn clear(&mut self) {
        *self = Self::default();
    }

    /// Says whether it holds the step up.
    pub fn begin(&mut self, id: String, habit: String, is_own_site: bool, now: Instant) -> bool {
        if self.open.len() >= MAX_TRACKED {
            self.open.retain(|_, request| request.holds_until.is_some_and(|until| until > now));
        }
        if self.habits.len() >= MAX_TRACKED {
            self.habits.retain(|_, habit| habit.repeats > 0 && now - habit.asked < LINGER_TIME);
        }
        if self.open.len().max(self.habits.len()) >= MAX_TRACKED {
            return false;
        }
        let input = self.input;
        let known =
            self.habits.entry(habit.clone()).or_insert(Habit { repeats: 0, input, asked: now, outlasted: None });
        if !self.is_dispatching {
            if known.outlasted.is_some_and(|ended| now - ended < AT_ONCE) {
                known.repeats += POLL_REPEATS;
            } else if known.input == input && now - known.asked >= AT_ONCE {
                known.repeats += 1;
            }
        } else if known.outlasted.is_none() {
            // A page that asks one address for everything, as with GraphQL, only looked as if it polled.
            known.repeats = 0;
        }
        // A long poll may come round just as an input's handlers run.
        let (is_poll, is_prompted) = (known.repeats >= POLL_REPEATS, self.is_dispatching);
        (known.input, known.asked) = (input, now);
        let is_awaited = is_own_site && (is_prompted || self.patience.covers_sequels);
        let patient_until = self.input_began.filter(|_| is_awaited).map(|began| began + self.patience.time);
        let holds_until = match is_poll {
            true => is_prompted.then_some(now + BODY_TIME),
            false => patient_until.max(Some(now + LINGER_TIME)),
        };
        self.open.insert(id, Request { habit, began: now, holds_until });
        !is_poll
    }

    pub fn answer(&mut self, id: &str, now: Instant) -> Option<()> {
        self.open.get_mut(id)?.holds_until.as_mut().map(|until| *until = now + BODY_TIME)
    }

    pub fn end(&mut self, id: &str, now: Instant) -> Option<()> {
        let request = self.open.remove(id)?;
        if now - request.began > LINGER_TIME {
            self.habits.entry(request.habit).and_modify(|habit| habit.outlasted = Some(now));
        }
        request.holds_until.map(drop)
    }

    pub fn busy_until(&self) -> Option<Instant> {
        self.open.values().filter_map(|request| request.holds_until).max()
    }

    /// However many requests the page begins, none holds the step up past this.
    pub fn patient_until(&self) -> Option<Instant> {
        self.input_began.map(|began| began + self.patience.time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENCE: Patience = Patience { time: Duration::from_secs(5), covers_sequels: false };

    fn clock() -> impl Fn(u64) -> Instant {
        let start = Instant::now();
        move |milliseconds| start + Duration::from_millis(milliseconds)
    }

    #[test]
    fn a_poll_soon_holds_nothing_up_and_a_button_always_does() {
        let (at, mut requests) = (clock(), Requests::default());
        let held = [0, 100, 200, 300].map(|time| requests.begin(time.to_string(), "poll".into(), true, at(time)));
        assert_eq!(held, [true, true, false, false]);
        for time in [400, 500, 600, 700, 800] {
            requests.begin_input(PATIENCE, at(time));
            assert_eq!(requests.busy_until(), None);
            requests.begin(time.to_string(), "next".into(), true, at(time));
            requests.end_input();
            requests.begin(format!("poll {time}"), "poll".into(), true, at(time + 50));
            assert_eq!(requests.busy_until(), Some(at(time + 5000)));
        }
    }

    #[test]
    fn an_address_that_serves_everything_is_awaited_when_an_input_asks_it() {
        let (at, mut requests) = (clock(), Requests::default());
        for time in [0, 100, 200] {
            requests.begin(time.to_string(), "graphql".into(), true, at(time));
        }
        requests.begin_input(PATIENCE, at(300));
        requests.begin("4".into(), "graphql".into(), true, at(300));
        assert_eq!(requests.busy_until(), Some(at(5300)));
    }

    #[test]
    fn a_long_poll_is_known_by_its_first_sequel() {
        let (at, mut requests) = (clock(), Requests::default());
        requests.begin("1".into(), "wait".into(), true, at(0));
        requests.begin_input(PATIENCE, at(9000));
        requests.end_input();
        requests.end("1", at(9010));
        requests.begin("2".into(), "wait".into(), true, at(9012));
        assert_eq!(requests.busy_until(), None);
    }

    #[test]
    fn a_batch_is_no_poll_and_another_site_gets_no_patience() {
        let (at, mut requests) = (clock(), Requests::default());
        assert!((0..20).all(|time| requests.begin(time.to_string(), "item".into(), true, at(time))));
        requests.begin_input(PATIENCE, at(100));
        requests.begin("a".into(), "tracker".into(), false, at(100));
        assert_eq!(requests.busy_until(), Some(at(100) + LINGER_TIME));
    }
}
