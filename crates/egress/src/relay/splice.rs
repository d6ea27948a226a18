//! Joins two sockets inside the kernel, for traffic that the relay does not read.

use std::io;
use std::time::Duration;

use rustix::net::Shutdown;
use rustix::pipe::{PipeFlags, SpliceFlags, splice};
use tokio::io::Interest;
use tokio::net::TcpStream;

const PIPE_SIZE: usize = 1 << 20;
/// A quiet connection gives its pipes back, since descriptors and pipe memory are both rationed.
const IDLE_TIMEOUT: Duration = Duration::from_millis(50);

/// Copies until both sides have finished sending.
pub(super) async fn both_ways(one: TcpStream, other: TcpStream) -> io::Result<()> {
    tokio::try_join!(one_way(&one, &other), one_way(&other, &one)).map(drop)
}

async fn one_way(from: &TcpStream, to: &TcpStream) -> io::Result<()> {
    let flags = SpliceFlags::NONBLOCK;
    loop {
        from.readable().await?;
        let (outlet, inlet) = rustix::pipe::pipe_with(PipeFlags::CLOEXEC)?;
        // Past the user's ration the pipe stays small, which is only slower.
        let _ = rustix::pipe::fcntl_setpipe_size(&inlet, PIPE_SIZE);
        let fill = || Ok(splice(from, None, &inlet, None, PIPE_SIZE, flags)?);
        while let Ok(filled) =
            tokio::time::timeout(IDLE_TIMEOUT, from.async_io(Interest::READABLE, fill)).await
        {
            let mut pending = filled?;
            if pending == 0 {
                // A peer that has already gone needs no notice.
                let _ = rustix::net::shutdown(to, Shutdown::Write);
                return Ok(());
            }
            while pending > 0 {
                let drain = || Ok(splice(&outlet, None, to, None, pending, flags)?);
                pending -= to.async_io(Interest::WRITABLE, drain).await?;
            }
        }
    }
}
