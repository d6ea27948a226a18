//! Secrets stay in, stand-ins are swapped toward their host alone, and real values do not come back.

use coldframe_testkit::{Run, World, each_user, tools};

use super::site::Site;
use super::{BINARY, exec};

/// Gives the operator `SITE_TOKEN`, bound to `site.test`, and returns its value.
pub fn bind_secret(world: &mut World) -> String {
    let value = ["made", "up", "7f3a9c1e5b2d"].join("-");
    world.set_env("SITE_TOKEN", &value).configure("secrets.SITE_TOKEN = ['site.test']");
    value
}

/// A token that only its format gives away.
fn vendor_token() -> String {
    ["ghp", "_", "Zx9Qm4Lr7Tk2Vb8Nc3Wd6Hs1Jf5Py0Ga4Ue7"].concat()
}

#[test]
fn a_secret_stops_the_request_wherever_it_lies() {
    let world = &mut World::new(BINARY);
    let (site, token) = (Site::start(world), vendor_token());
    world.write("token", &token);
    world
        .sh("(seq 300000; cat token; echo; seq 1000) > long; gzip -k long; tar czf token.tgz token")
        .succeeds();
    let sends = [
        "curl https://site.test/echo/$(< token)",
        "curl http://site.test/echo -G --data-urlencode \"note=key=$(< token)\"",
        "curl https://site.test/echo -H \"X-Note: $(< token)\"",
        "curl https://site.test/echo -u me:$(< token)",
        "curl https://site.test/echo -F file=@token",
        "curl https://site.test/echo -T long",
        "curl https://site.test/echo -T long.gz -H 'Content-Encoding: gzip'",
        "curl https://site.test/echo -T token.tgz",
        "(head -c 9 token; sleep 0.2; tail -c +10 token) | curl https://site.test/echo -T -",
    ];
    for send in sends {
        exec(world, &site.services(), &format!("{send} -s || true"))
            .refused("SECRET_LEAK", "site.test")
            .ended
            .exits(0);
    }
    assert!(!site.received().contains(&token[..9]));
    assert_eq!(site.received().matches(" /echo").count(), 2, "only streamed bodies are begun");
}

#[test]
fn a_body_that_cannot_be_read_is_not_sent() {
    let world = &mut World::new(BINARY);
    let site = Site::start(world);
    let script = "for coding in br gzip; do
        curl -so /dev/null -w '%{http_code} ' -d text -H \"Content-Encoding: $coding\" https://site.test/echo; done";
    assert_eq!(exec(world, &site.services(), script).clean(), "415 400 ");
    assert_eq!(site.received(), "");
}

#[test]
fn a_stand_in_becomes_real_only_at_its_host() {
    each_user(BINARY, |world| {
        let (site, value) = (Site::start(world), bind_secret(world));
        let send = |host: &str| {
            format!(
                r#"url=https://{host}/echo
                curl -fsSi $url?key=$SITE_TOKEN -H "Authorization: Bearer $SITE_TOKEN"
                curl -fsSi $url -u me:$SITE_TOKEN -d secret=$SITE_TOKEN
                curl -fsS $url --json "{{\"key\":\"$SITE_TOKEN\",\"log\":\"key is $SITE_TOKEN\"}}""#
            )
        };
        exec(world, &site.services(), &send("other.test")).clean();
        assert!(!site.received().contains(&value));

        let echoed = exec(world, &site.services(), &send("site.test")).clean();
        for place in ["?key=", "Bearer ", "me:", "secret=", "\"key\":\""] {
            assert!(site.received().contains(&format!("{place}{value}")), "{place} in {}", site.received());
        }
        assert_eq!(site.received().matches(&value).count(), 5);
        let login = world.sh(&format!("printf me:{value} | base64")).succeeds();
        assert!(!echoed.contains(&value) && !echoed.contains(&login[4..24]), "{echoed}");
        assert!(echoed.contains("X-Echo: Bearer coldframe-stand-in-"), "{echoed}");

        let compressed = "curl -s --compressed -H \"X-Key: $SITE_TOKEN\" https://site.test/echo-gzip";
        assert!(exec(world, &site.services(), compressed).clean().contains("repeats a secret"));
    });
}

#[test]
fn a_known_value_goes_only_to_its_host_in_any_spelling() {
    let world = &mut World::new(BINARY);
    let (site, value) = (Site::start(world), bind_secret(world));
    world.write("notes", format!("the token is {value}\n"));
    for send in ["cat notes", "base64 notes"] {
        let script = format!("{send} | curl -s --data-binary @- https://other.test/echo");
        let outcome =
            exec(world, &site.services(), &script).refused("SECRET_LEAK", "SITE_TOKEN to other.test");
        assert!(outcome.ended.stdout.contains("SECRET_LEAK"), "{}", outcome.ended);
    }
    assert_eq!(site.received(), "");
    exec(world, &site.services(), "curl -fs -T - https://site.test/echo < notes").clean();
    assert!(site.received().contains(&value));
}

#[test]
fn the_suggested_grant_lets_a_token_out() {
    let world = &mut World::new(BINARY);
    let (site, token) = (Site::start(world), vendor_token());
    world.set_env("GITHUB_TOKEN", &token);
    let script = format!("curl -fs -H 'X-Key: {token}' https://site.test/hello");
    exec(world, &site.services(), &script).refused("SECRET_LEAK", "site.test").grant(world);
    assert_eq!(exec(world, &site.services(), &script).clean(), "hello\n");
}

#[test]
fn a_token_that_a_server_issued_goes_where_it_was_meant_to() {
    let world = &mut World::new(BINARY);
    let (site, token) = (Site::start(world), vendor_token());
    world.write(site.folder.join("link"), format!("https://other.test/hello?signature={token}"));
    assert_eq!(exec(world, &site.services(), "curl -fsSL https://site.test/signed-link").clean(), "hello\n");

    world.write(site.folder.join("token"), &token);
    let script = r#"token=$(curl -fsS --compressed https://site.test/token | cut -d'"' -f4)
        for host in site other; do curl -fs -H "Authorization: Bearer $token" https://$host.test/hello; done"#;
    assert_eq!(
        exec(world, &site.services(), script).refused("SECRET_LEAK", "other.test").ended.stdout,
        "hello\n"
    );
}

#[test]
fn websocket_messages_are_screened_both_ways() {
    let python = tools::pip(&["websockets==15.0.1"]);
    let world = &mut World::new(BINARY);
    let (site, value, token) = (Site::start(world), bind_secret(world), vendor_token());
    world.add_to_path(python).write("token", &token);
    let script = r#"python3 -c 'import os
from websockets.sync.client import connect
login = {"Authorization": os.environ["SITE_TOKEN"]}
with connect("wss://site.test/", additional_headers=login, open_timeout=None) as socket:
    print(socket.recv() == os.environ["SITE_TOKEN"])
    socket.send(["in ", "parts"])
    print(socket.recv())
    token = open("token").read()
    socket.send([token[:9], token[9:]])
    print(socket.recv())'"#;
    let outcome = exec(world, &site.services(), script).refused("SECRET_LEAK", "site.test");
    assert_eq!(outcome.ended.stdout, "True\nin parts\n");
    assert!(site.received().contains(&value) && !site.received().contains(&token[..9]));
}
