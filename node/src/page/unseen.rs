//! What no script in a page can find out: its closed shadow roots, and which elements listen for the mouse. The
//! browser is asked, and its answer is handed to the scripts in `js/`.

use std::{collections::HashSet, time::Duration};

use chromiumoxide::cdp::{
    browser_protocol::{
        dom::{BackendNodeId, GetOuterHtmlParams, ResolveNodeParams},
        dom_debugger::GetEventListenersParams,
        dom_snapshot::CaptureSnapshotParams,
    },
    js_protocol::runtime::{CallFunctionOnParams, ReleaseObjectGroupParams, ReleaseObjectParams},
};
use futures::future::{join_all, try_join_all};
use paddock_shared::Failure;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Page, Receiver, World, events::RemoteValue, unless_gone, unless_hung};

/// Searching for closed shadow roots copies the whole document, so it is done at most this often.
const CLOSED_ROOT_PERIOD: Duration = Duration::from_secs(1);
const MAX_CLOSED_ROOT_PROBES: usize = 500;
/// A larger document is not copied. A character can take six bytes, and an answer of 256 MiB is dropped.
const MAX_COPIED_CHARS: u64 = 32 << 20;
/// In one document, from its top. Each costs a call to the browser, once.
const MAX_LISTENING_ELEMENTS: usize = 2000;
const MOUSE_EVENTS: [&str; 7] =
    ["click", "dblclick", "contextmenu", "mousedown", "mouseup", "pointerdown", "pointerup"];

/// How a search for closed shadow roots ended.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Search {
    #[default]
    Nothing,
    Found,
    /// Some frame was not searched.
    TooLarge,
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
        Ok(found? == Search::Found)
    }
}

impl Page {
    /// Calls a method of the protocol on the frame's document, as the page's own world has it. Asked from any other,
    /// Chromium files the page's objects for listening elements under that world, and the renderer soon crashes.
    async fn ask_of_document<T: DeserializeOwned>(
        &self,
        world: &World,
        method: &str,
        mut params: Value,
    ) -> Result<Option<T>, Failure> {
        let Some(main) = self.main_world(world) else { return Ok(None) };
        let found = self.evaluate(&world.session, Receiver::World(&main), "() => document", json!([]), false).await?;
        let Some(document) = found.and_then(|found| found.result.object_id) else { return Ok(None) };
        params["objectId"] = document.as_str().into();
        let answer = self.cdp().call_untyped(&world.session, method, &params);
        self.cdp().post(&world.session, ReleaseObjectParams::new(document));
        unless_gone(answer.await)
    }

    /// As [`Page::open_closed_roots`], but only if the markup shows one that is not known yet, which takes a
    /// twentieth of the time to find out.
    pub async fn open_new_closed_roots(&self) -> Result<Search, Failure> {
        #[derive(Deserialize)]
        struct Markup {
            #[serde(rename = "outerHTML")]
            html: String,
        }
        let search = async |world: &World| {
            let (receiver, most) = (Receiver::World(&world.unique_id), json!([MAX_COPIED_CHARS]));
            let found = self.evaluate(&world.session, receiver, "documentWithin", most, false).await?;
            let Some(found) = found else { return Ok(Search::Nothing) };
            let Some(document) = found.result.object_id else { return Ok(Search::TooLarge) };
            let params = json!({"objectId": document, "includeShadowDOM": true});
            let markup = self.cdp().call_untyped(&world.session, GetOuterHtmlParams::IDENTIFIER, &params).await;
            let count =
                unless_gone(markup)?.map_or(0, |Markup { html }| html.matches("shadowrootmode=\"closed\"").count());
            let has_new = count > 0
                && self.call(world, "countClosedRoots", json!([])).await?.is_some_and(|known: usize| known < count);
            Ok(if has_new { Search::Found } else { Search::Nothing })
        };
        let worlds = self.worlds().await?;
        let asked = worlds.iter().map(|world| unless_hung(world == &worlds[0], search(world)));
        let searches = try_join_all(asked).await?;
        let opened = if searches.contains(&Search::Found) { self.open_closed_roots().await? } else { Search::Nothing };
        Ok(if searches.contains(&Search::TooLarge) { Search::TooLarge } else { opened })
    }

    async fn is_too_large(&self, worlds: &[World]) -> Result<bool, Failure> {
        let sizes = try_join_all(worlds.iter().map(|world| self.call::<u64>(world, "documentSize", json!([])))).await?;
        Ok(sizes.into_iter().flatten().sum::<u64>() > MAX_COPIED_CHARS)
    }

    /// Hands over the frame's listening elements that are not among the `known`, and returns those.
    pub async fn find_listeners(&self, world: &World, known: &HashSet<i64>) -> Result<Vec<i64>, Failure> {
        let is_top = self.top_world().await? == *world;
        unless_hung(is_top, async {
            // The answer takes in the frames of the same process. A node of theirs must not be resolved in this
            // world, or it would get this document's prototypes.
            let inner: Vec<World> = {
                let state = self.tracker.state.borrow();
                let frames = state.frames.iter().filter(|frame| frame.parent.as_ref() == Some(&world.frame));
                frames.filter_map(|frame| frame.world.clone()).filter(|inner| inner.session == world.session).collect()
            };
            let mut nodes = self.listening_nodes(world).await?;
            let theirs = try_join_all(inner.iter().map(|inner| self.listening_nodes(inner))).await?;
            let theirs: HashSet<i64> = theirs.into_iter().flatten().collect();
            nodes.retain(|node| !theirs.contains(node));
            nodes.truncate(MAX_LISTENING_ELEMENTS);
            nodes.retain(|node| !known.contains(node));
            if !nodes.is_empty() {
                self.hand_over_listeners(world, &nodes).await?;
            }
            Ok(nodes)
        })
        .await
    }

    async fn listening_nodes(&self, world: &World) -> Result<Vec<i64>, Failure> {
        let everywhere = json!({"depth": -1, "pierce": true});
        let found: Option<Listeners> =
            self.ask_of_document(world, GetEventListenersParams::IDENTIFIER, everywhere).await?;
        let all = found.into_iter().flat_map(|found| found.listeners);
        let for_mouse = all.filter(|listener| MOUSE_EVENTS.contains(&listener.r#type.as_str()));
        let mut nodes: Vec<i64> = for_mouse.filter_map(|listener| listener.backend_node_id).collect();
        nodes.dedup();
        Ok(nodes)
    }

    async fn hand_over_listeners(&self, world: &World, nodes: &[i64]) -> Result<(), Failure> {
        #[derive(Deserialize)]
        struct Resolved {
            object: RemoteValue,
        }
        let resolve = |node| {
            let params = json!({"backendNodeId": node, "executionContextId": world.id, "objectGroup": world.unique_id});
            self.cdp().call_untyped::<_, Resolved>(&world.session, ResolveNodeParams::IDENTIFIER, &params)
        };
        let objects = join_all(nodes.iter().map(resolve)).await.into_iter().flatten();
        let arguments: Vec<Value> =
            objects.filter_map(|resolved| resolved.object.object_id).map(|id| json!({"objectId": id})).collect();
        let params = json!({"functionDeclaration": "adoptListeners", "arguments": arguments, "uniqueContextId": world.unique_id});
        let adopted = self.cdp().call_untyped::<_, Value>(&world.session, CallFunctionOnParams::IDENTIFIER, &params);
        self.cdp().post(&world.session, ReleaseObjectGroupParams::new(world.unique_id.clone()));
        unless_gone(adopted.await).map(drop)
    }

    /// Hands the page's closed shadow roots to the scripts in `js/`.
    pub async fn open_closed_roots(&self) -> Result<Search, Failure> {
        let worlds = self.worlds().await?;
        let (mut sessions, mut found) = (HashSet::new(), Search::Nothing);
        for session in worlds.iter().map(|world| &world.session).filter(|session| sessions.insert(*session)) {
            let together: Vec<World> = worlds.iter().filter(|world| world.session == *session).cloned().collect();
            let is_too_large = async { self.is_too_large(&together).await.map(Some) };
            match unless_hung(*session == worlds[0].session, is_too_large).await? {
                Some(false) => {}
                Some(true) => {
                    found = Search::TooLarge;
                    continue;
                }
                None => continue,
            }
            let call = self.cdp().call_untyped::<_, Snapshot>(
                session,
                CaptureSnapshotParams::IDENTIFIER,
                &json!({"computedStyles": []}),
            );
            let answer = unless_hung(*session == worlds[0].session, async { unless_gone(call.await) }).await?;
            let Some(snapshot) = answer else { continue };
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
                if !try_join_all(probes.collect::<Vec<_>>()).await?.is_empty() {
                    found = found.max(Search::Found);
                }
            }
        }
        Ok(found)
    }
}

#[derive(Deserialize)]
struct Listeners {
    listeners: Vec<Listener>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listener {
    r#type: String,
    backend_node_id: Option<i64>,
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
