//! Errors, failed requests and mixed content. What the visit itself held back or blocked is no fault of the page's.

use paddock_proto::Severity::{Error, Warning};

use super::{Findings, Unanswered};
use crate::read::{Load, Message, Request};

pub(super) fn judge(load: &Load, unanswered: &Unanswered, findings: &mut Findings<'_>) {
    let is_withheld = |url: &str| unanswered.get(url) == Some(&None);
    for message in &load.messages {
        // The browser quotes the addresses that it complains of. One that it refuses also fails as a request.
        let is_of_request =
            message.text.contains("blocked by CORS policy") || message.text.starts_with("WebSocket connection");
        let is_of_withheld = message.source != "exception" && message.text.split('\'').any(is_withheld);
        if !is_of_request && !is_of_withheld {
            judge_message(message, !unanswered.is_empty(), findings);
        }
    }
    for request in load.requests.iter().filter(|request| !is_withheld(&request.url)) {
        judge_request(request, unanswered.get(&request.url).and_then(Option::as_deref), findings);
    }
}

fn judge_message(Message { source, text, place }: &Message, has_unanswered: bool, findings: &mut Findings<'_>) {
    let place = if place.is_empty() { "an inline script" } else { place };
    if let Some(words) = text.strip_prefix("Mixed Content:") {
        let severity = if words.contains("has been blocked") { Error } else { Warning };
        let (address, fix) = (words.split('\'').nth(3).unwrap_or(place), "Change the address to https://.");
        findings.add(severity, "mixed-content", "A secure page uses a plain http address", address, fix).evidence =
            words.rsplit("'.").next().unwrap_or(words).trim().to_owned();
        return;
    }
    let (severity, rule, message, fix) = match source.as_str() {
        "exception" if has_unanswered && text.contains("Failed to fetch") => (
            Warning,
            "unhandled-fetch",
            "A script does not handle a request that fails",
            "Catch the error. The request may be one that this check held back.",
        ),
        "exception" => (
            Error,
            "uncaught-exception",
            "A script threw an error",
            "Mend the script at this place, or catch the error.",
        ),
        "console" => (Warning, "console-error", "A script logged an error", "Mend what it reports."),
        _ => (Warning, "browser-error", "The browser refused something on the page", "Mend what it reports."),
    };
    findings.add(severity, rule, message, place, fix).evidence =
        text.split("\n    at ").next().unwrap_or(text).to_owned();
}

fn judge_request(request: &Request, cause: Option<&str>, findings: &mut Findings<'_>) {
    let evidence = match (cause, &request.error) {
        (Some(cause), _) => cause.to_owned(),
        _ if request.status >= 400 => format!("the site answered {}", request.status),
        (_, Some(error)) if error != "blocked: mixed-content" => error.clone(),
        _ => return,
    };
    let is_needed = matches!(request.kind.as_str(), "Document" | "Script" | "Stylesheet");
    let severity = if is_needed || request.status >= 500 { Error } else { Warning };
    let fix = "Make the address answer, or stop asking for it.";
    findings.add(severity, "request-failed", "A request failed", &request.url, fix).evidence =
        format!("{}: {evidence}", request.kind.to_lowercase());
}
