//! Tabs, menus, trees, pickers, sliders and editors of the page's own making.

use serde_json::{Value, json};

use super::{
    Solver,
    seat::{Line, Seat, numbers},
};

const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

pub const SOLVERS: &[Solver] = &[
    ("click-tab", |seat| seat.click(&seat.first(&format!("link \"Tab #{}", seat.number(0))))),
    (
        "click-tab-2 click-tab-2-easy click-tab-2-medium click-tab-2-hard click-collapsible-2 click-collapsible-2-nodelay",
        |seat| search(seat, seat.all(" collapsed")),
    ),
    ("click-collapsible click-collapsible-nodelay", |seat| {
        seat.click(&seat.first("collapsed"));
        seat.click(&seat.first("button \"Submit"));
    }),
    ("navigate-tree", |seat| search(seat, seat.all("icon="))),
    ("click-menu", |seat| {
        let path = seat.asks("Select (.*)").remove(0);
        let (last, outer) =
            Vec::from_iter(path.split('>')).split_last().map(|(last, outer)| (*last, outer.to_vec())).unwrap();
        outer.iter().for_each(|name| seat.act([seat.named(name).action("hover", json!({}))]));
        seat.press(last);
    }),
    ("choose-date choose-date-easy choose-date-medium choose-date-nodelay", |seat| {
        choose_date(seat);
        seat.submit([]);
    }),
    ("use-autocomplete use-autocomplete-nodelay", |seat| {
        let ends = seat.asks(r#"with "(.*?)"(?: and ends with "(.*?)")?"#);
        seat.act([seat.first("textbox").fill(&ends[0])]);
        seat.submit([seat
            .until(|line| line.kind != "textbox" && line.name.starts_with(&ends[0]) && line.name.ends_with(&ends[1]))
            .click()]);
    }),
    ("use-spinner", |seat| {
        seat.submit([seat.first("spinbutton").click()].into_iter().chain(arrows(seat.number(0))));
    }),
    ("use-slider use-slider-2", |seat| {
        slide(seat);
        seat.submit([]);
    }),
    ("form-sequence", |seat| {
        slide(seat);
        seat.submit([seat.all("checkbox")[seat.number(1) as usize - 1].click()]);
    }),
    ("form-sequence-3", |seat| {
        seat.press("▾");
        seat.press(&seat.asks("Choose (.*) from")[0]);
        seat.press(&seat.quoted());
    }),
    ("text-editor", |seat| {
        let wanted = seat.asks(r"(?:the text (\S+)|everything) the (?:style|color) (\w+)");
        seat.act([seat.first("textbox").action("highlight", json!({"text": wanted[0]}))]);
        let colors = [
            ("red", "e60000"),
            ("orange", "ff9900"),
            ("yellow", "ffff00"),
            ("green", "008a00"),
            ("blue", "0066cc"),
            ("purple", "9933ff"),
        ];
        let button = match colors.iter().find(|(name, _)| *name == wanted[1]) {
            Some((_, color)) => {
                seat.click(&seat.first("picker"));
                seat.first(color)
            }
            None => seat.first(&format!("ql-{}", &wanted[1][..4])),
        };
        seat.submit([button.click()]);
    }),
];

/// Opens one part after another until the quoted link shows.
fn search(seat: &Seat, parts: Vec<Line>) {
    for part in parts {
        if seat.lines().iter().any(|line| line.kind == "clickable" && line.name == seat.quoted()) {
            break;
        }
        seat.click(&part);
    }
    seat.press(&seat.quoted());
}

fn arrows(count: i64) -> Vec<Value> {
    vec![
        json!({"action": "press", "key": if count > 0 { "ArrowUp" } else { "ArrowDown" }});
        count.unsigned_abs() as usize
    ]
}

/// By keys, from the value that is shown beside the handle.
fn slide(seat: &Seat) {
    for (index, handle) in seat.all("slider-handle").iter().enumerate() {
        seat.click(handle);
        seat.act(arrows(seat.number(index) - numbers(&seat.all("text ")[index].name)[0]));
    }
}

pub fn choose_date(seat: &Seat) {
    let date: Vec<i64> = seat.asks(r"(\d+)/(\d+)/(\d+)").iter().flat_map(|part| numbers(part)).collect();
    seat.click(&seat.first("readonly"));
    loop {
        let title = seat.until(|line| line.name.ends_with(" 2016") && line.name.len() < 20).name;
        match (MONTHS.iter().position(|month| title.starts_with(month)).unwrap() as i64 + 1).cmp(&date[0]) {
            std::cmp::Ordering::Less => seat.press("Next"),
            std::cmp::Ordering::Greater => seat.press("Prev"),
            std::cmp::Ordering::Equal => return seat.press(&date[1].to_string()),
        }
    }
}
