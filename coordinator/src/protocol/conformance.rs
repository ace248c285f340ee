//! Holds the Lua to its model: random calls go to both, and every answer and all that is left must agree.

use std::{collections::BTreeSet, time::Duration};

use paddock_proto::{EffectKind, EffectState, Lease, Reason};
use paddock_shared::Failure;
use proptest::{
    bool::weighted,
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed, TestRunner},
};

use super::{
    redis_server::RedisServer,
    scripts::{LEDGER, MAX_STEPS, POOL, Redis, Run, is_unknown},
};
use crate::state::{Ending, Entry, Filter, Index, Ledger, Phase, RunDocument, State, Submitted, key};

const SEED: u64 = 1;
const CASES: u32 = 150;
const MAX_PHRASES: usize = 50;
/// Leases end only when a call says so.
const LEASE_TIME: Duration = Duration::from_secs(3600);

/// Picks among the leases, claims or runs so far, counting back from the newest.
#[derive(Debug, Clone, Copy)]
struct Back(usize);

impl Back {
    fn of<T: Clone + Default>(self, history: &[T]) -> T {
        history.iter().rev().cycle().nth(self.0).cloned().unwrap_or_default()
    }
}

#[derive(Debug, Clone)]
enum Call {
    Submit {
        request: u8,
        spec: u8,
        dry_run: bool,
    },
    Lease,
    Renew(Back),
    Claim {
        lease: Back,
        step: u32,
        kind: EffectKind,
        by_agent: bool,
        has_checkpoint: bool,
    },
    ClaimAgain {
        lease: Back,
        claim: Back,
    },
    /// Settles the next claim before it arrives.
    Withdraw(Back),
    Reconcile {
        found: Vec<Back>,
        skipped: u32,
    },
    Settle {
        lease: Back,
        claim: Back,
        state: EffectState,
        has_checkpoint: bool,
    },
    EndAttempt {
        lease: Back,
        reason: Reason,
        reused_from: Option<Back>,
    },
    Expire,
    Cancel(Back),
    Resolve {
        claim: Back,
        happened: bool,
    },
    Flush,
}

fn calls() -> impl Strategy<Value = Vec<Call>> {
    use EffectKind::{Order, Pay, Repeatable, Submit};
    use EffectState::{Confirmed, NotSent, Refused, Sent, Unknown};
    let back = || prop_oneof![4 => Just(0), 1 => 1..4usize].prop_map(Back);
    let submit = || {
        (0..8u8, weighted(0.2), weighted(0.05)).prop_map(|(request, differs, dry_run)| Call::Submit {
            request,
            spec: differs.into(),
            dry_run,
        })
    };
    let kind = select(&[Submit, Submit, Pay, Order, Repeatable][..]);
    let state = select(&[Confirmed, Confirmed, Confirmed, Sent, Refused, NotSent, Unknown][..]);
    let reason = select(&[Reason::Unspecified, Reason::NodeLost, Reason::NodeLost, Reason::BudgetTime][..]);
    let call = prop_oneof![
        6 => submit(),
        16 => Just(Call::Lease),
        12 => back().prop_map(Call::Renew),
        16 => (back(), 1..=MAX_STEPS, kind, weighted(0.3), any::<bool>()).prop_map(
            |(lease, step, kind, by_agent, has_checkpoint)| Call::Claim { lease, step, kind, by_agent, has_checkpoint }
        ),
        6 => (back(), back()).prop_map(|(lease, claim)| Call::ClaimAgain { lease, claim }),
        1 => back().prop_map(Call::Withdraw),
        3 => (vec(back(), 1..3), 0..3u32).prop_map(|(found, skipped)| Call::Reconcile { found, skipped }),
        18 => (back(), back(), state, any::<bool>())
            .prop_map(|(lease, claim, state, has_checkpoint)| Call::Settle { lease, claim, state, has_checkpoint }),
        4 => (back(), reason, prop::option::weighted(0.3, back()))
            .prop_map(|(lease, reason, reused_from)| Call::EndAttempt { lease, reason, reused_from }),
        4 => Just(Call::Expire),
        2 => back().prop_map(Call::Cancel),
        6 => (back(), any::<bool>()).prop_map(|(claim, happened)| Call::Resolve { claim, happened }),
        1 => Just(Call::Flush),
    ];
    // Single calls seldom line up into the stories that reach the limits, so some come in phrases.
    let newest = Back(0);
    let pay = move |step, by_agent| Call::Claim { lease: newest, step, kind: Pay, by_agent, has_checkpoint: true };
    let confirm = Call::Settle { lease: newest, claim: newest, state: Confirmed, has_checkpoint: true };
    let phrase = prop_oneof![
        30 => call.prop_map(|call| vec![call]),
        3 => (1..=MAX_STEPS, any::<bool>()).prop_map(move |(step, by_agent)| vec![pay(step, by_agent), confirm.clone()]),
        3 => Just(vec![Call::Renew(newest), Call::Expire, Call::Lease]),
        1 => submit().prop_map(move |submit| vec![
            Call::Flush,
            submit,
            Call::Lease,
            pay(1, false),
            Call::Reconcile { found: vec![Back(1)], skipped: 0 },
            Call::ClaimAgain { lease: newest, claim: newest },
        ]),
    ];
    (submit(), vec(phrase, 1..MAX_PHRASES)).prop_map(|(first, rest)| [vec![first, Call::Lease], rest.concat()].concat())
}

fn reason<T>(answer: Result<T, Failure>) -> Result<T, Reason> {
    answer.map_err(|failure| failure.reason)
}

/// Without what the model leaves out.
fn plain(entry: Entry) -> Entry {
    Entry { why: String::new(), resolved_by: String::new(), claimed_ms: 0, ..entry }
}

fn in_order(entries: impl IntoIterator<Item = Entry>) -> Vec<Entry> {
    let mut entries: Vec<Entry> = entries.into_iter().map(plain).collect();
    entries.sort_by_key(|entry| entry.number);
    entries
}

/// `expected` supplies what a document does not show.
fn as_modelled(document: RunDocument, expected: &Run) -> Run {
    let reused_from = Some(document.reused_from).filter(|id| !id.is_empty());
    Run {
        id: document.id,
        phase: document.phase,
        token: document.token,
        attempts: document.attempts,
        has_started: document.started_ms.is_some(),
        ending: Ending { reason: document.reason, failed_step: document.failed_step, reused_from, ..Ending::default() },
        last_entry: document.last_entry,
        safe_to_retry: document.safe_to_retry,
        ..expected.clone()
    }
}

struct Pair<'a> {
    real: &'a State,
    model: Redis,
    runs: Vec<String>,
    leases: Vec<Lease>,
    claims: Vec<Entry>,
    /// The claims that were written, as the store would hold them.
    objects: Vec<Entry>,
}

impl Pair<'_> {
    async fn call(&mut self, call: Call) {
        let Self { real, model, runs, leases, claims, objects } = self;
        let sealed = |has_checkpoint: bool| has_checkpoint.then(|| "checkpoint".to_owned());
        let next_claim = format!("claim{}", claims.len());
        match call {
            Call::Submit { request, spec, dry_run } => {
                let run = Run { id: format!("run{}", runs.len()), request, spec, dry_run, ..Run::default() };
                runs.push(run.id.clone());
                let answer = reason(real.submit(&run.document(), "spec", None).await);
                let id = |submitted| match submitted {
                    Submitted::Before(id) => id,
                    Submitted::Now(snapshot) => snapshot.run.id,
                };
                assert_eq!(answer.map(id), model.submit(run));
            }
            Call::Lease => {
                let leased = real.lease_one().await;
                // The token is Redis's clock, so the model is told the time. It still demands a rising token.
                let expected = model.lease(leased.as_ref().map_or(0, |leased| leased.run.token));
                assert_eq!(leased.as_ref().map(|leased| leased.run.lease()), expected.map(|run| run.lease()));
                if let Some(leased) = leased {
                    leases.push(leased.run.lease());
                    assert_eq!(Ledger { last_run: String::new(), ..leased.ledger }, model.ledger);
                    assert_eq!(in_order(leased.entries.into_values()), model.entries);
                    assert_eq!(leased.checkpoints.into_keys().collect::<BTreeSet<_>>(), model.checkpoints);
                }
            }
            Call::Renew(lease) => {
                let lease = lease.of(leases);
                let renewal = real.renew(std::slice::from_ref(&lease), LEASE_TIME).await.unwrap().remove(0);
                assert_eq!(renewal.remaining.map(|_| renewal.cancelled), model.renew(&lease).ok());
            }
            Call::Claim { lease, step, kind, by_agent, has_checkpoint } => {
                let (lease, entry) =
                    (lease.of(leases), Entry { id: next_claim, step, kind, by_agent, ..Entry::default() });
                let answer = reason(real.claim(&lease, &entry, sealed(has_checkpoint)).await);
                objects.extend(answer.iter().map(|claimed| plain(claimed.entry.clone())));
                let expected = model.claim(&lease, &entry, has_checkpoint);
                assert_eq!(answer.map(|claimed| (plain(claimed.entry), claimed.objects)), expected);
                claims.push(entry);
            }
            Call::ClaimAgain { .. } if claims.is_empty() => {}
            Call::ClaimAgain { lease, claim } => {
                let (lease, entry) = (lease.of(leases), claim.of(claims));
                let answer = reason(real.claim(&lease, &entry, sealed(true)).await);
                let expected = model.claim(&lease, &entry, true);
                assert_eq!(answer.map(|claimed| (plain(claimed.entry), claimed.objects)), expected);
            }
            Call::Withdraw(lease) => {
                let lease = lease.of(leases);
                let answer = reason(real.settle(&lease, &next_claim, EffectState::NotSent, "why", None).await);
                assert_eq!(answer, model.settle(&lease, &next_claim, EffectState::NotSent, false));
            }
            Call::Reconcile { .. } if objects.is_empty() => {}
            Call::Reconcile { found, skipped } => {
                let found: Vec<Entry> = found.iter().map(|object| object.of(objects)).collect();
                let last = skipped + found.len() as u32;
                assert_eq!(real.reconcile(LEDGER, &found, last).await, Ok(model.reconcile(&found, last)));
            }
            Call::Settle { lease, claim, state, has_checkpoint } => {
                let (lease, id) = (lease.of(leases), claim.of(objects).id);
                let answer = reason(real.settle(&lease, &id, state, "why", sealed(has_checkpoint)).await);
                assert_eq!(answer, model.settle(&lease, &id, state, has_checkpoint));
            }
            Call::EndAttempt { lease, reason: why, reused_from } => {
                let (lease, reused_from) = (lease.of(leases), reused_from.map(|run| run.of(runs)));
                let ending = Ending { reason: why, failed_step: MAX_STEPS + 1, reused_from, ..Ending::default() };
                assert_eq!(reason(real.end_attempt(&lease, &ending).await), model.end_attempt(&lease, &ending));
            }
            Call::Expire => {
                if let Some(holder) = model.holder() {
                    let mut make_due = redis::cmd("ZADD");
                    real.query::<()>(make_due.arg(key(&["due", POOL])).arg("XX").arg(0).arg(&holder.id)).await.unwrap();
                }
                assert_eq!(real.expire(POOL, 10).await, Ok(model.expire()));
            }
            Call::Cancel(run) => {
                real.cancel(&[run.of(runs)], &Filter::default(), "cancelled").await.unwrap();
                model.cancel(&run.of(runs));
            }
            Call::Resolve { claim, happened } => {
                let id = claim.of(objects).id;
                let answer = reason(real.resolve(&id, happened, "operator", "why").await);
                assert_eq!(answer.map(plain), model.resolve(&id, happened));
            }
            Call::Flush => {
                real.query::<()>(&redis::cmd("FLUSHALL")).await.unwrap();
                *model = Redis::default();
            }
        }
    }

    async fn read<T: redis::FromRedisValue>(&self, command: &str, parts: &[&str]) -> T {
        self.real.query(redis::cmd(command).arg(key(parts))).await.unwrap()
    }

    async fn compare(&self) {
        let model = &self.model;
        for run in &model.runs {
            let text: String = self.read("GET", &["run", &run.id]).await;
            assert_eq!(&as_modelled(serde_json::from_str(&text).unwrap(), run), run);
        }
        let in_phase = |phase| model.runs.iter().filter(|run| run.phase == phase).count() as u32;
        let load = self.real.loads(POOL).await.unwrap().pop().unwrap_or_default();
        assert_eq!((load.queued, load.running), (in_phase(Phase::Queued), in_phase(Phase::Running)));
        let entries: Vec<String> = self.read("HVALS", &["entries", LEDGER]).await;
        assert_eq!(in_order(entries.iter().map(|text| serde_json::from_str(text).unwrap())), model.entries);
        assert_eq!(self.read::<BTreeSet<String>>("HKEYS", &["checkpoints", LEDGER]).await, model.checkpoints);

        let unknown: BTreeSet<&String> = model.entries.iter().filter(|it| is_unknown(it)).map(|it| &it.id).collect();
        let listed = self.real.scan(Index::OldestUnknown(""), "", 2 * MAX_PHRASES).await.unwrap();
        assert_eq!(listed.iter().map(|(id, _)| id).collect::<BTreeSet<_>>(), unknown);

        let Some(text) = self.read::<Option<String>>("GET", &["ledger", LEDGER]).await else {
            return assert_eq!(model, &Redis::default());
        };
        assert_eq!(Ledger { last_run: String::new(), ..serde_json::from_str(&text).unwrap() }, model.ledger);
        let ledger: serde_json::Value = serde_json::from_str(&text).unwrap();
        assert_eq!(ledger["objects"], model.objects);
        assert_eq!(ledger["holder"].as_str(), model.holder().map(|run| run.id.as_str()));
        let expires = self.read::<i64>("TTL", &["ledger", LEDGER]).await > 0;
        assert_eq!(expires, model.holder().is_none() && unknown.is_empty());
    }
}

#[test]
fn the_lua_answers_and_stores_as_the_model_does() {
    let server = RedisServer::start(&[]);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let real = runtime.block_on(State::connect(&server.options())).unwrap();
    let config = Config {
        cases: CASES,
        rng_seed: RngSeed::Fixed(SEED),
        failure_persistence: None,
        max_shrink_iters: 500,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&calls(), |calls| {
        let mut pair = Pair {
            real: &real,
            model: Redis::default(),
            runs: vec![],
            leases: vec![],
            claims: vec![],
            objects: vec![],
        };
        runtime.block_on(async {
            for call in [Call::Flush].into_iter().chain(calls) {
                pair.call(call).await;
                pair.compare().await;
            }
        });
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
}
