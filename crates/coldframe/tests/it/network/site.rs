//! A web server outside the jail, with a certificate from an authority of the test's own.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use coldframe_testkit::{Run, World, tools};

const MAKE_CERTIFICATES: &str = "
    new='openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256'
    $new -subj /CN=authority -keyout authority.key -out authority.pem
    $new -subj /CN=site -keyout server.key -out server.pem -CA authority.pem -CAkey authority.key \
        -addext basicConstraints=CA:FALSE -addext 'subjectAltName=DNS:site.test,DNS:other.test,DNS:*.site.test'";

pub struct Site {
    pub folder: PathBuf,
    pub http: u16,
    pub https: u16,
    server: Child,
}

impl Site {
    pub fn install_tools() {
        for program in ["openssl", "curl", "python3"] {
            tools::apt(program, program);
        }
    }

    /// On free loopback ports.
    pub fn start(world: &mut World) -> Self {
        Self::start_at(world, ["127.0.0.1", "0", "0"])
    }

    /// Takes an address and its HTTP and HTTPS ports. The world's operator trusts the site from here on.
    pub fn start_at(world: &mut World, place: [&str; 3]) -> Self {
        Self::install_tools();
        let folder = world.sibling().join("site");
        world.write(folder.join("www/hello"), "hello\n");
        world.sh(MAKE_CERTIFICATES).current_dir(&folder).succeeds();
        world.set_env("SSL_CERT_FILE", folder.join("authority.pem"));
        let mut python = world.command("python3");
        python.args(["-c", include_str!("server.py")]).arg(&folder).args(place);
        let mut server = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let ports = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (http, https) = ports.split_once(' ').unwrap();
        Self { folder, http: http.parse().unwrap(), https: https.parse().unwrap(), server }
    }

    /// The flags that present it as `site.test` and `other.test`, on the usual ports.
    pub fn services(&self) -> Vec<String> {
        let ports = [(80, self.http), (443, self.https)];
        let each =
            |name| ports.map(|(inside, outside)| format!("--service={name}:{inside}=127.0.0.1:{outside}"));
        [each("site.test"), each("other.test")].concat()
    }

    /// Every request line, header and body so far.
    pub fn received(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.folder.join("received")).unwrap()).into_owned()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        // Waiting closes its input, at which it ends.
        self.server.wait().unwrap();
    }
}
