//! The scripts that every document of a context gets, in a world of Paddock's own. Each costs time in each document,
//! so a visit asks for only the few that it needs.

use chromiumoxide::cdp::browser_protocol::page::AddScriptToEvaluateOnNewDocumentParams;
use paddock_shared::Failure;

use super::{Page, Tracker};

pub const WORLD_NAME: &str = "paddock";

macro_rules! scripts {
    ($($name:literal),*) => {
        concat!(include_str!("js/dom.js"), include_str!("js/tree.js"), $(include_str!(concat!("js/", $name, ".js"))),*)
    };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kit {
    Visit,
    /// Has all that a visit needs too.
    Run,
}

impl Tracker {
    pub(super) fn add_scripts(&self, session: &str, kit: Kit, to_current_document: bool) {
        let source = match kit {
            Kit::Visit => scripts!(),
            Kit::Run => scripts!(
                "names",
                "find",
                "ready",
                "secret",
                "mask",
                "picture",
                "controls",
                "options",
                "clipboard",
                "pointer",
                "words",
                "view",
                "written"
            ),
        };
        let scripts = AddScriptToEvaluateOnNewDocumentParams {
            world_name: Some(WORLD_NAME.to_owned()),
            run_immediately: Some(to_current_document),
            ..AddScriptToEvaluateOnNewDocumentParams::new(source)
        };
        self.cdp.post(session, scripts);
    }
}

impl Page {
    /// Before the first page opens. The first kit stays. A visit never looks at the blank tab, and comes to the front
    /// when it chooses.
    pub fn equip(&self, kit: Kit) -> Result<(), Failure> {
        if self.tracker.kit.set(kit).is_ok() {
            self.tracker.add_scripts(&self.tab()?.session, kit, kit == Kit::Run);
        }
        self.put_in_front(kit == Kit::Run)
    }
}
