//! Standard input for a JSON-RPC server. One SDK ends at a line that is not UTF-8, and the other never answers it.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::thread;

/// From now on, a line that is not JSON arrives as `substitute`, which the SDK answers with a protocol error.
pub fn replace_bad_lines(substitute: &'static str) -> io::Result<()> {
    let client = BufReader::new(std::fs::File::from(io::stdin().as_fd().try_clone_to_owned()?));
    let (filtered, mut server) = io::pipe()?;
    rustix::stdio::dup2_stdin(filtered)?;
    let forward = move || {
        client.split(b'\n').try_for_each(|line| {
            let line = line?;
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
            match serde_json::from_slice::<serde_json::Value>(line) {
                _ if line.is_empty() => Ok(()),
                Ok(_) => server.write_all(&[line, b"\n"].concat()),
                Err(_) => writeln!(server, "{substitute}"),
            }
        })
    };
    thread::Builder::new().name("input".into()).spawn(forward).map(drop)
}
