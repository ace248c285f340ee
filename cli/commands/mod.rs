//! The commands. Each returns its exit code; an error is bad input or bad configuration.

pub mod check;
pub mod demo;
pub mod doctor;
pub mod effects;
pub mod export;
pub mod fleet;
pub mod identities;
pub mod mcp;
pub mod orgs;
pub mod read;
pub mod report;
pub mod run;
pub mod runs;
pub mod secrets;
pub mod services;
pub mod validate;
