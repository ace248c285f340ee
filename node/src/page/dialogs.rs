//! Dialogs stop a page until they are answered, so each is answered as it opens, and noted for the step's record.

use chromiumoxide::cdp::browser_protocol::page::HandleJavaScriptDialogParams;
use paddock_proto::{Dialog, Step};

use super::{Page, Tracker, events::DialogOpening, state::note};

/// What to say to a confirm or a prompt.
#[derive(Debug, Default, Clone)]
pub struct DialogAnswer {
    accepts: bool,
    /// Absent means what the prompt offers.
    text: Option<String>,
}

impl Page {
    /// It holds until the next input.
    pub fn answer_dialogs_as(&self, step: &Step) {
        let accepts = step.dialog() == Dialog::Accept || step.answer.is_some();
        self.tracker
            .state
            .send_modify(|state| state.dialog_answer = DialogAnswer { accepts, text: step.answer.clone() });
    }
}

impl Tracker {
    pub(super) fn on_dialog(&self, session: &str, dialog: DialogOpening) -> Option<()> {
        self.update(|state| {
            let DialogAnswer { accepts, text } = state.dialog_answer.clone();
            // An alert has one answer, and a page may not hold on to a run that is leaving it.
            let accept = accepts || matches!(dialog.r#type.as_str(), "alert" | "beforeunload");
            let prompt_text = text.or(dialog.default_prompt).filter(|_| accept && dialog.r#type == "prompt");
            let outcome = match (&prompt_text, accept, dialog.r#type.as_str()) {
                (Some(text), ..) => format!("answered \"{text}\""),
                (_, true, _) => "accepted".to_owned(),
                (_, _, "prompt") => "dismissed; `answer: TEXT` would answer it".to_owned(),
                _ => "dismissed; `dialog: accept` would accept it".to_owned(),
            };
            self.cdp.post(session, HandleJavaScriptDialogParams { accept, prompt_text });
            note(&mut state.dialogs, &format!("{} \"{}\": {outcome}", dialog.r#type, dialog.message));
            Some(())
        })
    }

    /// The browser has been told to cancel these by itself.
    pub(super) fn on_file_chooser(&self) -> Option<()> {
        self.update(|state| {
            note(&mut state.dialogs, "file chooser: cancelled, since a run cannot upload files");
            Some(())
        })
    }
}
