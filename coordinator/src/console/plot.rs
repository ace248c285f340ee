//! Bars over time, drawn as SVG.

use std::time::{Duration, SystemTime};

use askama::Template;

/// The plot's height, in its own units. Each span is one wide.
const HEIGHT: f64 = 100.0;

#[derive(Template)]
#[template(path = "plot.html")]
pub struct Plot {
    pub title: String,
    /// Each span's first minute, counted from 1970, and its value in each series.
    pub spans: Vec<(u64, Vec<u64>)>,
    /// Each one's class and name. The first is drawn lowest.
    pub series: &'static [(&'static str, &'static str)],
    pub show: fn(u64) -> String,
}

struct Block {
    class: &'static str,
    place: usize,
    top: f64,
    height: f64,
    words: String,
}

impl Plot {
    fn peak(&self) -> u64 {
        self.spans.iter().map(|(_, values)| values.iter().sum()).max().unwrap_or(0)
    }

    fn shown(&self, value: u64) -> String {
        (self.show)(value)
    }

    /// Each series' class, and its name with its sum.
    fn totals(&self) -> impl Iterator<Item = (&str, String)> {
        let sum = |index: usize| self.shown(self.spans.iter().map(|(_, values)| values[index]).sum());
        self.series.iter().enumerate().map(move |(index, (class, name))| (*class, format!("{} {name}", sum(index))))
    }

    fn clock(&self, place: usize) -> String {
        let start = SystemTime::UNIX_EPOCH + Duration::from_mins(self.spans[place].0);
        humantime::format_rfc3339_seconds(start).to_string()[11..16].to_owned()
    }

    fn blocks(&self) -> Vec<Block> {
        let (mut blocks, peak) = (Vec::new(), self.peak() as f64);
        for (place, (_, values)) in self.spans.iter().enumerate() {
            let mut top = HEIGHT;
            for (value, (class, name)) in values.iter().zip(self.series).filter(|(value, _)| **value > 0) {
                let height = HEIGHT * *value as f64 / peak;
                top -= height;
                let words = format!("{}: {} {name}", self.clock(place), self.shown(*value));
                blocks.push(Block { class, place, top, height, words });
            }
        }
        blocks
    }
}
