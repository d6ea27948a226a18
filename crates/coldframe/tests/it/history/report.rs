//! `report`, as a real browser shows it.

use coldframe_testkit::{loopback_only, tools};

use super::*;

/// Markup that would break out of any place where the report might put it.
fn hostile(place: &str) -> String {
    format!(
        "{place} </title></pre></code></details><img src=x><script>alert(1)</script> &amp; \"' ``` [a](x:y) @all"
    )
}

/// Loads each page in a light, a dark and a narrow frame, and prints what Chromium made of it.
const INSPECTOR: &str = r#"<!doctype html>
<iframe src="report.html" width="1100" style="color-scheme: light"></iframe>
<iframe src="report.html" width="360" style="color-scheme: dark"></iframe>
<iframe src="markdown.html"></iframe>
<script>
onload = () => document.body.replaceChildren("FOUND", JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({ contentDocument: page, contentWindow: view }) => ({
    text: page.body.textContent,
    active: page.querySelectorAll("script, img, a, link, iframe, [src], [href], [style]").length,
    sections: [...page.querySelectorAll("main > section > h2, body > h3")].map(title => title.textContent),
    brightness: Number(view.getComputedStyle(page.body).backgroundColor.match(/\d+/)[0]),
    overflows: page.documentElement.scrollWidth > view.innerWidth,
  }))).replace(/[<>&]/g, sign => "\\u00" + sign.charCodeAt().toString(16)), "FOUND");
</script>"#;

fn inspect(world: &World, chromium: &std::path::Path) -> Value {
    let inspector = world.write("inspector.html", INSPECTOR);
    let mut browser = world.command(chromium);
    browser.args("--headless --disable-gpu --no-first-run --disable-background-networking".split(' '));
    browser
        .args(["--allow-file-access-from-files", "--dump-dom"])
        .args(world.is_root().then_some("--no-sandbox"));
    browser.arg(format!("--user-data-dir={}", world.home().join("chromium").display()));
    let dom = browser.arg(format!("file://{}", inspector.display())).succeeds();
    serde_json::from_str(dom.split("FOUND").nth(1).unwrap()).unwrap()
}

#[test]
fn text_from_users_models_and_tools_stays_text() {
    let (chromium, python) = (tools::apt("chromium", "chromium"), tools::pip(&["markdown-it-py==3.0.0"]));
    loopback_only(|| {
        let world = project();
        let quoted = |place| shlex::try_quote(&hostile(place)).unwrap().into_owned();
        let outside = format!("{}/<img src=y>", world.sibling().display());
        let steps = [
            call("red", json!({"command": format!("{CHECK} # {}", hostile("red"))})),
            call("write", json!({"path": "<img src=z>`", "content": format!("```\n{}\n", hostile("file"))})),
            shell(&format!("printf out%s {}; touch '{outside}'; {FIX}", quoted("put"))),
            json!({"text": format!("\n```\n\n{}", hostile("summary"))}),
        ];
        let model = model(&world, [&hostile("prompt"), &hostile("plan")], &steps);
        world
            .coldframe(["run", "--yes", "--check", CHECK, "--model", &model, &hostile("request")])
            .succeeds();
        coldframe(&world, "report -o report.html").exits(0);
        coldframe(&world, "report -o report.md").exits(0);
        let rendered = world.command(python.join("markdown-it")).arg("report.md").succeeds();
        world.write("markdown.html", format!("<!doctype html><meta charset=utf-8>{rendered}"));

        let found = inspect(&world, &chromium);
        let [light, dark, markdown] = [0, 1, 2].map(|frame| &found[frame]);
        for page in [light, markdown] {
            let text = page["text"].as_str().unwrap();
            let expected = ["request", "prompt", "plan", "red", "file", "summary"].map(hostile);
            for part in expected.iter().map(String::as_str).chain([&outside, "<img src=z>`"]) {
                assert!(text.contains(part), "{part} is not in {text}");
            }
            assert_eq!(page["active"], 0);
        }
        assert!(light["text"].as_str().unwrap().contains(&hostile("output")));
        assert_eq!(
            light["sections"],
            json!(["Summary", "Witness", "Artifacts", "Changes", "Refusals", "Timeline"])
        );
        assert_eq!(markdown["sections"], json!(["Request", "Summary", "Witness", "Refusals", "Changes"]));
        assert!(light["brightness"].as_u64() > Some(200) && dark["brightness"].as_u64() < Some(50));
        assert_eq!([&light["overflows"], &dark["overflows"]], [false, false]);
    });
}
