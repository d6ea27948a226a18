//! Which values are secrets, and what becomes of the files that hold them.

use std::fs;
use std::process::Command;

use coldframe_hostfs::workspace::worktrees_dir;
use coldframe_testkit::Run;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// A `.env` file with `*` for each secret.
fn starred(file: &str) -> String {
    let spans = settings::spans(file.as_bytes(), Backticks::Quote, |name| name == "BOUND");
    String::from_utf8(spliced(file.as_bytes(), spans.into_iter().map(|span| (span.range, "*")))).unwrap()
}

#[test]
fn only_the_secret_values_of_a_file_change() {
    for (file, shown) in [
        ("\u{feff}API_KEY=abc\r\nPORT=80\r\n", "\u{feff}API_KEY=*\r\nPORT=80\r\n"),
        ("export  db_password = 'a b#c' # mine\n", "export  db_password = '*' # mine\n"),
        ("TOKEN=a#b  # note\nSECRET=\"a\\\"b\"", "TOKEN=*  # note\nSECRET=\"*\""),
        ("PRIVATE_KEY=\"one\ntwo=2\nthree\"\nDEBUG=1\n", "PRIVATE_KEY=\"*\"\nDEBUG=1\n"),
        ("# OLD_TOKEN=abc\n#PGPASSWORD=abc\n", "# OLD_TOKEN=*\n#PGPASSWORD=*\n"),
        ("NAME=\"unclosed\nTOKEN=abc\nOTHER=\"\n", "NAME=\"unclosed\nTOKEN=*\nOTHER=\"\n"),
        ("TOKEN=\"unclosed\nPORT=80\n", "TOKEN=*\nPORT=80\n"),
        ("DATABASE_URL=postgres://app:hunter2@db/app\n", "DATABASE_URL=postgres://app:*@db/app\n"),
        ("BOUND=1\nSECRET_KEY_BASE=abc\nSMTP_PASS=abc\n", "BOUND=*\nSECRET_KEY_BASE=*\nSMTP_PASS=*\n"),
        ("WEBHOOK=Qm7Xc2LpZ9vT4Qm7Xc2LpZ9vT4\n", "WEBHOOK=*\n"),
        ("//mirror.test/:_authToken=abc\n", "//mirror.test/:_authToken=*\n"),
        (
            "npmAuthToken: \"abc\"\n  <password>abc</password>\n",
            "npmAuthToken: \"*\"\n  <password>*</password>\n",
        ),
        ("set -gx GH_TOKEN abc\rPORT=80\r", "set -gx GH_TOKEN *\rPORT=80\r"),
    ] {
        assert_eq!(starred(file), shown);
    }
}

#[test]
fn plain_settings_stay() {
    let file = "PWD=/work\nOLDPWD=/\nAUTHOR=me\nTOKEN=\nTOKEN= # none yet\nTOKEN=${OTHER}\nexport TOKEN=$(pass x)\n\
        TOKEN_URL=https://example.test/t\nMAX_TOKENS=4096\nTOKENIZERS_PARALLELISM=false\nUSE_AUTH=true\n\
        SORT_KEY=name\nPASSWORD_MIN_LENGTH=12\nSSL_KEY=./certs/key.pem\nKEYBOARD=us\nCOMPASS=north\n\
        STRIPE_PUBLISHABLE_KEY=pk_test_0123456789\nGIT_CONFIG_KEY_0=url.h2.insteadof\nJWT_EXPIRES_IN=7d\n\
        RELEASE=3fa91c07be53fa91c07be53fa91c07be53fa91c0\nTENANT=3fa91c07-be53-fa91-c07b-e53fa91c07be\n\
        TOKEN=coldframe-stand-in-0123456789abcdef\n# The token is set below.\n";
    assert_eq!(starred(file), file);
}

/// Each line of `file` loses what lies between `«` and `»` and nothing else, whatever its line ends and BOM.
fn assert_masks_the_marked(file: &str) {
    for marked in file.lines().map(str::trim_start) {
        let parts = marked.split(['«', '»']).enumerate();
        let shown: String = parts.map(|(index, part)| if index % 2 == 0 { part } else { "*" }).collect();
        for (bom, end) in [("", "\n"), ("\u{feff}", "\r\n")] {
            let line = marked.replace(['«', '»'], "");
            assert_eq!(starred(&format!("{bom}{line}{end}A=1{end}")), format!("{bom}{shown}{end}A=1{end}"));
        }
    }
}

#[test]
fn quotes_decide_whether_a_value_is_a_reference() {
    assert_masks_the_marked(
        r#"A_PASSWORD=`«x»`
        A_PASSWORD=`«it's "x" #1»` # mine
        A_PASSWORD=«`unclosed»
        B_PASSWORD='«$ECRET1»'
        B_PASSWORD=`«$ECRET1»`
        B_PASSWORD='«$(x)»'
        B_PASSWORD='«$A/b»'
        B_PASSWORD='«${x!}»'
        B_PASSWORD=«$1234AB»
        B_PASSWORD=«$(x9!»
        B_PASSWORD=${OTHER:-«hunter2»}
        B_PASSWORD=${OTHER:-}
        B_PASSWORD=${OTHER:?set it}
        B_PASSWORD="$OTHER"
        B_PASSWORD='${OTHER}'
        URL='postgres://app:«$ECRET»@db/app'
        URL="postgres://app:$OTHER@db/app"
        GREETING=`hello`"#,
    );
    assert_eq!(starred("PRIVATE_KEY=`one\ntwo`\nA=1\n"), "PRIVATE_KEY=`*`\nA=1\n");
}

#[test]
fn backticks_run_a_command_in_a_shells_file_and_a_variable_holds_no_reference() {
    let project = Project::new("echo 'export TOKEN=`pass x`' | tee .env > .envrc");
    assert_eq!(project.masked(&project.secrets()), [".env"]);
    let real = [("A_PASSWORD".into(), "$ECRET1".into()), ("B_PASSWORD".into(), "`x`".into())];
    let secrets = Secrets::discover(&project.workspace, &Policy::default(), real).unwrap();
    for (name, value) in &secrets.environment()[..2] {
        assert!(value.to_string_lossy().starts_with(redact::STAND_IN_PREFIX), "{name:?}");
    }
}

#[test]
fn a_connection_string_loses_only_its_password() {
    assert_masks_the_marked(
        r#"DB=Server=db;User Id=app;Password=«x»;Encrypt=true
        DB="Server=db; User ID=app; password = «a b&c,d» ; Encrypt=true"
        DB=Password=«a b»;Server=db
        DB=Server=db;Password=«123»
        DB='Server=db;Password="«a;""b»";Encrypt=true'
        DB="Server=db;Password=\"«a;b»\";Encrypt=true"
        DB='Server=db;Password=«$ECRET1»'
        DB=Driver={ODBC Driver 18};UID=app;PWD={«a;}}b»};Port=1
        DB=Driver=x;Pwd=«x»;
        DB=jdbc:sqlserver://db:1433;user=app;password=«x»;trustStorePassword=«y»
        DB=jdbc:db2://db:1/app:password=«x»;user=app;
        DB=jdbc:postgresql://db/app?user=app&password=«a;b»&ssl=true
        DB=jdbc:mysql://db/app?password=«x»
        DB=jdbc:oracle:thin:app/«x»@//db:1521/app
        DB="host=db user=app password=«a;b» dbname=app"
        DB="password='«a \' b»' host=db"
        DB="password=«x» host=db"
        DB="host=one,two password=«a,b» user=app"
        DB=Provider=x;Jet OLEDB:Database Password=«a b»;Mode=Read
        DB=Server=db;Password=«{a}b»;Port=1
        DB=${SERVER};Password=«x»;Port=${PORT}
        DB=${OTHER:-app:«x»@tcp(db)/app}
        DB=cache:6380,password=«ab+c=»,ssl=True
        DB=AccountName=app;AccountKey=«abc==»;EndpointSuffix=example.test
        DB=Endpoint=sb://bus.test/;SharedAccessKeyName=Root;SharedAccessKey=«abc=»
        DB=Endpoint=https://conf.test;Id=a;Secret=«abc=»
        API_URL=https://api.test/v1?api_key=«x»&page=2&access_token=«y»
        BLOB_URL=https://blob.test/a?sv=1&sig=«ab%2Bc»&sp=r
        DB=app:«x»@tcp(db)/app
        DB=app:«a@b:c/d?»@tcp(db:3306)/app?parseTime=true&loc=a@b
        DB=app:«x»@unix(/run/db.sock)/app
        DB=app:«x»@/app
        DB=app:«x»@db:5432/app
        DB=mysql://app:«a/b»@tcp(db)/app
        DB=postgres://app:«a/b[1]?»@db/app
        RPC_URL=https://node.test/v3/«3fa91c07be53fa91c07be53fa91c07be»
        JAVA_OPTS="-Xmx1g -Ddb.password=«x» -Da=b"
        OTLP_HEADERS=Authorization=«Basic abc=»,team=a
        KEYS=[{"kty":"oct","k":"«Qm7Xc2LpZ9vT4Qm7X»","kid":"Qm7Xc2LpZ9vT4Qm7Y"}]
        PROXY={"hosts":["a"],"passwords": ["«x»", "«y»"],"tokens":["«3fa91c07be53fa91c»"],"secrets":[]}
        LOGIN={"user":"app","password": "«x»"}"#,
    );
}

#[test]
fn what_only_resembles_a_connection_string_stays() {
    assert_masks_the_marked(
        r#"DB=Server=db;Password=;Integrated Security=true
        DB=Server=db;Password=${DB_PASSWORD};Persist Security Info=False
        DB=Server=db;Password=coldframe-stand-in-0123456789abcdef;Port=1
        DB=app:${DB_PASSWORD}@tcp(db)/app
        DB=app@tcp(db:3306)/app
        DB=postgres://app:password@db/app
        DB=mysql://db/app?allowPublicKeyRetrieval=true&auth=native&key=name&passfile=a
        URL=http://localhost:8080/@scope/name?to=a@b
        URL=https://a.test/x:y@z/w
        REPOSITORY=git@example.test:team/app.git
        IMAGE=app:1.2@sha256:3fa91c07be5
        CONTACT=mailto:me@example.test
        PATH=$PATH:/opt/node@22/bin
        LS_COLORS=di=01;34:*.key=01;32:*.txt=00
        FOUND=$(grep password=x notes)"#,
    );
}

#[test]
fn a_name_is_read_word_by_word_and_with_its_value() {
    assert_masks_the_marked(
        "smtpKey=«abc»
        npmAuthIdent=«abc»
        DBPASS=«abc»
        LDAP_BINDPW=«abc»
        DECRYPTION_KEYS=«abc»
        DB_PASSWORD_PROD=«123456»
        PUBLIC_SITE_SECRET_KEY=«abc»
        ADMIN_PASSWORD_HASH=«abc»
        ERLANG_COOKIE=«abc»
        SESSION_COOKIE=«sid=3fa91c07; a=b»
        MAILER_API=«3fa91c07be53fa91c07be5»
        SESSION_COOKIE=session_id
        SESSION_COOKIE=shop_token
        WALLET_KEYPAIR=«[1,2,3]»
        SERVER_KEY_PAIR=deploy
        STORE_SECRET_KEY_ID=«3fa91c07be53fa91c07b»
        HOOK_AUTH_HEADER=«hunter2!»
        HOOK_AUTH_HEADER=Authorization
        PROXY_AUTH_HEADER=X-Forwarded-Access-Token
        MAILER_API=https://mail.test/v3
        LICENSE=Apache-2.0
        PROXY_BYPASS=localhost
        PW_BROWSER=firefox
        TOKEN_REFRESH_WINDOW=15m
        TOKEN_BUDGET_MAX=200000
        PASSWORD_RESET_PAGE=/account/reset
        TLS_KEY=/no/such/server.key
        CAPTCHA_SITE_KEY=Qm7Xc2LpZ9vT4Qm7Xc2LpZ9vT4",
    );
}

#[test]
fn a_url_loses_its_password_whatever_stands_around_it() {
    assert_masks_the_marked(
        "DB=postgres://<user>:«x1»@<host>:<port>/<database>
        DB=postgres://<user name>:«x1»@db:5432/<database name>
        DB=postgres://app.[USER]:«x1»@db/app
        DB=postgres://${DB_USER}:«x1»@db/app
        DB=postgres://${DB_USER:-app}:«x1»@db/app
        DB=postgres://app:«a/b»@${DB_HOST}/app
        DB=smtp://me+app@example.test:«a/b»@mail:587
        DB=postgres://app:«123/ab»@db/app
        DB=mongodb+srv://app:«1/a+b==»@db/app
        DB=jdbc:mysql://app:«a/b»@db/app
        DB=postgres://${DB_USER:-app}:${DB_PASSWORD}@db/app
        DB=postgres://${DB_USER}:$DB_PASSWORD@db/app
        DB=postgres://db:5432/app?user=me@server
        DB=postgres://[::1]:5432/app?user=me@server
        URL=https://cdn.test:8443/widget@2/index.js
        URL=ssh://git.test:22/app@main",
    );
}

#[test]
fn a_key_is_found_in_a_url_a_header_or_an_option() {
    assert_masks_the_marked(
        r#"ERRORS_DSN=https://«3fa91c07be53fa91c07be5»@errors.test/12
        ALERT_WEBHOOK_URL=https://chat.test/in/«3fa91c07be53fa91c07be5»/send?wait=1
        ALERTS=https://chat.test/hooks/«3fa91c07-be53-fa91-c07b-e53fa91c07be»
        MAINNET_RPC=wss://node.test/«3fa91c07be53fa91c07be5»/
        HEADERS="Authorization: Bearer «3fa91c07be53fa91c07be5.a»"
        CACHE_ARGS="--port 1 --requirepass «abc» --save 60"
        CACHE_ARGS="--no-password --port 1 --token-file a"
        REMOTE=ssh://deploy@git.test/app
        WEBHOOK_URL=https://app.test/api/webhooks/payment-notifications
        ISSUER_URL=https://login.test/3fa91c07-be53-fa91-c07b-e53fa91c07be/v2.0"#,
    );
}

#[test]
fn a_name_may_be_short_foreign_or_in_another_order() {
    assert_masks_the_marked(
        "DB_SENHA=«abc»
        SENHA_BANCO=«abc»
        CONTRASEÑA=«abc»
        CLAVE_SECRETA=«abc»
        CHAVE_API=«abc»
        MOT_DE_PASSE=«abc»
        DB_PASSWORT=«abc»
        DB_PSWD=«abc»
        ADMIN_PW=«abc»
        BOT_TKN=«abc»
        HASHSALT=«abc»
        PASS_DB=«abc»
        PASSWORD_EMAIL=«abc»
        SECRET_HASH=«abc»
        SIGN_KEY_BASE64=«abc»
        ENCRYPTION_IV=«3fa91c07be53fa91»
        STORE_ACCESS_KEY_ID=«3fa91c07be53fa91c07b»
        // OLD_TOKEN=«abc»
        PASS_THROUGH=headers
        PASSWORD_RESET_EMAIL=help@example.test
        TIMEOUT_SEC=3600
        MAX_OUTPUT_TOKEN=4096
        TOKEN_SYMBOL=ABC
        PURGE_AUTH=0 20 * * *",
    );
}

#[test]
fn a_blob_of_base64_is_a_secret_under_any_name() {
    assert_masks_the_marked(
        "BLOB=«Qm7Xc2LpZ9/T4Qm7Xc2LpZ9vT4Qm7Xc2»
        BLOB=«base64:Qm7Xc2LpZ9vT4Qm7Xc2LpZ9vT4Q=»
        WEIGHTS=TheOrg/Big-LM-2-7B-Chat-GGUF-Q4KM
        TREASURY=0xAbCdEfAbCdEfAbCdEf12AbCdEfAbCdEfAbCdEf34",
    );
}

#[test]
fn a_value_that_reads_as_a_name_gets_a_stand_in_but_is_not_sought_in_text() {
    let names = "my_app session_id my-web-app MyApp myApp APP_NAME app.config oauth2_proxy my_app_v2 \
        my_billing_project administrator shop24 billing-report-service postgres oauth2-proxy \
        django_session_id secret_key accessToken CLIENT_SECRET password tokenizer hotkey";
    let secrets = "hunter22 Summer_2024 my_app! correct-horse-battery-staple qmxclpzvtqmxclpz QmXcLpZvTq \
        my-secret-token made-up-key top-secret CANARY_SECRET_VALUE only_on_this_machine not_for_you_all \
        myPassword supersecret";
    let project = Project::new(&format!(
        "mkdir -p shop24 src/billing-report-service
         for value in {names} {secrets}; do echo DB_PASSWORD=$value; done > .env"
    ));
    let found = project.secrets();
    let shown = String::from_utf8(found.masks().remove(0).content).unwrap();
    assert!(shown.lines().all(|line| line.starts_with("DB_PASSWORD=coldframe-stand-in-")), "{shown}");
    let stateless = Redactor::new(known_values([], &[project.workspace.root()]));
    for redactor in [&*found.redactor(), &stateless] {
        assert_eq!(*redactor.text(names), names);
        assert_eq!(redactor.find(secrets.as_bytes()).len(), secrets.split(' ').count());
    }
}

#[test]
fn templates_are_ordinary_files() {
    for name in [".env", ".ENV", ".env.local", ".env-prod", ".env~", "docker.env", ".envrc", ".npmrc"] {
        assert!(is_env_file(name.as_bytes()), "{name}");
    }
    for name in [".env.example", ".env.local.sample", "example.env", ".env.dist", ".environment", "env.py"] {
        assert!(!is_env_file(name.as_bytes()), "{name}");
    }
}

struct Project {
    _folder: tempfile::TempDir,
    workspace: Workspace,
}

impl Project {
    fn new(script: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("work")).unwrap();
        let workspace =
            Workspace::with_home(&folder.path().join("work"), &folder.path().join("home")).unwrap();
        let project = Self { _folder: folder, workspace };
        project.sh(script);
        project
    }

    fn sh(&self, script: &str) {
        let mut sh = Command::new("sh");
        sh.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(self.workspace.root());
        sh.args(["-ec", script]).succeeds();
    }

    fn secrets(&self) -> Secrets {
        Secrets::discover(&self.workspace, &Policy::default(), []).unwrap()
    }

    fn masked(&self, secrets: &Secrets) -> Vec<String> {
        let name = |mask: Mask| mask.path.strip_prefix(self.workspace.root()).unwrap().display().to_string();
        secrets.masks().into_iter().map(name).collect()
    }
}

#[test]
fn a_file_is_tracked_only_if_git_holds_its_content() {
    for (format, version) in [("sha1", 2), ("sha1", 4), ("sha256", 3)] {
        let project = Project::new(&format!(
            "git init -q --object-format={format}; mkdir api apj; touch a-long-name-before-the-others
             echo TOKEN=tracked-1 > api/.env; echo TOKEN=decoy > apj/.env
             git add -N a-long*; git add api apj; git update-index --index-version {version}
             echo TOKEN=the-real-1 > apj/.env"
        ));
        assert_eq!(project.masked(&project.secrets()), ["apj/.env"], "{format} {version}");
        project.sh("echo DEBUG=1 >> api/.env");
        assert_eq!(project.masked(&project.secrets()), ["apj/.env"]);
    }
}

#[test]
fn a_split_index_tracks_what_a_whole_one_does() {
    for (format, version, threads) in [("sha1", 2, 1), ("sha1", 4, 2), ("sha256", 2, 1)] {
        let project = Project::new(&format!(
            "git init -q --object-format={format}; git config splitIndex.maxPercentChange 100
             git config index.threads {threads}; mkdir added changed dropped kept stale untracked
             touch -d 2020-01-01 $(seq -f a%g 200)
             for name in */; do echo TOKEN=$name > $name.env; touch -d 2020-01-01 $name.env; done
             git add a[0-9]* changed dropped kept stale; git update-index --index-version {version} --split-index
             for name in changed/.env stale/.env a1*; do echo TOKEN=new-$name > $name; done
             git add a1* added changed stale; git rm -q --cached dropped/.env; echo TOKEN=stale/ > stale/.env"
        ));
        let masked = project.masked(&project.secrets());
        assert_eq!(masked, ["dropped/.env", "stale/.env", "untracked/.env"], "{format} {version}");
    }
    let project =
        Project::new("git init -q; echo TOKEN=abc > .env; git add .; git update-index --split-index");
    assert_eq!(project.masked(&project.secrets()), [""; 0]);
}

#[test]
fn values_copied_from_the_template_are_no_secrets() {
    let project = Project::new("echo TOKEN=change-me-1 > .env.example; cp .env.example .env");
    assert_eq!(project.masked(&project.secrets()), [""; 0]);
}

#[test]
fn a_cached_survey_finds_what_changed_deep_in_the_tree() {
    let project = Project::new("for n in $(seq 30); do mkdir -p d$n/a/b; done; echo TOKEN=abc > d1/a/.env");
    assert_eq!(project.masked(&project.secrets()), ["d1/a/.env"]);
    assert!(project.workspace.own_state_dir().join("survey").exists());
    project.sh("mv d1 d2/a/b/moved; ln -s d2/a/b/moved d1; echo TOKEN=abc > d9/a/b/.env");
    let secrets = project.secrets();
    assert_eq!(project.masked(&secrets), ["d2/a/b/moved/a/.env", "d9/a/b/.env"]);
    // Enough rounds to pass from sweeping to watching.
    for round in 0..4 {
        project.sh(&format!("mkdir -p new{round}/x; echo TOKEN=abc > new{round}/x/.env"));
        assert_eq!(secrets.masks().len(), 3 + 2 * round);
        project.sh(&format!("echo TOKEN=abc > new{round}/x/.env.local"));
        assert_eq!(secrets.masks().len(), 4 + 2 * round);
    }
}

#[test]
fn a_tasks_copy_of_the_workspace_is_masked_too() {
    let project = Project::new("mkdir api; echo TOKEN=abc > api/.env");
    let secrets = project.secrets();
    assert_eq!(secrets.masks().len(), 1);
    let copy = worktrees_dir(&project.workspace).join("1234abcd/work");
    project.sh(&format!("mkdir -p {0}; cp -r api {0}", copy.display()));
    assert!(secrets.masks().iter().any(|mask| mask.path == copy.join("api/.env") && !mask.editable));
}

#[test]
fn a_linked_file_stays_masked_without_its_link_and_a_link_uncovers_no_store() {
    let project = Project::new(
        "echo TOKEN=abc > settings; ln -s settings .env; mkfifo .env.pipe
         mkdir -p ../home/.aws; printf 'TOKEN=abc\\nuser=me' > ../home/.aws/c; ln -s ../home/.aws/c .env.aws",
    );
    assert_eq!(project.masked(&project.secrets()), ["settings"]);
    project.sh("rm .env");
    assert_eq!(project.masked(&project.secrets()), ["settings"]);
}

#[test]
fn a_file_in_utf_16_or_over_the_limit_shows_no_secret() {
    let project = Project::new(
        "echo TOKEN=hunter22 | iconv -t utf-16 > .env; yes TOKEN=hunter22 | head -c 2000000 > big.env",
    );
    let masks = project.secrets().masks();
    assert!(
        masks[0].content.starts_with(b"TOKEN=coldframe-stand-in-") && masks[1].content.starts_with(b"# This")
    );
    assert!(masks.iter().all(|mask| !mask.editable));
}

#[test]
fn saving_a_mask_restores_its_values_and_never_uncovers_or_loses_one() {
    let project = Project::new("printf 'TOKEN=hunter22\\nPORT=80\\n' > .env");
    let (secrets, path) = (project.secrets(), project.workspace.root().join(".env"));
    let edit = |old: &str, new: &str| {
        let shown = String::from_utf8(secrets.masks().remove(0).content).unwrap();
        secrets.save(&path, shown.replace(old, new).as_bytes())
    };
    assert_eq!(edit("PORT=80", "PORT=81\nTEST_TOKEN=made-up-1").unwrap(), None);
    assert_eq!(fs::read_to_string(&path).unwrap(), "TOKEN=hunter22\nPORT=81\nTEST_TOKEN=made-up-1\n");
    assert!(secrets.masks()[0].content.ends_with(b"=made-up-1\n"));
    assert!(matches!(edit("TOKEN=cold", "PLAIN=cold"), Err(SaveError::Uncovers(_))));

    let report = secrets.save(&path, b"PORT=81\n").unwrap().unwrap();
    let copy = report.rsplit_once(" in ").unwrap().1.trim_end_matches('.');
    assert!(fs::read_to_string(copy).unwrap().contains("hunter22"), "{report}");
    project.sh("echo TOKEN=newer-one >> .env");
    assert!(matches!(secrets.save(&path, b"PORT=82\n"), Err(SaveError::Stale(_))));
}

#[test]
fn state_from_a_newer_coldframe_is_refused() {
    let project = Project::new("true");
    fs::create_dir_all(project.workspace.own_state_dir()).unwrap();
    fs::write(memory::Memory::path(&project.workspace), r#"{"version":2}"#).unwrap();
    let error = Secrets::discover(&project.workspace, &Policy::default(), []).unwrap_err();
    assert!(error.to_string().contains("newer coldframe"), "{error}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_text_before_a_secret_uncovers_it(before in "(TOKEN|A|export |set -x |[=:'\"#<>\\\\ \r\n\t\0é]){0,14}") {
        prop_assert!(!starred(&format!("{before}\nAPI_TOKEN=hunter22\n")).contains("hunter22"), "{before:?}");
    }
}
