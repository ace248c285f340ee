//! A run's limits, and the operator's ceilings over them. More than a ceiling is refused, never trimmed.

use std::{fmt, str::FromStr, time::Duration};

use humantime::format_duration;
use paddock_proto::{Budget, Usd};

use crate::Failure;

/// Millionths of a US dollar.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Money(pub u64);

const MICROS: u64 = 1_000_000;

impl Money {
    /// Keeps every sum of money exact in Lua's doubles.
    pub const MAX: Self = Self(MICROS * MICROS);

    pub fn dollars(self) -> f64 {
        self.0 as f64 / MICROS as f64
    }

    /// Rounds to the nearest millionth.
    pub fn from_dollars(dollars: f64) -> Option<Self> {
        (0.0..=Self::MAX.dollars()).contains(&dollars).then(|| Self((dollars * MICROS as f64).round() as u64))
    }
}

impl FromStr for Money {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let dollars = text.trim().trim_start_matches('$').parse().ok().and_then(Self::from_dollars);
        dollars.ok_or_else(|| format!("{text:?} is not an amount of dollars; write it as in 0.50"))
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${}", self.dollars())
    }
}

impl From<Money> for Usd {
    fn from(money: Money) -> Self {
        Self { micros: money.0 }
    }
}

/// Zero if absent or negative.
pub fn from_proto(duration: Option<prost_types::Duration>) -> Duration {
    duration.and_then(|duration| duration.try_into().ok()).unwrap_or_default()
}

pub fn to_proto(duration: Duration) -> Option<prost_types::Duration> {
    duration.try_into().ok()
}

/// A run's budget or, as flags, the operator's ceilings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::Args)]
#[command(next_help_heading = "Ceilings")]
pub struct Limits {
    /// The most time that a run may ask for
    #[arg(long = "max-time", value_name = "TIME", default_value = "15m", value_parser = humantime::parse_duration)]
    pub time: Duration,
    /// The most time that a run may ask for a step
    #[arg(long = "max-step-time", value_name = "TIME", default_value = "45s", value_parser = humantime::parse_duration)]
    pub step_time: Duration,
    /// The most steps that a run may ask for
    #[arg(long = "max-steps", value_name = "N", default_value = "100")]
    pub steps: u32,
    /// The most re-plans that a run may ask for
    #[arg(long = "max-replans", value_name = "N", default_value = "3")]
    pub replans: u32,
    /// The most that a run may ask to spend on models
    #[arg(long = "max-cost-usd", value_name = "DOLLARS", default_value = "1")]
    pub cost: Money,
}

impl Limits {
    pub const DEFAULT: Self = Self {
        time: Duration::from_secs(270),
        step_time: Duration::from_secs(45),
        steps: 100,
        replans: 3,
        cost: Money(MICROS),
    };

    /// For those who check a spec without knowing, or after, the farm's ceilings.
    pub const NO_CEILING: Self = Self {
        time: Duration::MAX,
        step_time: Duration::MAX,
        steps: u32::MAX,
        replans: u32::MAX,
        cost: Money(u64::MAX),
    };

    /// What a run gets when it asks for `asked` under these ceilings.
    pub fn grant(&self, asked: &Budget) -> Result<Self, Failure> {
        let time = |asked: Option<_>| asked.map(|time| from_proto(Some(time)));
        let show = |time| format_duration(time).to_string();
        let default = Self::DEFAULT;
        let granted = Self {
            time: under("time", time(asked.time), default.time, self.time, show)?,
            step_time: under("step_time", time(asked.step_time), default.step_time, self.step_time, show)?,
            steps: under("steps", asked.steps, default.steps, self.steps, |n| n.to_string())?,
            replans: under("replans", asked.replans, default.replans, self.replans, |n| n.to_string())?,
            cost: under("cost_usd", asked.cost_usd.map(|usd| Money(usd.micros)), default.cost, self.cost, |m| {
                m.to_string()
            })?,
        };
        for (field, time) in [("time", granted.time), ("step_time", granted.step_time)] {
            if time.is_zero() {
                return Err(Failure::invalid(format!("`{field}` must be more than zero")).at(field));
            }
        }
        Ok(granted)
    }
}

fn under<T: Ord + Copy>(
    field: &str,
    asked: Option<T>,
    default: T,
    ceiling: T,
    show: impl Fn(T) -> String,
) -> Result<T, Failure> {
    match asked {
        Some(asked) if asked > ceiling => Err(Failure::invalid(format!(
            "`{field}` is {}, above the farm's ceiling of {}; ask for less, or have the operator raise --max-{}",
            show(asked),
            show(ceiling),
            field.replace('_', "-")
        ))
        .at(field)),
        Some(asked) => Ok(asked),
        None => Ok(default.min(ceiling)),
    }
}

impl From<Limits> for Budget {
    fn from(limits: Limits) -> Self {
        Self {
            time: to_proto(limits.time),
            step_time: to_proto(limits.step_time),
            steps: Some(limits.steps),
            replans: Some(limits.replans),
            cost_usd: Some(limits.cost.into()),
        }
    }
}
