//! Checks of the claim, lease and fencing protocol. `scripts` is a pure model of the Lua. `conformance` holds the
//! Lua to that model on a real Redis, and `checks` explores every order of events in the `world` around it.

mod checks;
mod conformance;
mod on_redis;
mod queue;
mod redis_server;
mod scripts;
mod shared;
mod spend;
mod world;
