//! The few fields of the browser's events that Paddock reads. All are optional, so no event is lost to a change
//! in the protocol.

use serde::Deserialize;
use serde_json::Value;

macro_rules! lenient {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $kind:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name { $(pub $field: $kind),* }
    )*};
}

lenient! {
    Attached { session_id: String, target_info: TargetInfo, waiting_for_debugger: bool }
    TargetInfo { target_id: String, r#type: String, url: String, browser_context_id: String }
    PausedRequest {
        request_id: String,
        frame_id: String,
        resource_type: String,
        request: Request,
        network_id: Option<String>,
        redirected_request_id: Option<String>,
    }
    /// A download's beginning, or its progress.
    DownloadEvent {
        guid: String,
        frame_id: String,
        url: String,
        suggested_filename: String,
        state: String,
        total_bytes: f64,
        received_bytes: f64,
    }
    Request { url: String, method: String }
    Response { status: u16 }
    /// Any event of the `Page` domain about a frame.
    FrameEvent {
        frame_id: String,
        parent_frame_id: Option<String>,
        reason: String,
        disposition: String,
        navigation_type: String,
        url: String,
        frame: Option<NavigatedFrame>,
    }
    NavigatedFrame { id: String, url: String, url_fragment: String, unreachable_url: Option<String> }
    DialogOpening { r#type: String, message: String, default_prompt: Option<String> }
    /// Any event of the `Network` domain about a request.
    RequestEvent {
        request_id: String,
        r#type: String,
        frame_id: String,
        request: Option<Request>,
        response: Option<Response>,
        initiator: Initiator,
        canceled: bool,
    }
    Initiator { stack: Stack }
    Stack { call_frames: Vec<CallFrame> }
    CallFrame { url: String, line_number: i64, column_number: i64 }
    /// Any event of the `Runtime` domain.
    RuntimeEvent {
        context: Option<Context>,
        execution_context_unique_id: String,
        r#type: String,
        args: Vec<RemoteValue>,
        exception_details: Option<Exception>,
    }
    Context { id: i64, unique_id: String, name: String, aux_data: ContextData }
    ContextData { frame_id: String, is_default: bool }
    RemoteValue { value: Value, description: Option<String>, object_id: Option<String> }
    Exception { text: String, exception: Option<RemoteValue> }
    /// The answer to a call into a page.
    Evaluated { result: RemoteValue, exception_details: Option<Exception> }
}

impl Initiator {
    /// The place in the page's code that made the request, without the frames that Paddock's timers add.
    pub fn caller(&self) -> String {
        let own = self.stack.call_frames.iter().filter(|frame| !frame.url.is_empty());
        own.map(|frame| format!("{}:{} ", frame.line_number, frame.column_number)).collect()
    }
}

impl RemoteValue {
    pub fn text(&self) -> String {
        match (&self.value, &self.description) {
            (Value::String(text), _) | (_, Some(text)) => text.clone(),
            (other, None) => other.to_string(),
        }
    }
}

impl Exception {
    pub fn text(&self) -> String {
        format!("{} {}", self.text, self.exception.as_ref().map(RemoteValue::text).unwrap_or_default())
    }
}
