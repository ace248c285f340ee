//! Buttons, links, boxes to tick, colours and shapes.

use serde_json::json;

use super::{
    Solver,
    seat::{Line, Seat, numbers},
};

pub const SOLVERS: &[Solver] = &[
    ("click-test", |seat| seat.click(&seat.first("button"))),
    ("click-test-2 click-test-transfer", |seat| seat.press(&seat.asks(r"button (\w+)")[0])),
    ("click-button click-link unicode-test", |seat| seat.press(&seat.quoted())),
    ("click-button-sequence", |seat| seat.act([seat.named("ONE").click(), seat.named("TWO").click()])),
    ("click-dialog", |seat| seat.press("Close")),
    ("click-dialog-2", |seat| seat.press(&seat.quoted().replace('x', "Close"))),
    ("click-checkboxes click-checkboxes-large click-checkboxes-transfer click-option", |seat| {
        seat.submit(listed(seat).iter().map(|name| seat.named(name).click()));
    }),
    ("click-scroll-list", |seat| {
        seat.submit(listed(seat).iter().map(|name| seat.named(name).action("click", json!({"hold": "Control"}))));
    }),
    ("click-widget", |seat| {
        let is_wanted = |line: &&Line| match (seat.quoted().as_str(), line.kind.as_str()) {
            (wanted @ ("text" | "textarea"), "textbox") => line.has(" multiline") == (wanted == "textarea"),
            (wanted, found) => found == wanted,
        };
        seat.click(seat.lines().iter().find(is_wanted).unwrap());
    }),
    ("focus-text", |seat| seat.click(&seat.first("textbox"))),
    ("focus-text-2", |seat| seat.click(&seat.all("textbox")[seat.number(0) as usize - 1])),
    ("click-shades", |seat| {
        let channel = ["red", "green", "blue"].iter().position(|name| seat.task.contains(name)).unwrap();
        let is_shade = |line: &&Line| (0..3).max_by_key(|at| line.color()[2 * at..][..2].to_owned()) == Some(channel);
        seat.submit(seat.all("color=").iter().filter(is_shade).map(Line::click));
    }),
    ("ascending-numbers", |seat| {
        // The first click covers the other numbers.
        let (drawing, places) =
            (seat.first("drawing"), ["1", "2", "3", "4", "5"].map(|name| seat.named(name).middle()));
        let [left, top, ..] = drawing.place();
        seat.act(places.map(|[x, y]| drawing.action("click", json!({"at": [x - left, y - top]}))));
    }),
    ("click-shape", |seat| seat.click(&described(seat, &seat.asks("Click on an? (.*)")[0])[0])),
    ("count-shape", |seat| {
        let count = described(seat, &seat.asks("many (.*)s are")[0]).len();
        seat.click(&seat.first(&format!("button \"{count}\"")));
    }),
    ("identify-shape", |seat| {
        let kinds = [("rectangle", "Rectangle"), ("circle", "Circle"), ("triangle", "Triangle"), ("digit", "Number")];
        seat.press(kinds.iter().find(|(kind, _)| !described(seat, kind).is_empty()).map_or("Letter", |(_, name)| name));
    }),
    ("grid-coordinate", |seat| {
        let [x, y] = seat.first("drawing").middle();
        let (x, y) = (x + 30 * seat.number(0), y - 30 * seat.number(1));
        let distance = |line: &&Line| (line.middle()[0] - x).abs() + (line.middle()[1] - y).abs();
        seat.click(seat.all("circle").iter().min_by_key(distance).unwrap());
    }),
    ("find-greatest", |seat| {
        seat.submit(seat.all("clickable").iter().max_by_key(|card| numbers(&card.name)).map(Line::click));
    }),
    ("odd-or-even", |seat| {
        let lines = seat.lines();
        seat.submit(
            lines.chunks_exact(3).map(|row| row[if numbers(&row[1].name)[0] % 2 == 0 { 2 } else { 0 }].click()),
        );
    }),
];

fn listed(seat: &Seat) -> Vec<String> {
    let names = seat.asks("Select (.*?) (?:from the|and click)").remove(0);
    names.split(", ").filter(|name| *name != "nothing").map(String::from).collect()
}

pub fn color_named(name: &str) -> Option<&'static str> {
    let colors = [
        ("red", "ff0000"),
        ("green", "008000"),
        ("blue", "0000ff"),
        ("aqua", "00ffff"),
        ("black", "000000"),
        ("magenta", "ff00ff"),
        ("yellow", "ffff00"),
    ];
    colors.iter().find(|(known, _)| *known == name).map(|(_, color)| *color)
}

/// The shapes that fit words such as "small red digit".
pub fn described(seat: &Seat, words: &str) -> Vec<Line> {
    let fits = |line: &Line, word: &str| match word {
        "item" | "shape" => true,
        "large" | "small" => (line.place()[3] > 15) == (word == "large"),
        "digit" => line.name.parse::<u8>().is_ok(),
        "letter" => line.name.chars().any(char::is_alphabetic),
        "rectangle" => line.has(" rect "),
        "circle" => line.has(" circle "),
        "triangle" => line.has(" polygon "),
        _ => color_named(word).map_or(line.name == word, |color| line.color() == color),
    };
    seat.all("shape").into_iter().filter(|line| words.split_whitespace().all(|word| fits(line, word))).collect()
}
