//! Where each order's run has got to, as the shop and the nodes' boundaries tell it. Runs are held here for a fault.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use paddock_shared::task::{self, Task};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::{UnixListener, UnixStream},
    sync::watch,
    task::JoinSet,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use crate::{
    harness::{PATIENCE, RUNTIME},
    plan::{BOUNDARIES, Point},
    shop::Received,
};

/// A node may speak of a run before its caller has been told the id. After a flush, the caller may never be.
const NAMING_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Order {
    /// One for each time that a farm accepted it.
    pub run_ids: Vec<String>,
    pub hold: Option<Point>,
    pub held_at: Option<Point>,
    /// The shop chooses a reply before it holds it, so it must know of a cut that is to come.
    pub loses_held_reply: bool,
    pub release: CancellationToken,
    /// The boundaries that it has gone beyond.
    pub passed: Vec<Point>,
    pub received: Received,
    pub has_ended: bool,
}

impl Order {
    /// If the run is to wait here, returns what ends the wait.
    pub fn reach(&mut self, point: Point) -> Option<CancellationToken> {
        if self.hold == Some(point) && !self.release.is_cancelled() {
            self.held_at = Some(point);
            return Some(self.release.clone());
        }
        self.passed.push(point);
        None
    }
}

/// Orders are numbered from 0.
#[derive(Clone, Default)]
pub struct Stage(Arc<watch::Sender<Vec<Order>>>);

impl Stage {
    pub fn add(&self, order: Order) -> usize {
        self.0.send_modify(|orders| orders.push(order));
        self.0.borrow().len() - 1
    }

    pub fn order(&self, number: usize) -> Order {
        self.0.borrow()[number].clone()
    }

    pub fn change<T>(&self, number: usize, change: impl FnOnce(&mut Order) -> T) -> T {
        let mut result = None;
        self.0.send_modify(|orders| result = Some(change(&mut orders[number])));
        result.unwrap()
    }

    /// Waits on the orders from `first` on. Giving up is no verdict: a run that hangs is found by its caller.
    pub fn wait(&self, first: usize, holds: impl Fn(&[Order]) -> bool) {
        let mut orders = self.0.subscribe();
        RUNTIME.block_on(async { drop(timeout(PATIENCE, orders.wait_for(|orders| holds(&orders[first..]))).await) });
    }

    /// The orders from `first` on as they stand when `act` is done. None moves past a boundary in between.
    pub fn still(&self, first: usize, act: impl FnOnce()) -> (Vec<Order>, Instant) {
        let orders = self.0.borrow();
        act();
        (orders[first..].to_vec(), Instant::now())
    }

    /// Hears the nodes' boundaries on a Unix socket.
    pub fn listen(&self, socket: &Path) -> Task {
        let _runtime = RUNTIME.enter();
        let (listener, stage) = (UnixListener::bind(socket).unwrap(), self.clone());
        task::spawn(async move {
            let mut calls = JoinSet::new();
            while let Ok((call, _)) = listener.accept().await {
                while calls.try_join_next().is_some() {}
                calls.spawn(stage.clone().hear(call));
            }
        })
    }

    /// The node goes on when the call is dropped.
    async fn hear(self, call: UnixStream) -> Option<()> {
        let mut call = BufReader::new(call).lines();
        let line = call.next_line().await.ok()??;
        let [name, run, step] = line.split(' ').collect::<Vec<_>>().try_into().ok()?;
        let point = Point { boundary: BOUNDARIES.into_iter().find(|known| *known == name)?, step: step.parse().ok()? };
        let find = |orders: &Vec<Order>| orders.iter().rposition(|order| order.run_ids.iter().any(|id| id == run));
        let mut orders = self.0.subscribe();
        let number = find(&*timeout(NAMING_TIME, orders.wait_for(|orders| find(orders).is_some())).await.ok()?.ok()?)?;
        self.change(number, |order| order.reach(point))?.cancelled().await;
        Some(())
    }
}
