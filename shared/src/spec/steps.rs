//! The rules for one step, whether a caller wrote it or the agent chose it.

use std::collections::BTreeMap;

use paddock_proto::{Condition, Dialog, EffectKind, Step, Target, step::Action, type_action::Content};
use regex::{Regex, RegexBuilder};

use super::RunSecret;
use crate::{
    Failure,
    budget::{Limits, from_proto},
    keys::{Chord, held_bits},
};

const MAX_TARGET_DEPTH: usize = 8;
const MAX_COMPILED_PATTERN_BYTES: usize = 4 << 20;
/// The roles that a target may name.
const ROLES: &str = "alert alertdialog application article banner blockquote button caption cell checkbox code \
    columnheader combobox complementary contentinfo definition dialog document feed figure form grid gridcell group \
    heading iframe image img link list listbox listitem log main marquee math menu menubar menuitem menuitemcheckbox \
    menuitemradio meter navigation note option paragraph progressbar radio radiogroup region row rowgroup rowheader \
    scrollbar search searchbox separator slider spinbutton status switch tab table tablist tabpanel term textbox timer \
    toolbar tooltip tree treegrid treeitem";

fn require(holds: bool, message: &str) -> Result<(), Failure> {
    if holds { Ok(()) } else { Err(Failure::invalid(message)) }
}

fn given(text: &str) -> bool {
    !text.trim().is_empty()
}

pub fn compile_pattern(pattern: &str) -> Result<Regex, Failure> {
    RegexBuilder::new(pattern).size_limit(MAX_COMPILED_PATTERN_BYTES).build().map_err(|error| {
        let text = error.to_string();
        Failure::invalid(format!(
            "this is not a regular expression: {}",
            text.rsplit("error: ").next().unwrap_or(&text)
        ))
    })
}

pub fn asks_model(step: &Step) -> bool {
    matches!(&step.action, Some(Action::Do(_)))
        || matches!(&step.action, Some(Action::Check(check)) if given(&check.that))
        || step.expect.as_ref().is_some_and(|expect| given(&expect.that))
}

pub fn validate_step(step: &Step, secrets: &BTreeMap<String, RunSecret>, limits: &Limits) -> Result<(), Failure> {
    let Some(action) = &step.action else {
        return Err(Failure::invalid(
            "the step has no action; give one of click, type, hover, drag, scroll, press, select, goto, wait, check, extract, \
             double_click, right_click, highlight or do",
        ));
    };
    validate_action(action, secrets, limits)?;
    let presses = matches!(action, Action::Click(_) | Action::DoubleClick(_) | Action::RightClick(_) | Action::Drag(_));
    require(
        presses || step.hold.is_empty(),
        "`hold` goes with a click or a drag; for keys, write a chord such as `press: Shift+Tab`",
    )
    .and(held_bits(&step.hold))
    .map_err(|f| f.at("hold"))?;
    require(EffectKind::try_from(step.effect).is_ok(), "this is no kind of effect").map_err(|f| f.at("effect"))?;
    require(Dialog::try_from(step.dialog).is_ok(), "`dialog` is accept or dismiss").map_err(|f| f.at("dialog"))?;
    require(
        step.answer.is_none() || step.dialog() != Dialog::Dismiss,
        "`answer` accepts a prompt, and `dialog` dismisses it; keep one",
    )
    .map_err(|f| f.at("answer"))?;
    if let Some(expect) = &step.expect {
        validate_condition(expect).map_err(|f| f.at("expect"))?;
    }
    require(asks_model(step) || !step.vision, "`vision` goes with `do` or `that`; remove it")
        .map_err(|f| f.at("vision"))?;
    let sends_input = !matches!(action, Action::Wait(_) | Action::Check(_) | Action::Extract(_));
    let may_wait_for_a_commit = sends_input || step.effect() == EffectKind::Continue;
    require(
        may_wait_for_a_commit || step.effect() == EffectKind::Unspecified,
        "this step sends no input, so it has no `effect`; remove it",
    )
    .map_err(|f| f.at("effect"))?;
    if let Some(verify) = &step.verify {
        require(
            may_wait_for_a_commit,
            "this step sends no input, so there is nothing to verify; put `verify` on the step that does",
        )
        .and(require(given(&verify.goto), "`verify` needs `goto`, the page to look at"))
        .and(require(
            given(&verify.text) || given(&verify.absent),
            "`verify` needs `text` or `absent`, what to look for",
        ))
        .map_err(|f| f.at("verify"))?;
    }
    require(
        !matches!(action, Action::Do(_)) || step.effect() == EffectKind::Unspecified,
        "a `do` step is many actions, each with an effect of its own; remove `effect`, or write the action out",
    )
    .map_err(|f| f.at("effect"))
}

fn validate_action(action: &Action, secrets: &BTreeMap<String, RunSecret>, limits: &Limits) -> Result<(), Failure> {
    let needed = |key: &str, target: &Option<Target>| match target {
        Some(target) => validate_target(target, 1).map_err(|failure| failure.at(key)),
        None => Err(Failure::invalid(format!("`{key}` is missing; add a target, as in `{key}: {{label: Email}}`"))),
    };
    let optional = |key, target: &Option<Target>| if target.is_some() { needed(key, target) } else { Ok(()) };
    // Only where the pointer goes can a target have `at`.
    let pointed = |target: &Target| validate_target(&Target { at: None, ..target.clone() }, 1);
    let (key, checked) = match action {
        Action::Click(target) => ("click", pointed(target)),
        Action::DoubleClick(target) => ("double_click", pointed(target)),
        Action::RightClick(target) => ("right_click", pointed(target)),
        Action::Hover(target) => ("hover", pointed(target)),
        Action::Highlight(highlight) => ("highlight", needed("from", &highlight.from)),
        Action::Type(typing) => {
            ("type", needed("into", &typing.into).and(validate_content(typing.content.as_ref(), secrets)))
        }
        Action::Drag(drag) => {
            let [from, to] = [&drag.from, &drag.to].map(|end| end.clone().map(|end| Target { at: None, ..end }));
            let ends = require(
                to.is_some() || drag.by.is_some(),
                "`drag` needs `to`, a target, or `by`, as in `by: {x: 40, y: 0}`",
            );
            ("drag", needed("from", &from).and(ends).and(optional("to", &to)))
        }
        Action::Scroll(scroll) => (
            "scroll",
            require(scroll.to.is_some() || scroll.by != 0 || scroll.across != 0, "`scroll` needs `to` or `by`")
                .and(require(scroll.to.is_some() || scroll.through.is_none(), "`through` needs `to`, what to look for"))
                .and(optional("to", &scroll.to))
                .and(optional("through", &scroll.through)),
        ),
        Action::Press(key) => ("press", key.parse::<Chord>().map(drop)),
        Action::Select(select) => {
            ("select", needed("from", &select.from).and(require(given(&select.option), "`select` needs `option`")))
        }
        Action::Goto(address) => ("goto", require(given(address), "`goto` needs an address")),
        Action::Wait(time) => {
            let time = from_proto(Some(*time));
            let fits = require(
                time < limits.step_time,
                "the wait does not fit in the step's time; shorten it, or wait for something with `check`",
            );
            ("wait", require(!time.is_zero(), "a wait must be more than zero").and(fits))
        }
        Action::Check(condition) => ("check", validate_condition(condition)),
        Action::Extract(extract) => {
            let named = require(given(&extract.r#as), "`extract` needs `as`, the key in the output");
            let pattern = compile_pattern(&extract.pattern).map(drop).map_err(|failure| failure.at("pattern"));
            ("extract", named.and(optional("from", &extract.from)).and(pattern))
        }
        Action::Do(goal) => ("do", require(given(goal), "`do` needs a sentence")),
    };
    checked.map_err(|failure| failure.at(key))
}

fn validate_content(content: Option<&Content>, secrets: &BTreeMap<String, RunSecret>) -> Result<(), Failure> {
    match content {
        None => Err(Failure::invalid("`type` needs `text` or `secret`; to empty a field, write `text: \"\"`")),
        Some(Content::Secret(name)) if !secrets.contains_key(name) => {
            // The name is not repeated: it may be the value itself, written in the wrong place.
            let known = secrets.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            Err(Failure::invalid(format!(
                "`secret` must name an entry of `secrets` (the run has: [{known}]); add it there"
            ))
            .at("secret"))
        }
        Some(_) => Ok(()),
    }
}

fn validate_condition(condition: &Condition) -> Result<(), Failure> {
    let Condition { text, absent, url, that } = condition;
    require([text, absent, url, that].into_iter().any(|part| given(part)), "give `text`, `absent`, `url` or `that`")
}

fn validate_target(target: &Target, depth: usize) -> Result<(), Failure> {
    let Target { role, name, label, text, placeholder, test_id, css, within, nth, at } = target;
    require(at.is_none(), "`at` goes only with the target of a click, hover or drag; remove it")
        .map_err(|f| f.at("at"))?;
    let ways = [role, label, text, placeholder, test_id, css].into_iter().filter(|way| given(way)).count();
    require(
        given(role) || !given(name),
        "`name` goes with `role`; add one, as in `role: button`, or use `text` or `label`",
    )?;
    require(ways > 0, "a target needs `role` (with `name`), `label`, `text`, `placeholder`, `test_id` or `css`")?;
    require(
        ways == 1,
        "a target takes only one of `role`, `label`, `text`, `placeholder`, `test_id` and `css`; narrow it with `within`",
    )?;
    if given(role) && !ROLES.split(' ').any(|known| known.eq_ignore_ascii_case(role.trim())) {
        let message = format!(
            "{role:?} is not an ARIA role; use one such as button, link, textbox, checkbox, combobox or heading"
        );
        return Err(Failure::invalid(message).at("role"));
    }
    require(*nth != Some(0), "`nth` counts from 1").map_err(|failure| failure.at("nth"))?;
    require(depth <= MAX_TARGET_DEPTH, "`within` is nested more than 8 deep")?;
    within.as_deref().map_or(Ok(()), |outer| validate_target(outer, depth + 1).map_err(|failure| failure.at("within")))
}
