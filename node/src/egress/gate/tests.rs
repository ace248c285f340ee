use EffectKind::{Delete, Pay, Repeatable, Submit};

use super::*;

/// `"path/fields=values"`: the part before `/` is the route, and the part before `=` the shape.
fn write(text: &str) -> Write {
    let part = |end| text.split(end).next().unwrap().to_owned();
    Write { route: part('/'), shape: part('='), twin: text.to_owned(), ..Write::default() }
}

fn after(kind: EffectKind) -> Gate {
    let mut gate = Gate::default();
    input(&mut gate, kind);
    gate
}

fn input(gate: &mut Gate, kind: EffectKind) {
    gate.close_tally();
    gate.open(Window { kind, is_decisive: true, continues: false });
}

/// Whether the site sees it. If so, it ends with `outcome`.
fn passes_as(gate: &mut Gate, text: &str, sighting: &Sighting, outcome: Outcome) -> bool {
    match gate.decide(&write(text), sighting, true) {
        Decision::Own(id) => gate.finish(id, outcome),
        Decision::Background => {}
        _ => return false,
    }
    true
}

fn passes(gate: &mut Gate, text: &str, status: u16) -> bool {
    passes_as(gate, text, &Sighting::default(), Outcome::Status(status))
}

#[test]
fn a_twin_is_not_forwarded_whether_or_not_the_first_was_answered() {
    for outcome in [Outcome::Pending, Outcome::Status(200), Outcome::Status(422), Outcome::Lost] {
        let mut gate = after(Submit);
        assert!(passes_as(&mut gate, "add/id=1", &Sighting::default(), outcome));
        assert!(
            matches!(gate.decide(&write("add/id=1"), &Sighting::default(), true), Decision::Replay(1, _)),
            "{outcome:?}"
        );
    }
}

#[test]
fn a_twin_after_another_accepted_write_goes_through_only_in_a_submit() {
    for (kind, goes) in [(Submit, true), (Delete, false)] {
        let mut gate = after(kind);
        assert!(passes(&mut gate, "api/q=list", 200) && passes(&mut gate, "api/q=add", 200));
        assert_eq!(passes(&mut gate, "api/q=list", 200), goes);
    }
}

#[test]
fn doubt_outlives_its_step_its_claim_and_its_attempt() {
    let mut gate = after(Pay);
    assert!(passes(&mut gate, "pay/token=1", 503));
    assert!(!passes(&mut gate, "pay/retry,token=2", 200));
    input(&mut gate, Pay);
    assert!(!passes(&mut gate, "pay/token=3", 200));
    let mut resumed = Gate::default();
    resumed.remember(&gate.memory()).unwrap();
    input(&mut resumed, Pay);
    assert!(!passes(&mut resumed, "pay/token=4", 200));
}

#[test]
fn typing_and_signing_in_leave_no_doubt() {
    let mut gate = Gate::default();
    for window in
        [Window { kind: Submit, ..Window::default() }, Window { kind: Repeatable, is_decisive: true, continues: false }]
    {
        gate.open(window);
        assert!(passes(&mut gate, "search/q=a", 503) && passes(&mut gate, "search/q=ab", 503));
    }
}

#[test]
fn an_abandoned_write_is_not_tried_again_with_new_values() {
    let mut gate = after(Submit);
    assert!(passes_as(&mut gate, "add/nonce=1", &Sighting::default(), Outcome::Pending));
    gate.abandon(1);
    assert!(!passes(&mut gate, "add/nonce=2", 200));
}

#[test]
fn a_payment_lets_one_write_of_each_shape_through_all_its_steps() {
    let mut gate = after(Pay);
    assert!(passes(&mut gate, "token/card=1", 200) && passes(&mut gate, "charge/token=1", 200));
    assert!(!passes(&mut gate, "charge/token=2", 200));
    for code in ["challenge/code=wrong", "challenge/code=right"] {
        gate.open(Window { kind: Pay, is_decisive: true, continues: true });
        assert!(passes(&mut gate, code, 200) && !passes(&mut gate, "charge/token=3", 200));
    }
}

#[test]
fn a_committed_write_goes_again_only_under_a_new_committing_claim() {
    let mut gate = after(Delete);
    assert!(passes(&mut gate, "delete/row=1", 200));
    for kind in [Submit, Repeatable, EffectKind::Unspecified] {
        input(&mut gate, kind);
        let beacon = Sighting { is_beacon: true, ..Sighting::default() };
        assert!(
            !passes(&mut gate, "delete/row=1", 200)
                && !passes_as(&mut gate, "delete/row=1", &beacon, Outcome::Status(200))
        );
    }
    input(&mut gate, Delete);
    assert!(passes(&mut gate, "delete/row=1", 200));
}

#[test]
fn a_form_is_posted_again_only_after_new_input() {
    let form = |is_revisit| Sighting { is_document: true, is_revisit, ..Sighting::default() };
    let mut gate = after(Submit);
    assert!(passes_as(&mut gate, "add/id=1", &form(false), Outcome::Status(200)));
    for (kind, is_revisit, goes) in
        [(EffectKind::Unspecified, false, false), (Submit, true, false), (Submit, false, true)]
    {
        input(&mut gate, kind);
        assert_eq!(passes_as(&mut gate, "add/id=1", &form(is_revisit), Outcome::Status(200)), goes);
    }
}

#[test]
fn a_challenge_or_a_redirect_releases_a_write() {
    for status in [401, 307, 308] {
        let mut gate = after(Pay);
        assert!(
            passes(&mut gate, "pay/a=1", status)
                && passes(&mut gate, "pay/a=1", 200)
                && !passes(&mut gate, "pay/a=1", 200)
        );
    }
}

#[test]
fn what_the_page_was_already_sending_is_background_but_its_like_is_not() {
    let mut gate = after(EffectKind::Unspecified);
    assert!(passes(&mut gate, "api/q=list", 200));
    input(&mut gate, Submit);
    assert_eq!(gate.decide(&write("api/q=list"), &Sighting::default(), true), Decision::Background);
    assert!(matches!(gate.decide(&write("api/q=add"), &Sighting::default(), true), Decision::Own(_)));
}

#[test]
fn a_read_only_run_lets_only_repeatable_writes_through() {
    for (kind, goes) in [(Submit, false), (EffectKind::Unspecified, false), (Repeatable, true)] {
        let mut gate = after(kind);
        gate.is_read_only = true;
        assert_eq!(passes(&mut gate, "a/b=1", 200), goes);
    }
}
