//! Downloads through the relay, beside a direct one.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use coldframe_testkit::{Run, World, tools};

use super::{Bench, Row};

const SIZE: u64 = 1 << 30;
const ROUNDS: usize = 5;

/// Plain connections get the file by `sendfile`, so that the direct download is as fast as loopback allows.
const SERVER: &str = r#"
import os, socket, ssl, sys, threading
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("server.pem", "server.key")
listener, size, block = socket.create_server(("127.0.0.1", 0)), os.path.getsize("large"), bytes(1 << 20)
print(listener.getsockname()[1], flush=True)
threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0))).start()
while True:
    client = listener.accept()[0]
    if secure := client.recv(1, socket.MSG_PEEK) == b"\x16":
        client = context.wrap_socket(client, server_side=True)
    client.recv(4096)
    client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size)
    if secure:
        for _ in range(size // len(block)):
            client.sendall(block)
    else:
        client.sendfile(open("large", "rb"))
    client.close()
"#;

const MAKE_CERTIFICATE: &str = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
    -subj /CN=site.test -addext subjectAltName=DNS:site.test -addext basicConstraints=CA:FALSE \
    -keyout server.key -out server.pem";

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    for program in ["openssl", "curl", "python3"] {
        tools::apt(program, program);
    }
    let mut world = World::new(&bench.binary);
    world.sh(MAKE_CERTIFICATE).succeeds();
    let roots = world.path("server.pem");
    world.set_env("SSL_CERT_FILE", &roots).set_env("CURL_CA_BUNDLE", &roots);
    File::create(world.path("large"))?.set_len(SIZE)?;

    let mut server =
        world.command("python3").args(["-c", SERVER]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let port =
        BufReader::new(server.stdout.take().context("no pipe")?).lines().next().context("no server")??;
    let rows =
        ["http", "https"].iter().map(|scheme| compare(&world, scheme, &port)).collect::<Result<Vec<_>>>();
    server.wait()?;
    Ok(rows?.into_iter().flatten().collect())
}

/// The ratios here are of speeds, so more is better.
fn compare(world: &World, scheme: &str, port: &str) -> Result<[Row; 2]> {
    let (url, pin) = (format!("{scheme}://site.test:{port}/"), format!("site.test:{port}:127.0.0.1"));
    let service = format!("--service=site.test:{port}=127.0.0.1:{port}");
    let mut direct = world.command("curl");
    direct.args(["--resolve", &pin]);
    let mut opaque = world.coldframe(["exec", &service, "--opaque-host=site.test", "--", "curl"]);
    let mut inspected = world.coldframe(["exec", &service, "--", "curl"]);
    for command in [&mut direct, &mut opaque, &mut inspected] {
        command.args(["-fsS", "-o", "/dev/null", "-w", "%{size_download}", &url]);
    }
    let [direct, opaque, inspected] = super::medians(
        ROUNDS,
        [&mut || download(&mut direct), &mut || download(&mut opaque), &mut || download(&mut inspected)],
    )?;
    let speed = |time: Duration| format!("{:.0} MB/s", SIZE as f64 / 1e6 / time.as_secs_f64());
    Ok([("opaque", opaque), ("inspected", inspected)].map(|(kind, time)| Row {
        measure: format!("Speed of a 1 GiB {} download, {kind} service", scheme.to_uppercase()),
        ours: speed(time),
        peer: format!("{} (direct)", speed(direct)),
        ratio: Some(direct.div_duration_f64(time)),
    }))
}

fn download(command: &mut Command) -> Result<()> {
    let ended = command.run();
    ensure!(ended.status.success() && ended.stdout == SIZE.to_string(), "{ended}");
    Ok(())
}
