//! Steps, targets and the fleet in words. Typed text is never part of them: it may turn out to be a password.

use paddock_proto::{Condition, Control, NodeStatus, Step, Target, step::Action, type_action::Content};

use crate::budget::from_proto;

pub fn target(target: &Target) -> String {
    let Target { role, name, label, text, placeholder, test_id, css, within, nth, at } = target;
    let mut words: Vec<String> = Vec::new();
    words.extend((!role.is_empty()).then(|| role.clone()));
    for (key, value) in [
        ("", name),
        ("label ", label),
        ("text ", text),
        ("placeholder ", placeholder),
        ("test id ", test_id),
        ("css ", css),
    ] {
        words.extend((!value.is_empty()).then(|| format!("{key}\"{value}\"")));
    }
    words.extend(nth.map(|nth| format!("#{nth}")));
    words.extend(within.as_deref().map(|outer| format!("within {}", self::target(outer))));
    words.extend(at.map(|at| format!("at {},{}", at.x, at.y)));
    words.join(" ")
}

pub fn condition(condition: &Condition) -> String {
    let Condition { text, absent, url, that } = condition;
    let parts = [("text", text), ("no text", absent), ("an address with", url), ("that", that)];
    let given = parts.into_iter().filter(|(_, value)| !value.is_empty());
    given.map(|(key, value)| format!("{key} \"{value}\"")).collect::<Vec<_>>().join(" and ")
}

pub fn step(step: &Step) -> String {
    let given = |given: &Option<Target>| given.as_ref().map_or_else(|| "the page".to_owned(), target);
    let action = match &step.action {
        None => String::new(),
        Some(Action::Click(on)) => format!("click {}", target(on)),
        Some(Action::DoubleClick(on)) => format!("double-click {}", target(on)),
        Some(Action::RightClick(on)) => format!("right-click {}", target(on)),
        Some(Action::Highlight(highlight)) if highlight.text.is_empty() => {
            format!("highlight {}", given(&highlight.from))
        }
        Some(Action::Highlight(highlight)) => format!("highlight \"{}\" in {}", highlight.text, given(&highlight.from)),
        Some(Action::Hover(on)) => format!("hover {}", target(on)),
        Some(Action::Type(typing)) => match &typing.content {
            Some(Content::Secret(name)) => format!("type <secret:{name}> into {}", given(&typing.into)),
            _ => format!("type into {}", given(&typing.into)),
        },
        Some(Action::Drag(drag)) => {
            let to = drag.to.as_ref().map(|to| format!(" to {}", target(to))).unwrap_or_default();
            let by = drag.by.map(|by| format!(" by {},{}", by.x, by.y)).unwrap_or_default();
            format!("drag {}{to}{by}", given(&drag.from))
        }
        Some(Action::Scroll(scroll)) if scroll.through.is_some() => {
            format!("scroll through {} to {}", given(&scroll.through), given(&scroll.to))
        }
        Some(Action::Scroll(scroll)) if scroll.across != 0 => {
            format!("scroll {} by {},{}", given(&scroll.to), scroll.across, scroll.by)
        }
        Some(Action::Scroll(scroll)) if scroll.by == 0 => format!("scroll to {}", given(&scroll.to)),
        Some(Action::Scroll(scroll)) => format!("scroll {} by {}", given(&scroll.to), scroll.by),
        Some(Action::Press(key)) => format!("press {key}"),
        Some(Action::Select(select)) => format!("select \"{}\" from {}", select.option, given(&select.from)),
        Some(Action::Goto(address)) => format!("open {address}"),
        Some(Action::Wait(time)) => format!("wait {}", humantime::format_duration(from_proto(Some(*time)))),
        Some(Action::Check(check)) => format!("check {}", condition(check)),
        Some(Action::Extract(extract)) => format!("extract {} from {}", extract.r#as, given(&extract.from)),
        Some(Action::Do(goal)) => format!("do: {goal}"),
    };
    if step.hold.is_empty() { action } else { format!("{action} holding {}", step.hold.join("+")) }
}

/// As in `member of acme (web, api)`.
pub fn grant(grant: &paddock_proto::Grant) -> String {
    let role = paddock_proto::Word::word(&grant.role());
    match (grant.organisation.as_str(), grant.projects.join(", ").as_str()) {
        ("", _) => role,
        (organisation, "") => format!("{role} of {organisation}"),
        (organisation, projects) => format!("{role} of {organisation} ({projects})"),
    }
}

/// Empty if all is left to the farm's defaults.
pub fn quota(quota: &paddock_proto::Quota) -> String {
    let parts = [
        quota.weight.map(|weight| format!("weight {weight}")),
        quota.max_running.map(|count| format!("{count} running")),
        quota.max_queued.map(|count| format!("{count} queued")),
        quota.daily_cost_usd.map(|cap| format!("{} a day", crate::budget::Money(cap.micros))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// How the subject of a control starts, unless that is the whole farm.
pub const NODE_SUBJECT: &str = "node:";
pub const ORGANISATION_SUBJECT: &str = "org:";
pub const SITE_SUBJECT: &str = "site:";

pub fn control(Control { subject, paused, max_running }: &Control) -> String {
    let pause = paused.then(|| if subject.starts_with(NODE_SUBJECT) { "cordoned" } else { "paused" }.to_owned());
    let parts = pause.into_iter().chain(max_running.map(|cap| format!("at most {cap} running")));
    parts.collect::<Vec<_>>().join(", ")
}

pub fn node_state(node: &NodeStatus) -> &'static str {
    match &node.report {
        Some(report) if report.draining => "draining",
        _ if node.cordoned => "cordoned",
        Some(report) if !report.pressure.is_empty() => "pressed",
        _ => "ready",
    }
}
