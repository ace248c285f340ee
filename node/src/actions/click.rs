//! `click`, `double_click` and `right_click`, and the aiming that they share with `hover` and `drag`.

use paddock_proto::{EffectKind, Reason, Target, Word};
use paddock_shared::{
    Failure, describe,
    effect::{is_committing, strictest},
    keys::held_bits,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::invalid;
use crate::{
    detect::{Control, kind_of},
    page::{Aim, Click, Handle, Point, Rectangle},
    run::{Input, Turn},
};

/// What a press would reach, as `js/pointer.js` reads it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pressed {
    description: String,
    /// With the element of each.
    controls: Vec<(u32, Control)>,
    pub is_button: bool,
    is_on_frame: bool,
    pub opens_list: bool,
    hit: Option<u32>,
    size: (f64, f64),
    reach: Rectangle,
}

impl Pressed {
    /// For the functions that read one.
    pub fn arguments(handle: &Handle, target: &Target) -> Value {
        json!([handle.reference, place_of(target)])
    }

    /// The one that is guarded most closely.
    fn strictest(&self) -> Option<&(u32, Control)> {
        let kind = self.controls.iter().map(|(_, control)| kind_of(control)).reduce(strictest)?;
        self.controls.iter().find(|(_, control)| kind_of(control) == kind)
    }

    pub fn control(&self) -> Option<Control> {
        self.strictest().map(|(_, control)| control.clone())
    }

    pub fn committing_element(&self) -> Option<u32> {
        self.strictest().filter(|(_, control)| is_committing(kind_of(control))).map(|(element, _)| *element)
    }

    /// Whether a release there, after a press on the element that fills `area`, is a click on its control.
    pub fn reaches(&self, area: Rectangle, point: Point) -> bool {
        let x = (point.x - area.x) * self.size.0 / area.width - self.reach.x;
        let y = (point.y - area.y) * self.size.1 / area.height - self.reach.y;
        (0.0..=self.reach.width).contains(&x) && (0.0..=self.reach.height).contains(&y)
    }

    /// For a press that comes after the step's kind was settled. Only the caller may have lowered that.
    pub fn check_covered(&self, turn: &Turn<'_>, advice: &str) -> Result<(), Failure> {
        let is_stated = !turn.orders.by_agent && turn.step.effect() != EffectKind::Unspecified;
        match self.control().as_ref().map(kind_of) {
            Some(kind) if is_committing(kind) && kind != turn.kind() && !is_stated => Err(invalid(format!(
                "{} was not pressed, since it would {} and the step holds no claim for that; {advice}",
                self.description,
                kind.word()
            ))),
            _ => Ok(()),
        }
    }
}

fn place_of(target: &Target) -> Value {
    target.at.map(|at| json!({"x": at.x, "y": at.y})).into()
}

/// Reads what a press would reach, and [`adjust`]s the aim. Nothing if the element has gone.
pub async fn refine(turn: &Turn<'_>, target: &Target, aim: Aim) -> Result<Option<(Aim, Pressed)>, Failure> {
    let arguments = Pressed::arguments(&aim.handle, target);
    let pressed = turn.context.page.call(&aim.handle.world, "inspectPress", arguments).await?;
    pressed.map(|pressed| adjust(turn, target, aim, pressed)).transpose()
}

/// Moves the aim to the target's `at`, if it has one.
fn adjust(turn: &Turn<'_>, target: &Target, mut aim: Aim, pressed: Pressed) -> Result<(Aim, Pressed), Failure> {
    // What the press would work in there has not been read, and may be on another site.
    if pressed.is_on_frame && turn.orders.by_agent {
        return Err(Failure::new(Reason::PolicyDenied, "a frame is at that place; name a control inside it"));
    }
    if let Some(at) = target.at {
        let (width, height) = pressed.size;
        aim.handle.reference = pressed.hit.ok_or_else(|| {
            let place = describe::target(target);
            let message = format!("{place} is covered, out of view or off the element, which is {width} by {height}");
            Failure::new(Reason::TargetNotReady, message)
        })?;
        // A frame around it may be scaled.
        aim.point = Point {
            x: aim.rectangle.x + f64::from(at.x) * aim.rectangle.width / width,
            y: aim.rectangle.y + f64::from(at.y) * aim.rectangle.height / height,
        };
    }
    Ok((aim, pressed))
}

pub async fn aim(turn: &mut Turn<'_>, target: &Target, must_be_enabled: bool) -> Result<(Aim, Pressed), Failure> {
    loop {
        if let (aim, Some(pressed)) =
            turn.aim_and_read(target, must_be_enabled, "inspectPress", place_of(target)).await?
        {
            return adjust(turn, target, aim, pressed);
        }
    }
}

/// The gate cannot stop a second write that is a GET or a WebSocket frame, so only a caller who has stated the
/// step's effect may press such a control twice.
fn check_double_click(turn: &Turn<'_>, pressed: &Pressed) -> Result<(), Failure> {
    let said = turn.step.effect();
    let writes = is_committing(said)
        || pressed.controls.iter().any(|(_, control)| control.submits || is_committing(kind_of(control)));
    if writes && (turn.orders.by_agent || said == EffectKind::Unspecified) {
        let fix = if turn.orders.by_agent { "" } else { ", or state the step's `effect`" };
        return Err(invalid(format!(
            "a double click on {} could work it twice; use `click`{fix}",
            pressed.description
        )));
    }
    Ok(())
}

pub async fn perform(turn: &mut Turn<'_>, target: &Target, click: Click) -> Result<(), Failure> {
    let page = &turn.context.clone().page;
    let held = held_bits(&turn.step.hold)?;
    let (mut aimed, first) = aim(turn, target, true).await?;
    turn.name_element(first.description.clone());
    if click == Click::Double {
        check_double_click(turn, &first)?;
    }
    turn.begin_input(Input {
        handle: Some(aimed.handle.clone()),
        control: first.control(),
        is_decisive: true,
        guards_pointer: true,
        ..Input::default()
    })
    .await?;
    let commits = is_committing(turn.kind());
    // A commit gets one press, so whatever the pointer's arrival changes must have changed before it.
    let mut must_aim_again = commits;
    if commits {
        page.move_pointer(aimed.point).await?;
    }
    loop {
        if must_aim_again {
            let (again, now) = aim(turn, target, true).await?;
            if now.control().as_ref().map(kind_of) != first.control().as_ref().map(kind_of) {
                let message = format!(
                    "{} became {} under the pointer, so it was not clicked",
                    first.description, now.description
                );
                return Err(Failure::new(Reason::TargetNotReady, message));
            }
            page.watch_input(&again.handle.world, Some(&again.handle)).await?;
            turn.retarget(&again.handle);
            aimed = again;
        }
        match (click, held) {
            (Click::Single, 0) => page.click(aimed.point).await?,
            (Click::Double, _) => {
                page.click_with(aimed.point, Click::Single, held).await?;
                // The first half may have turned "Next" into "Pay now".
                if let Some((_, now)) = refine(turn, &Target::default(), aimed.clone()).await? {
                    now.check_covered(turn, "use `click` for each press")?;
                }
                page.click_with(aimed.point, Click::Double, held).await?;
            }
            _ => page.click_with(aimed.point, click, held).await?,
        }
        if !turn.read_report().await?.missed {
            return Ok(());
        }
        // The first half of a double click may have landed.
        if commits || click == Click::Double {
            return Err(Failure::new(
                Reason::TargetNotReady,
                format!("something came over {} as it was pressed", describe::target(target)),
            ));
        }
        must_aim_again = true;
    }
}
