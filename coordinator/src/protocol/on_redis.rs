//! Single stories on a real Redis and a real store: what is kept and for how long, and claims after lost writes.

use std::time::{Duration, SystemTime};

use paddock_proto::{EffectKind, EffectState, Lease, Reason};
use paddock_shared::random_id;
use tempfile::TempDir;

use super::{
    redis_server::RedisServer,
    scripts::{LEDGER, Run},
};
use crate::{
    ledger,
    retention::{Retention, note_ended},
    state::{Ending, Entry, State, key},
    store::Store,
};

const THIRTY_DAYS_SECONDS: i64 = 30 * 24 * 3600;
const NO_TTL: i64 = -1;

struct Bench {
    state: State,
    store: Store,
    _owned: (RedisServer, TempDir),
}

impl Bench {
    async fn new() -> Self {
        let (server, folder) = (RedisServer::start(&[]), tempfile::tempdir().unwrap());
        let state = State::connect(&server.options()).await.unwrap();
        Self { state, store: Store::open(folder.path().to_str().unwrap()).unwrap(), _owned: (server, folder) }
    }

    async fn start_run(&self, request: u8) -> Lease {
        let run = Run { id: format!("run{request}"), request, ..Run::default() };
        self.state.submit(&run.document(), "spec", None).await.unwrap();
        self.state.lease_one().await.unwrap().run.lease()
    }

    async fn claim(&self, lease: &Lease, entry: &Entry) -> Result<(), Reason> {
        ledger::claim(&self.state, &self.store, lease, entry, None).await.map_err(|failure| failure.reason)
    }

    async fn carry_out(&self, lease: &Lease, entry: &Entry, outcome: EffectState) {
        self.claim(lease, entry).await.unwrap();
        self.state.settle(lease, &entry.id, outcome, "", None).await.unwrap();
    }

    async fn flush(&self) {
        self.state.query::<()>(&redis::cmd("FLUSHALL")).await.unwrap();
    }

    async fn ttls(&self) -> [i64; 2] {
        let ttl = async |part| self.state.query(redis::cmd("TTL").arg(key(&[part, LEDGER]))).await.unwrap();
        [ttl("ledger").await, ttl("entries").await]
    }
}

fn payment(id: &str, step: u32) -> Entry {
    Entry { id: id.to_owned(), step, kind: EffectKind::Pay, ..Entry::default() }
}

#[tokio::test]
async fn a_redis_that_may_evict_keys_is_refused() {
    for policy in ["allkeys-lru", "volatile-ttl"] {
        let server = RedisServer::start(&["--maxmemory-policy", policy]);
        let refusal = State::connect(&server.options()).await.err().unwrap().to_string();
        assert!(refusal.contains(policy) && refusal.contains("noeviction"), "{refusal}");
    }
}

#[tokio::test]
async fn a_settled_ledger_is_kept_for_at_least_thirty_days() {
    let bench = Bench::new().await;
    let lease = bench.start_run(1).await;
    bench.carry_out(&lease, &payment("paid", 1), EffectState::Confirmed).await;
    bench.state.end_attempt(&lease, &Ending::default()).await.unwrap();
    assert!(bench.ttls().await.iter().all(|ttl| *ttl >= THIRTY_DAYS_SECONDS));
}

#[tokio::test]
async fn a_ledger_with_an_unknown_entry_is_kept_until_that_is_resolved() {
    let bench = Bench::new().await;
    let lease = bench.start_run(1).await;
    bench.carry_out(&lease, &payment("doubted", 1), EffectState::Unknown).await;
    bench.state.end_attempt(&lease, &Ending::default()).await.unwrap();
    assert_eq!(bench.ttls().await, [NO_TTL; 2]);

    bench.state.resolve("doubted", true, "operator", "it is on the site").await.unwrap();
    assert!(bench.ttls().await.iter().all(|ttl| *ttl >= THIRTY_DAYS_SECONDS));
}

#[tokio::test]
async fn a_claim_sent_again_is_refused_once_a_forgotten_one_has_come_back() {
    let bench = Bench::new().await;
    bench.carry_out(&bench.start_run(1).await, &payment("first", 1), EffectState::Confirmed).await;
    bench.flush().await;

    // The first call gets as far as Redis. The forgotten claim comes back before the node sends the second.
    let (lease, second) = (bench.start_run(2).await, payment("second", 1));
    bench.state.claim(&lease, &second, None).await.unwrap();
    ledger::recover(&bench.state, &bench.store, LEDGER).await.unwrap();
    assert_eq!(bench.claim(&lease, &second).await, Err(Reason::EffectUnknown));
}

#[tokio::test]
async fn a_claim_that_outlives_a_flush_does_not_hide_the_claims_before_it() {
    let bench = Bench::new().await;
    let lease = bench.start_run(1).await;
    bench.carry_out(&lease, &payment("first", 1), EffectState::Confirmed).await;

    let second = bench.state.claim(&lease, &payment("second", 2), None).await.unwrap().entry;
    bench.flush().await;
    bench.store.create_claim(2, &second).await.unwrap();
    bench.state.reconcile(LEDGER, &[second], 2).await.unwrap();
    bench.state.resolve("second", false, "operator", "it is not on the site").await.unwrap();

    assert_eq!(bench.claim(&bench.start_run(2).await, &payment("first again", 1)).await, Err(Reason::EffectUnknown));
}

#[tokio::test]
async fn a_claim_behind_an_object_that_was_never_counted_is_granted_when_sent_again() {
    let bench = Bench::new().await;
    let lease = bench.start_run(1).await;
    let abandoned = bench.state.claim(&lease, &payment("abandoned", 1), None).await.unwrap().entry;
    bench.store.create_claim(1, &abandoned).await.unwrap();
    bench.state.settle(&lease, "abandoned", EffectState::NotSent, "", None).await.unwrap();

    assert_eq!(bench.claim(&lease, &payment("next", 1)).await, Err(Reason::Unavailable));
    assert_eq!(bench.claim(&lease, &payment("next", 1)).await, Ok(()));
}

#[tokio::test]
async fn a_claim_that_another_call_has_brought_back_is_not_granted() {
    let bench = Bench::new().await;
    let claimed = bench.state.claim(&bench.start_run(1).await, &payment("late", 1), None).await.unwrap();
    let mut walk = ledger::Walk::begin(claimed.entry, claimed.objects).unwrap();
    walk.advance(bench.store.create_claim(walk.number, &walk.entry).await.unwrap());
    bench.flush().await;
    ledger::recover(&bench.state, &bench.store, LEDGER).await.unwrap();

    let unknown = bench.state.reconcile(LEDGER, &walk.found, walk.number).await.unwrap();
    assert_eq!(walk.verdict(unknown).unwrap_err().reason, Reason::EffectUnknown);
}

#[tokio::test]
async fn claim_objects_outlast_every_run_that_made_one_and_redis_memory_of_their_key() {
    const DAY: Duration = Duration::from_secs(24 * 3600);
    let (bench, start) = (Bench::new().await, SystemTime::now());
    let Bench { state, store, .. } = &bench;
    let ids = [random_id(), random_id()];
    for (step, id) in (1..).zip(&ids) {
        state
            .submit(&Run { id: id.clone(), request: step as u8, ..Run::default() }.document(), "spec", None)
            .await
            .unwrap();
        let lease = state.lease_one().await.unwrap().run.lease();
        bench.carry_out(&lease, &payment(id, step), EffectState::Confirmed).await;
        state.end_attempt(&lease, &Ending { reason: Reason::CheckFailed, ..Ending::default() }).await.unwrap();
        store.put_run(id, &(&state.read_run(id).await.unwrap().unwrap()).into()).await.unwrap();
        note_ended(store, std::slice::from_ref(id), start + DAY * 10 * step).await.unwrap();
    }
    let left_on = async |day: u32| {
        Retention { state, store, time: DAY }.apply(start + DAY * day).await.unwrap();
        let kept = async |id: &String| store.run(id).await.unwrap().is_some();
        (kept(&ids[0]).await, kept(&ids[1]).await, store.claims(LEDGER).await.unwrap().len())
    };
    bench.flush().await;
    assert_eq!(left_on(100).await, (true, true, 2));
    assert_eq!(left_on(105).await, (false, true, 2));
    assert_eq!(left_on(115).await, (false, false, 0));
}
