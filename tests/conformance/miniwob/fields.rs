//! Reading text, and filling in fields.

use serde_json::json;

use super::{
    Solver,
    seat::{Seat, capture, numbers},
};

pub const SOLVERS: &[Solver] = &[
    ("enter-text enter-text-dynamic", |seat| seat.answer(seat.quoted())),
    ("enter-text-2", |seat| {
        seat.answer(if seat.task.contains("lower") {
            seat.quoted().to_lowercase()
        } else {
            seat.quoted().to_uppercase()
        });
    }),
    ("enter-date", |seat| {
        let date = seat.asks(r"(\d+)/(\d+)/(\d+)");
        seat.answer(format!("{}-{}-{}", date[2], date[0], date[1]));
    }),
    ("enter-time", |seat| {
        let hour = seat.number(0) % 12 + if seat.task.contains("PM") { 12 } else { 0 };
        seat.answer(format!("{hour:02}:{:02}", seat.number(1)));
    }),
    ("copy-paste", |seat| {
        let (full, empty): (Vec<_>, Vec<_>) = seat.all("textbox").into_iter().partition(|line| line.has(" value="));
        seat.submit([empty[0].fill(full[0].value())]);
    }),
    ("copy-paste-2", |seat| seat.answer(seat.all("textbox")[seat.number(0) as usize - 1].value())),
    ("text-transform", |seat| seat.answer(seat.first("text ").name.replace(' ', ""))),
    ("find-word", |seat| {
        let text = seat.first("text ").name;
        seat.answer(text.split(' ').nth(numbers(&seat.task).first().map_or(0, |nth| *nth as usize - 1)).unwrap());
    }),
    ("scroll-text", |seat| {
        seat.act([seat.first("textbox").action("extract", json!({"as": "last", "pattern": r"(\w+)\W*$"}))]);
        seat.answer(&seat.told(r#"last is "(\w+)""#)[0]);
    }),
    ("scroll-text-2", |seat| {
        let by = if seat.task.contains("top") { -5000 } else { 5000 };
        seat.submit([seat.first("textbox").action("scroll", json!({"by": by}))]);
    }),
    ("sign-agreement", |seat| {
        if !seat.task.contains("Scroll") {
            return seat.press("Cancel");
        }
        let scroll = seat.first("down=").action("scroll", json!({"by": 5000}));
        seat.act([scroll, seat.named("Name").fill(&seat.asks("name \"(.*?)\"")[0])]);
        seat.press(&seat.quoted());
    }),
    ("simple-arithmetic", |seat| {
        let sum = capture(&seat.first("=").name, r"(\d+) (.) (\d+)");
        let (a, b) = (numbers(&sum[0])[0], numbers(&sum[2])[0]);
        seat.answer(if sum[1] == "+" {
            a + b
        } else if sum[1] == "-" {
            a - b
        } else {
            a * b
        });
    }),
    ("simple-algebra", |seat| {
        let equation = seat.first("=").name;
        let [known, result] = numbers(&equation)[..] else { panic!("{equation}") };
        let is_sum = equation.contains('+');
        seat.answer(if is_sum {
            result - known
        } else if equation.starts_with('x') {
            result + known
        } else {
            known - result
        });
    }),
    ("read-table", |seat| seat.answer(cell(seat, &seat.asks("value of (.*) into")[0]))),
    ("read-table-2", |seat| {
        let labels = seat.all(":\"");
        seat.submit(
            labels
                .iter()
                .map(|label| seat.after(&label.words, "textbox").fill(cell(seat, label.name.trim_end_matches(':')))),
        );
    }),
    ("multi-layouts multi-orderings", |seat| {
        let (wanted, lines) = (seat.asks(r"for (.*) movies directed by (.*) from year (\d+)"), seat.lines());
        let is_label_after = lines.iter().find(|line| line.kind == "textbox" || field_for(&line.name).is_some());
        let is_label_after = is_label_after.is_some_and(|line| line.kind == "textbox" && line.name.is_empty());
        let fields = lines.iter().enumerate().filter(|(_, line)| line.kind == "textbox").map(|(index, line)| {
            let label = &lines[if is_label_after { index + 1 } else { index.saturating_sub(1) }];
            line.fill(&wanted[field_for(&line.name).or_else(|| field_for(&label.name)).unwrap()])
        });
        seat.act(fields.chain([lines.last().unwrap().click()]));
    }),
    ("form-sequence-2", |seat| {
        let [radio, number, field] = numbers(&seat.task)[..] else { panic!("three numbers") };
        seat.submit([
            seat.all("radio")[radio as usize - 1].click(),
            seat.all("textbox")[field as usize - 1].fill(number),
        ]);
    }),
    ("choose-list", |seat| {
        seat.submit([seat.first("combobox").action("select", json!({"option": seat.asks("Select (.*) from the")[0]}))]);
    }),
    ("guess-number", |seat| {
        let (mut low, mut high) = (0, 9);
        while seat.all("Correct").is_empty() && low <= high {
            let guess = (low + high) / 2;
            seat.submit([seat.first("spinbutton").fill(guess)]);
            if seat.all("higher").is_empty() { high = guess - 1 } else { low = guess + 1 }
        }
    }),
    ("highlight-text highlight-text-2", |seat| {
        let paragraph = &seat.all("text ")[numbers(&seat.task).first().map_or(0, |nth| *nth as usize - 1)];
        seat.submit([paragraph.action("highlight", json!({}))]);
    }),
];

fn cell(seat: &Seat, key: &str) -> String {
    seat.first(&format!("\"{key} | ")).name.split_once(" | ").unwrap().1.to_owned()
}

/// Which of genre, director and year a label asks for.
fn field_for(label: &str) -> Option<usize> {
    let label = label.to_lowercase();
    [&["genre"][..], &["director"], &["year", "date"]]
        .iter()
        .position(|words| words.iter().any(|word| label.contains(word)))
}
