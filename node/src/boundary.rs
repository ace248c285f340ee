//! Points in the claim protocol at which the chaos command can hold a run. They are nothing in a normal build.

/// Tells the socket in `PADDOCK_BOUNDARY_SOCKET` the line `NAME RUN STEP`, and ends when that is hung up on.
/// Only the caller waits: the node goes on renewing its leases.
#[cfg(feature = "failpoints")]
pub fn reach(name: &str, run: &str, step: u32) -> impl Future<Output = ()> + use<> {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    let line = format!("{name} {run} {step}\n");
    async move {
        if let Some(path) = std::env::var_os("PADDOCK_BOUNDARY_SOCKET")
            && let Ok(mut socket) = tokio::net::UnixStream::connect(path).await
            && socket.write_all(line.as_bytes()).await.is_ok()
        {
            let _ = socket.read_u8().await;
        }
    }
}

#[cfg(not(feature = "failpoints"))]
pub fn reach(_name: &str, _run: &str, _step: u32) -> impl Future<Output = ()> + use<> {
    std::future::ready(())
}
