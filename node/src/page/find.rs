//! Finds the one element that a target means, in any frame, or says why there is not exactly one.

use std::time::Duration;

use paddock_proto::{Reason, Target};
use paddock_shared::{Failure, describe};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{ClosedRoots, Page, World, unless_hung, unseen::Search};

/// While one view replaces another, both may match for a moment.
const AMBIGUITY_TIME: Duration = Duration::from_millis(300);
const NEAREST_LISTED: usize = 5;
/// The rank that `js/find.js` gives to a name that matches only in part.
const PARTIAL_RANK: u8 = 1;

/// An element of one document.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Handle {
    pub world: World,
    pub reference: u32,
}

/// A target, and the very element if it is already known.
#[derive(Clone, Copy)]
pub struct Locator<'a> {
    pub target: &'a Target,
    pub pinned: Option<&'a Handle>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Matches {
    rank: u8,
    refs: Vec<u32>,
    listed: Vec<String>,
    invalid: Option<String>,
}

/// The best visible matches in all frames, in the frames' order, and some of them in words.
struct Found {
    handles: Vec<Handle>,
    listed: Vec<String>,
    is_partial: bool,
}

fn to_whole_json(target: &Target) -> Value {
    let mut whole = to_json(target);
    whole["isWhole"] = true.into();
    whole
}

fn to_json(target: &Target) -> Value {
    let Target { role, name, label, text, placeholder, test_id, css, within, nth, at: _ } = target;
    json!({
        "role": role.trim(), "name": name, "label": label.trim(), "text": text.trim(), "placeholder": placeholder.trim(),
        "testId": test_id, "css": css.trim(), "within": within.as_deref().map(to_json), "nth": nth,
    })
}

impl Page {
    /// After one look, with no wait: the target's match, if it has just one and that is whole.
    pub(super) async fn only_match(&self, target: &Target) -> Result<Option<Handle>, Failure> {
        let Found { mut handles, is_partial, .. } = self.matches_of(to_json(target)).await?;
        Ok(handles.pop().filter(|_| handles.is_empty() && !is_partial && target.nth.is_none()))
    }

    pub async fn has_whole_match(&self, target: &Target) -> Result<bool, Failure> {
        Ok(!self.matches_of(to_whole_json(target)).await?.handles.is_empty())
    }

    /// The one element whose whole name matches, if there is one in time. A recording takes nothing less.
    pub async fn find_whole(&self, target: &Target, deadline: Instant) -> Result<Option<Handle>, Failure> {
        let mut closed_roots = ClosedRoots::default();
        loop {
            let looked = Instant::now();
            let handles = self.matches_of(to_whole_json(target)).await?.handles;
            let found = handles
                .get(target.nth.map_or(0, |nth| nth as usize - 1))
                .filter(|_| target.nth.is_some() || handles.len() == 1);
            if found.is_some() || !(closed_roots.search(self).await? || self.pause(looked, deadline).await) {
                return Ok(found.cloned());
            }
        }
    }

    async fn matches_of(&self, target: Value) -> Result<Found, Failure> {
        let mut answers = if target["within"].is_null() || self.worlds().await?.len() == 1 {
            self.call_each::<Matches>("findTarget", |_| json!([target])).await?
        } else {
            self.search_within(target).await?
        };
        if let Some(error) = answers.iter().find_map(|(_, matches)| matches.invalid.as_ref()) {
            let cause = error.rsplit("Element': ").next().unwrap_or(error);
            return Err(Failure::new(Reason::ActionInvalid, format!("`css` must be plain CSS: {cause}")));
        }
        answers.retain(|(_, matches)| !matches.refs.is_empty());
        let best = answers.iter().map(|(_, matches)| matches.rank).max();
        let (mut handles, mut listed) = (Vec::new(), Vec::new());
        for (world, matches) in answers.into_iter().filter(|(_, matches)| Some(matches.rank) == best) {
            handles.extend(matches.refs.into_iter().map(|reference| Handle { world: world.clone(), reference }));
            listed.extend(matches.listed);
        }
        Ok(Found { handles, listed, is_partial: best == Some(PARTIAL_RANK) })
    }

    pub async fn find(&self, locator: Locator<'_>, deadline: Instant) -> Result<Handle, Failure> {
        let Locator { target, pinned } = locator;
        if let Some(handle) = pinned {
            return Ok(handle.clone());
        }
        let (mut closed_roots, mut ambiguous_until) = (ClosedRoots::default(), None);
        loop {
            let looked = Instant::now();
            let mut found = self.matches_of(to_json(target)).await?;
            // A whole match may be in a closed root. A step whose target matches whole pays nothing for this.
            if found.is_partial && self.open_new_closed_roots().await? == Search::Found {
                found = self.matches_of(to_json(target)).await?;
            }
            let Found { mut handles, listed, .. } = found;
            let count = handles.len();
            match target.nth {
                Some(nth) if count >= nth as usize => return Ok(handles.swap_remove(nth as usize - 1)),
                None if count == 1 => return Ok(handles.swap_remove(0)),
                None if count > 1 => {
                    if !self.pause(looked, *ambiguous_until.get_or_insert(deadline.min(looked + AMBIGUITY_TIME))).await
                    {
                        return Err(ambiguous(target, count, &listed));
                    }
                }
                _ if closed_roots.search(self).await? || self.pause(looked, deadline).await => ambiguous_until = None,
                _ => return Err(self.not_found(target, count).await?),
            }
        }
    }

    async fn not_found(&self, target: &Target, count: usize) -> Result<Failure, Failure> {
        let wanted = describe::target(target);
        if count > 0 {
            return Ok(Failure::new(Reason::TargetNotFound, format!("{wanted} was not found: there are only {count}")));
        }
        let answers = self.call_each::<Vec<(f64, String)>>("nearestTo", |_| json!([to_json(target)])).await?;
        let mut nearest: Vec<(f64, String)> = answers.into_iter().flat_map(|(_, nearest)| nearest).collect();
        nearest.sort_by(|a, b| b.0.total_cmp(&a.0));
        let nearest: Vec<String> = nearest.into_iter().take(NEAREST_LISTED).map(|(_, words)| words).collect();
        let hint = if nearest.is_empty() {
            "the page has no controls".to_owned()
        } else {
            format!("nearest on the page: {}", nearest.join(", "))
        };
        Ok(Failure::new(Reason::TargetNotFound, format!("nothing visible matched {wanted} in the step's time; {hint}")))
    }

    /// Looks inside what the target's `within` matches, and in the frames that those are or hold.
    async fn search_within(&self, mut target: Value) -> Result<Vec<(World, Matches)>, Failure> {
        let mut outer = target["within"].take();
        outer["isWhole"] = target["isWhole"].clone();
        let nth = outer["nth"].as_u64();
        let mut scopes = Box::pin(self.matches_of(outer)).await?.handles;
        if let Some(nth) = nth {
            scopes = scopes.into_iter().skip(nth as usize - 1).take(1).collect();
        }
        let refs_in = |world: &World| -> Vec<u32> {
            scopes.iter().filter(|scope| scope.world == *world).map(|scope| scope.reference).collect()
        };
        // Parents come before their children.
        let (worlds, mut inside) = (self.worlds().await?, Vec::new());
        for world in &worlds {
            let parent = self.tracker.state.borrow().frame(&world.frame).and_then(|frame| frame.parent.clone());
            let Some(parent) = worlds.iter().find(|outer| Some(&outer.frame) == parent.as_ref()) else { continue };
            if inside.contains(&parent)
                || unless_hung(parent == &worlds[0], self.holds(parent, refs_in(parent), world)).await?
            {
                inside.push(world);
            }
        }
        self.call_each("findTarget", |world| {
            let mut target = target.clone();
            if !inside.contains(&world) {
                target["scopes"] = refs_in(world).into();
            }
            json!([target])
        })
        .await
    }

    /// Whether one of these elements of `outer` is, or holds, the element of the frame `inner`.
    async fn holds(&self, outer: &World, refs: Vec<u32>, inner: &World) -> Result<bool, Failure> {
        if refs.is_empty() {
            return Ok(false);
        }
        Ok(self.call_on_owner(outer, &inner.frame, "isInsideAny", json!([refs])).await? == Some(true))
    }
}

fn ambiguous(target: &Target, count: usize, listed: &[String]) -> Failure {
    let listed: Vec<String> = listed.iter().zip(1..).map(|(words, nth)| format!("{nth}: {words}")).collect();
    let message = format!(
        "{count} things match {} equally well ({}); narrow it with `within` or `nth`",
        describe::target(target),
        listed.join("; ")
    );
    Failure::new(Reason::TargetAmbiguous, message)
}
