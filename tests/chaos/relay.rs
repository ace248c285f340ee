//! The link between a farm's nodes and its coordinator: a TCP relay that can fail.

use paddock_shared::task::{self, Task};
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};

use crate::harness::RUNTIME;

#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    Whole,
    /// Connections are closed, and so are new ones.
    Cut,
    /// Calls arrive and their answers do not. A connection that has lost bytes is closed when this ends.
    OneWay,
}

pub struct Relay {
    pub url: String,
    link: watch::Sender<Link>,
    _serving: Task,
}

impl Relay {
    pub fn start(server: &str) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (server, (link, state)) = (server.trim_start_matches("http://").to_owned(), watch::channel(Link::Whole));
        let _runtime = RUNTIME.enter();
        let serving = task::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((node, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                connections.spawn(carry(node, server.clone(), state.clone()));
            }
        });
        Self { url, link, _serving: serving }
    }

    pub fn set(&self, link: Link) {
        self.link.send_replace(link);
    }
}

async fn carry(mut node: TcpStream, server: String, mut link: watch::Receiver<Link>) -> io::Result<()> {
    let mut coordinator = TcpStream::connect(server).await?;
    node.set_nodelay(true)?;
    coordinator.set_nodelay(true)?;
    let ((mut from_node, mut to_node), (mut from_coordinator, mut to_coordinator)) =
        (node.split(), coordinator.split());
    let mut direction = link.clone();
    let answers = async {
        let mut bytes = [0; 8192];
        loop {
            let count = from_coordinator.read(&mut bytes).await?;
            if count == 0 || *direction.borrow() == Link::OneWay {
                let _ = direction.wait_for(|link| *link != Link::OneWay).await;
                return Ok(());
            }
            to_node.write_all(&bytes[..count]).await?;
        }
    };
    tokio::select! {
        biased;
        _ = link.wait_for(|link| *link == Link::Cut) => Ok(()),
        ended = io::copy(&mut from_node, &mut to_coordinator) => ended.map(drop),
        ended = answers => ended,
    }
}
