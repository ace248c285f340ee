//! Finds the one element that a target means, in any frame, or says why there is not exactly one.

use std::{collections::HashSet, time::Duration};

use chromiumoxide::cdp::browser_protocol::{dom::BackendNodeId, dom_snapshot::CaptureSnapshotParams};
use paddock_proto::{Reason, Target};
use paddock_shared::{Failure, describe};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Page, World, unless_gone};

/// While one view replaces another, both may match for a moment.
const AMBIGUITY_TIME: Duration = Duration::from_millis(300);
/// Searching for closed shadow roots copies the whole document, so it is done at most this often.
const CLOSED_ROOT_PERIOD: Duration = Duration::from_secs(1);
const MAX_CLOSED_ROOT_PROBES: usize = 500;
const NEAREST_LISTED: usize = 5;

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

fn to_json(target: &Target) -> Value {
    let Target { role, name, label, text, placeholder, test_id, css, within, nth } = target;
    json!({
        "role": role.trim(), "name": name, "label": label.trim(), "text": text.trim(), "placeholder": placeholder.trim(),
        "testId": test_id, "css": css.trim(), "within": within.as_deref().map(to_json), "nth": nth,
    })
}

/// Paces the search for closed shadow roots during one wait.
#[derive(Default)]
pub struct ClosedRoots(Option<Instant>);

impl ClosedRoots {
    /// Says whether it found any, so that the page is worth another look at once.
    pub async fn search(&mut self, page: &Page) -> Result<bool, Failure> {
        if self.0.is_some_and(|last| last.elapsed() < CLOSED_ROOT_PERIOD) {
            return Ok(false);
        }
        let found = page.open_closed_roots().await;
        self.0 = Some(Instant::now());
        found
    }
}

impl Page {
    /// The best visible matches in all frames, in the frames' order, and some of them in words.
    pub async fn matches(&self, target: &Target) -> Result<(Vec<Handle>, Vec<String>), Failure> {
        self.matches_of(to_json(target)).await
    }

    /// The one element whose whole name matches, if there is one in time. A recording takes nothing less.
    pub async fn find_whole(&self, target: &Target, deadline: Instant) -> Result<Option<Handle>, Failure> {
        let (mut whole, mut closed_roots) = (to_json(target), ClosedRoots::default());
        whole["isWhole"] = true.into();
        loop {
            let looked = Instant::now();
            let handles = self.matches_of(whole.clone()).await?.0;
            let found = handles
                .get(target.nth.map_or(0, |nth| nth as usize - 1))
                .filter(|_| target.nth.is_some() || handles.len() == 1);
            if found.is_some() || !(closed_roots.search(self).await? || self.pause(looked, deadline).await) {
                return Ok(found.cloned());
            }
        }
    }

    async fn matches_of(&self, target: Value) -> Result<(Vec<Handle>, Vec<String>), Failure> {
        let mut answers = self.call_each::<Matches>("findTarget", |_| json!([target])).await?;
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
        Ok((handles, listed))
    }

    pub async fn find(&self, locator: Locator<'_>, deadline: Instant) -> Result<Handle, Failure> {
        let Locator { target, pinned } = locator;
        if let Some(handle) = pinned {
            return Ok(handle.clone());
        }
        let (mut closed_roots, mut ambiguous_until) = (ClosedRoots::default(), None);
        loop {
            let looked = Instant::now();
            let (mut handles, listed) = self.matches(target).await?;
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

    /// Hands the page's closed shadow roots to the scripts in `js/`, and says whether there are any.
    pub async fn open_closed_roots(&self) -> Result<bool, Failure> {
        let worlds = self.worlds().await?;
        let (mut sessions, mut found) = (HashSet::new(), false);
        for session in worlds.iter().map(|world| &world.session).filter(|session| sessions.insert(*session)) {
            let call = self.cdp().call_untyped::<_, Snapshot>(
                session,
                CaptureSnapshotParams::IDENTIFIER,
                &json!({"computedStyles": []}),
            );
            let patience = if *session == worlds[0].session { Duration::MAX } else { super::FRAME_TIME };
            let Ok(answer) = tokio::time::timeout(patience, call).await else { continue };
            let Some(snapshot) = unless_gone(answer)? else { continue };
            for document in &snapshot.documents {
                let Some(world) =
                    worlds.iter().find(|world| snapshot.strings.get(document.frame_id) == Some(&world.frame))
                else {
                    continue;
                };
                let probes = document
                    .nodes
                    .probes(&snapshot.strings)
                    .map(|node| self.call_on_node::<()>(world, node, "adoptClosedRoot", json!([])));
                found |= !futures::future::try_join_all(probes.collect::<Vec<_>>()).await?.is_empty();
            }
        }
        Ok(found)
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

#[derive(Deserialize)]
struct Snapshot {
    documents: Vec<Document>,
    strings: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    frame_id: usize,
    nodes: Nodes,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Nodes {
    parent_index: Vec<i64>,
    backend_node_id: Vec<i64>,
    shadow_root_type: Sparse,
}

/// For some nodes, the index of a string.
#[derive(Deserialize)]
struct Sparse {
    index: Vec<usize>,
    value: Vec<usize>,
}

impl Nodes {
    /// One child of each parent whose children are in a closed root: between them they are in every such root.
    fn probes(&self, strings: &[String]) -> impl Iterator<Item = BackendNodeId> {
        let mut parents = HashSet::new();
        let kinds = self.shadow_root_type.index.iter().zip(&self.shadow_root_type.value);
        let closed =
            kinds.filter(|(_, kind)| strings.get(**kind).is_some_and(|kind| kind == "closed")).map(|(node, _)| *node);
        let firsts = closed.filter(move |node| parents.insert(self.parent_index.get(*node)));
        firsts
            .filter_map(|node| self.backend_node_id.get(node))
            .map(|id| BackendNodeId::new(*id))
            .take(MAX_CLOSED_ROOT_PROBES)
    }
}
