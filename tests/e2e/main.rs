//! End-to-end tests: the real binary, real Chromium and real Redis, against sites on loopback. They assert on what
//! the site or the store received.

#![allow(clippy::unwrap_used)]

#[path = "../harness/mod.rs"]
mod harness;

mod access;
mod actions;
mod agent;
mod agent_limits;
mod agent_view;
mod bad_input;
mod budgets;
mod canary;
mod checks;
mod ci;
mod console;
mod controls;
mod downloads;
mod effect_keys;
mod emulation;
mod evidence;
mod gateway;
mod grpc;
mod honest_flows;
mod http;
mod nodes;
mod organisations;
mod origin_headers;
mod outages;
mod pointer;
mod private_farm;
mod reads;
mod records;
mod recovery;
mod renderers;
mod repeats;
mod saved;
mod scan;
mod scheduling;
mod settings;
mod settling;
mod sign_in;
mod single_sign_on;
mod sites;
mod targets;
mod typed_secrets;
mod upstream_proxy;
mod watching;
mod webhooks;
