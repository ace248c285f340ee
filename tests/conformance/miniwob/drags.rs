//! Dragging: onto things, by a distance, and from one place to another.

use serde_json::{Value, json};

use super::{
    Solver,
    clicks::described,
    seat::{Line, Seat, numbers},
};

pub const SOLVERS: &[Solver] = &[
    ("drag-box", |seat| {
        let mut boxes: Vec<Line> = seat.placed().into_iter().filter(|line| line.kind == "clickable").collect();
        boxes.sort_by_key(|line| line.place()[2]);
        seat.submit([onto(&boxes[0], &boxes[1])]);
    }),
    ("drag-circle drag-single-shape", |seat| {
        let ways = [("left", [-20, 0]), ("right", [20, 0]), (" up", [0, -20]), ("down", [0, 20])];
        let (_, by) = ways.iter().find(|(way, _)| seat.task.contains(way)).unwrap();
        seat.submit([seat.first("shape").action("drag", json!({"by": by}))]);
    }),
    ("drag-items", |seat| {
        reorder(seat, |from, count| match seat.asks("(top|bottom|down by|up by|position)")[0].as_str() {
            "top" => 0,
            "bottom" => count - 1,
            "down by" => from + 1,
            "up by" => from - 1,
            _ => seat.number(0) as usize - 1,
        });
    }),
    ("drag-items-grid", |seat| {
        let third = |first, last| if seat.task.contains(first) { 0 } else { 1 + usize::from(seat.task.contains(last)) };
        reorder(seat, |from, _| match seat.asks(r"(\w+) by one|to the")[0].as_str() {
            "up" => from - 3,
            "down" => from + 3,
            "left" => from - 1,
            "right" => from + 1,
            _ => 3 * third(" top", " bottom") + third(" left", " right"),
        });
    }),
    ("drag-sort-numbers", |seat| {
        for place in 0..items(seat).len() {
            let items = items(seat);
            let least = (place..items.len()).min_by_key(|index| numbers(&items[*index].name)).unwrap();
            seat.act((least != place).then(|| move_item(&items, least, place)));
        }
        seat.submit([]);
    }),
    ("drag-shapes drag-shapes-2", |seat| {
        let (boxes, shapes): (Vec<_>, Vec<_>) = seat.all("shape").into_iter().partition(|line| line.place()[2] > 40);
        let chosen = described(seat, &seat.asks("all (.*?)s into")[0]);
        let destination = |shape: &Line| boxes.get(usize::from(chosen.iter().all(|other| other.words != shape.words)));
        seat.submit(shapes.iter().filter_map(|shape| Some(onto(shape, destination(shape)?))));
    }),
    ("draw-line", |seat| {
        let (drawing, [x, y]) = (seat.first("drawing"), seat.first("circle").middle());
        let (x, y) = (x - drawing.place()[0] - 2, y - drawing.place()[1] - 2);
        let (across, down) = if seat.task.contains("vertical") { (0, 1) } else { (1, 0) };
        let ends = json!({"at": [x - 22 * across, y - 22 * down], "to": drawing.reference, "to_at": [x + 14 * across, y + 14 * down]});
        seat.submit([drawing.action("drag", ends)]);
    }),
    ("resize-textarea", |seat| {
        let frame = seat.placed().remove(0);
        let change = if seat.task.contains("larger") { 15 } else { -15 };
        let by = if seat.task.contains("width") { [change, 0] } else { [0, change] };
        seat.submit([frame.action("drag", json!({"at": [frame.place()[2] - 6, frame.place()[3] - 6], "by": by}))]);
    }),
];

fn onto(from: &Line, to: &Line) -> Value {
    from.action("drag", json!({"by": [to.middle()[0] - from.middle()[0], to.middle()[1] - from.middle()[1]]}))
}

fn items(seat: &Seat) -> Vec<Line> {
    seat.lines().into_iter().filter(|line| line.kind == "text").collect()
}

/// A little past the middle of the item whose place it takes.
fn move_item(items: &[Line], from: usize, to: usize) -> Value {
    let past = if to > from { 3 } else { -3 };
    items[from].action("drag", json!({"to": items[to].reference, "by": [past, past]}))
}

/// `place` is given the item's index and the count of items.
fn reorder(seat: &Seat, place: impl Fn(usize, usize) -> usize) {
    let items = items(seat);
    let from = items.iter().position(|item| seat.task.starts_with(&format!("Drag {} ", item.name))).unwrap();
    seat.act([move_item(&items, from, place(from, items.len()))]);
}
