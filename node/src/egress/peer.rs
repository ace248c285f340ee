//! Keeps the machine's other users out of a run's proxy, which would add the run's headers to their requests.
//! Linux says who owns the other end of a loopback connection (`sock_diag(7)`).

use std::{
    io::{self, Read},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    sync::LazyLock,
};

use nix::unistd::Uid;
use socket2::{Domain, Socket, Type};

use crate::browser::browser_user;

const AF_NETLINK: i32 = 16;
const NETLINK_SOCK_DIAG: i32 = 4;
const SOCK_DIAG_BY_FAMILY: [u8; 2] = 20u16.to_ne_bytes();
const NLM_F_REQUEST: [u8; 2] = 1u16.to_ne_bytes();
const REQUEST_BYTES: u32 = 72;
/// `AF_INET` and `IPPROTO_TCP`, with no extensions.
const TCP_OVER_IPV4: [u8; 4] = [2, 6, 0, 0];
/// Of `idiag_uid`, counted from the start of the message.
const UID_OFFSET: usize = 80;

/// The user that the browser runs as. Nothing where the system does not tell who owns a connection.
static BROWSER_USER: LazyLock<Option<u32>> = LazyLock::new(|| {
    let try_out = || {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let stream = TcpStream::connect(listener.local_addr()?)?;
        owner(stream.local_addr()?, stream.peer_addr()?)
    };
    try_out()
        .inspect_err(|error| tracing::warn!(%error, "any user of this machine can connect to a run's proxy"))
        .ok()?;
    Some(browser_user().ok().flatten().map_or(Uid::effective(), |user| user.uid).as_raw())
});

pub fn is_the_browsers_user(peer: SocketAddr, proxy: SocketAddr) -> bool {
    BROWSER_USER.is_none_or(|user| owner(peer, proxy).is_ok_and(|owner| owner == user))
}

/// The kernel answers within the call that asks, so nothing here waits.
fn owner(from: SocketAddr, to: SocketAddr) -> io::Result<u32> {
    let (SocketAddr::V4(from), SocketAddr::V4(to)) = (from, to) else { return Err(io::ErrorKind::Unsupported.into()) };
    let header = [&REQUEST_BYTES.to_ne_bytes()[..], &SOCK_DIAG_BY_FAMILY, &NLM_F_REQUEST, &[0; 8]].concat();
    let (every_state, any_interface, no_cookie, padding) = ([0xff; 4], [0; 4], [0xff; 8], [0; 12]);
    let ports = [from.port().to_be_bytes(), to.port().to_be_bytes()].concat();
    let addresses = [&from.ip().octets()[..], &padding, &to.ip().octets(), &padding].concat();
    let mut socket = Socket::new(Domain::from(AF_NETLINK), Type::DGRAM, Some(NETLINK_SOCK_DIAG.into()))?;
    socket.set_nonblocking(true)?;
    socket
        .send(&[&header[..], &TCP_OVER_IPV4, &every_state, &ports, &addresses, &any_interface, &no_cookie].concat())?;
    let mut reply = [0; 512];
    let length = socket.read(&mut reply)?;
    let uid =
        reply[..length].get(UID_OFFSET..).and_then(<[u8]>::first_chunk).filter(|_| reply[4..6] == SOCK_DIAG_BY_FAMILY);
    uid.map(|uid| u32::from_ne_bytes(*uid)).ok_or_else(|| io::ErrorKind::NotFound.into())
}
