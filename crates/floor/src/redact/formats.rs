//! Secrets that can be told by their form.

use super::shape::Class::{Alnum, Assignment, Base64, Digit, Dotted, Hex, Unreserved, Upper, Word};
use super::shape::Part::{AtLeast, Between, Exactly, Random, SecretStarts, Text};
use super::shape::{self, Part};
use super::{Found, Input, Verdict, private_key, url_password};

/// How far before a token `starts_word` looks.
pub(super) const LOOK_BEHIND: usize = 12;
/// How far into a key its mark can end.
const MARK_REACH: usize = 80;

pub(super) struct Format {
    pub(super) name: &'static str,
    pub(super) prefixes: &'static [&'static str],
    body: Body,
}

enum Body {
    Shape(&'static [Part]),
    /// The prefix is a mark inside the key, after this many random bytes.
    Marked(usize, &'static [Part]),
    /// Given the input, the start of the prefix and its end.
    Matcher(fn(Input<'_>, usize, usize) -> Verdict),
}

impl Format {
    /// Where the token would start, given that a prefix lies at `at`.
    pub(super) fn start(&self, at: usize) -> Option<usize> {
        at.checked_sub(self.head())
    }

    fn head(&self) -> usize {
        if let Body::Marked(head, _) = self.body { head } else { 0 }
    }

    /// Judges the token that has `prefix` and would begin at `start`.
    pub(super) fn confirm(&self, prefix: &str, input: Input<'_>, start: usize) -> Verdict {
        let body = start + self.head() + prefix.len();
        match self.body {
            Body::Matcher(matcher) => matcher(input, start, body),
            Body::Shape(parts) if is_distinctive(prefix) || starts_word(&input.bytes[..start]) => {
                shape::matches(parts, input, start, body)
            }
            Body::Marked(head, parts)
                if input.bytes[start..start + head].iter().all(|&byte| is_in_head(byte))
                    && (!shape::is_word(input.bytes[start]) || starts_word(&input.bytes[..start])) =>
            {
                shape::matches(parts, input, start, body)
            }
            Body::Shape(_) | Body::Marked(..) => Verdict::Ordinary,
        }
    }
}

fn is_in_head(byte: u8) -> bool {
    shape::is_word(byte) || matches!(byte, b'+' | b'/' | b'.' | b'~')
}

/// How many of the last of `bytes` may be the start of a key whose mark is still to come.
pub(super) fn unmarked_len(bytes: &[u8]) -> usize {
    bytes.iter().rev().take(MARK_REACH).take_while(|&&byte| is_in_head(byte)).count()
}

/// Whether `prefix` marks a token even in the middle of a word, as after the name of a GitLab server.
fn is_distinctive(prefix: &str) -> bool {
    prefix.len() >= 8 || [".", ":", "gh", "gl"].iter().any(|start| prefix.starts_with(start))
}

/// A word also starts after `\n` or `%3D` in escaped text, after a colour code, and after a diff's `-`.
fn starts_word(before: &[u8]) -> bool {
    match &before[before.len().saturating_sub(LOOK_BEHIND)..] {
        [] | [b'-'] | [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] => true,
        [.., previous, b'-'] => !shape::is_word(*previous),
        [code @ .., b'm' | b'K'] => {
            code.iter().rfind(|byte| !byte.is_ascii_digit() && **byte != b';') == Some(&b'[')
        }
        [.., previous] => !shape::is_word(*previous),
    }
}

/// The formatted secrets in a short value. It builds no table, so start-up can afford it.
pub fn find_formats(bytes: &[u8]) -> Vec<Found<'static>> {
    let mut found: Vec<Found<'_>> = Vec::new();
    let mut at = 0;
    while at + 1 < bytes.len() {
        match may_start(bytes[at], bytes[at + 1]).then(|| format_at(bytes, at)).flatten() {
            Some(mut secret) => {
                at = secret.range.end;
                // What comes before a key's mark may hold another token by chance.
                while let Some(inner) = found.pop_if(|last| last.range.end > secret.range.start) {
                    secret.range.start = secret.range.start.min(inner.range.start);
                }
                found.push(secret);
            }
            None => at += 1,
        }
    }
    found
}

fn format_at(bytes: &[u8], at: usize) -> Option<Found<'static>> {
    prefixes().filter(|(_, prefix)| bytes[at..].starts_with(prefix.as_bytes())).find_map(
        |(format, prefix)| match format.confirm(prefix, Input { bytes, complete: true }, format.start(at)?) {
            Verdict::Secret(range) => Some(Found { range, name: format.name }),
            Verdict::Ordinary | Verdict::Undecided => None,
        },
    )
}

/// Whether `rest` is the beginning of some prefix.
pub(super) fn begins_prefix(rest: &[u8]) -> bool {
    !matches!(*rest, [first, second, ..] if !may_start(first, second))
        && prefixes().any(|(_, prefix)| prefix.as_bytes().starts_with(rest))
}

fn may_start(first: u8, second: u8) -> bool {
    MAY_START[usize::from(first & 0x7f)] >> (second & 0x7f) & 1 == 1
}

pub(super) fn prefixes() -> impl Iterator<Item = (&'static Format, &'static str)> {
    FORMATS.iter().flat_map(|format| format.prefixes.iter().map(move |prefix| (format, *prefix)))
}

/// For each first byte of a prefix, the set of second bytes.
static MAY_START: [u128; 128] = {
    let mut table = [0; 128];
    let mut format = 0;
    while format < FORMATS.len() {
        let mut index = 0;
        while index < FORMATS[format].prefixes.len() {
            let prefix = FORMATS[format].prefixes[index].as_bytes();
            table[prefix[0] as usize] |= 1 << prefix[1];
            index += 1;
        }
        format += 1;
    }
    table
};

const fn token(name: &'static str, prefixes: &'static [&'static str], parts: &'static [Part]) -> Format {
    Format { name, prefixes, body: Body::Shape(parts) }
}

const fn marked(
    name: &'static str,
    head: usize,
    marks: &'static [&'static str],
    parts: &'static [Part],
) -> Format {
    assert!(head + marks[0].len() <= MARK_REACH);
    Format { name, prefixes: marks, body: Body::Marked(head, parts) }
}

const UUID: &[Part] =
    &[Exactly(8, Hex), Text("-"), Exactly(4, Hex), Text("-"), Exactly(4, Hex), Text("-"), Exactly(17, Word)];

/// Each name starts with its vendor. Where two formats match the same bytes, the earlier one names them.
pub(super) static FORMATS: &[Format] = &[
    Format {
        name: "private-key",
        prefixes: &["-----BEGIN ", "---- BEGIN "],
        body: Body::Matcher(private_key::armoured),
    },
    Format { name: "private-key", prefixes: &["Private-Lines: "], body: Body::Matcher(private_key::putty) },
    token("1password-token", &["ops_eyJ"], &[AtLeast(100, Base64)]),
    token("1password-key", &["A3-"], &[Exactly(6, Upper), Text("-"), Between(29, 30, Word)]),
    token("adafruit-key", &["aio_"], &[Random(28, Alnum)]),
    token("adobe-secret", &["p8e-"], &[AtLeast(32, Word)]),
    token("age-key", &["AGE-SECRET-KEY-1", "AGE-SECRET-KEY-PQ-1"], &[AtLeast(58, Upper)]),
    token("airtable-token", &["pat"], &[Exactly(14, Alnum), Text("."), Exactly(64, Hex)]),
    token("alibaba-key", &["LTAI"], &[Between(12, 22, Alnum)]),
    token("anthropic-key", &["sk-ant-"], &[AtLeast(20, Word)]),
    token("apify-token", &["apify_api_"], &[AtLeast(34, Alnum)]),
    token("artifactory-key", &["AKCp"], &[Between(68, 70, Alnum)]),
    token("artifactory-token", &["cmVmdGtuOj"], &[AtLeast(50, Alnum)]),
    token("atlassian-token", &["ATATT3", "ATCTT3"], &[AtLeast(100, Base64)]),
    token("aws-key-id", &["AKIA", "ASIA", "ABIA", "ACCA"], &[Exactly(16, Upper)]),
    token(
        "aws-bedrock-key",
        &["ABSKQmVkcm9ja0FQSUtleS", "ABSKTWFudGxl", "bedrock-api-key-"],
        &[AtLeast(60, Base64)],
    ),
    token(
        "aws-secret",
        &["aws_secret_access_key", "AWS_SECRET_ACCESS_KEY", "SecretAccessKey", "secretAccessKey"],
        &[Between(1, 16, Assignment), SecretStarts, Random(40, Base64)],
    ),
    token(
        "aws-session",
        &["IQoJb3JpZ2lu", "FwoGZXIvYXdz", "FQoGZXIvYXdz", "FQoDYXdz"],
        &[AtLeast(100, Base64)],
    ),
    token("azure-key", &["AccountKey=", "SharedAccessKey="], &[SecretStarts, Random(43, Base64)]),
    marked("azure-key", 52, &["JQQJ9"], &[Exactly(29, Alnum), Text("==")]),
    marked("azure-key", 52, &["JQQJ9"], &[Exactly(27, Alnum)]),
    marked("azure-key", 76, &["+ASt", "ACDb", "+ABa", "+AMC", "APIM"], &[Exactly(6, Base64), Text("==")]),
    marked("azure-key", 44, &["AzFu"], &[Exactly(6, Base64), Text("==")]),
    marked(
        "azure-key",
        33,
        &["+ASb", "+AEh", "+ARm", "AIoT", "AzCa", "AZEG"],
        &[Exactly(6, Base64), Text("=")],
    ),
    marked("azure-key", 42, &["AzSeA", "AzSeB", "AzSeC", "AzSeD"], &[Exactly(5, Alnum)]),
    marked("azure-key", 42, &["+ACRA", "+ACRB", "+ACRC", "+ACRD"], &[Exactly(5, Base64)]),
    marked("azure-entra-secret", 3, &["7Q~", "8Q~"], &[Between(31, 34, Unreserved)]),
    token("bitbucket-password", &["ATBB"], &[AtLeast(32, Base64)]),
    token("brevo-key", &["xkeysib-", "xsmtpsib-"], &[Exactly(64, Hex), Text("-"), AtLeast(16, Alnum)]),
    token(
        "buildkite-token",
        &[
            "bkua_", "bkur_", "bktx_", "bkaa_", "bkaj_", "bkar_", "bkjat_", "bkct_", "bkcqt_", "bkpt_",
            "bkrt_", "bktr_", "bkat_", "bkpat_", "bkps_",
        ],
        &[AtLeast(38, Dotted)],
    ),
    token("cerebras-key", &["csk-"], &[Random(48, Alnum)]),
    token("circleci-token", &["CCIPAT_", "CCIPRJ_"], &[AtLeast(40, Word)]),
    token("clojars-token", &["CLOJARS_"], &[AtLeast(60, Alnum)]),
    token("cloudflare-key", &["v1.0-"], &[Exactly(24, Hex), Text("-"), Exactly(146, Hex)]),
    token("cloudflare-token", &["cfut_", "cfat_", "cfk_"], &[Random(40, Word)]),
    token("contentful-token", &["CFPAT-"], &[AtLeast(43, Word)]),
    token("crates-token", &["cio", "cio_tp_"], &[Exactly(32, Alnum)]),
    token("databricks-token", &["dapi", "dose"], &[Exactly(32, Hex)]),
    token("deno-token", &["ddp_", "ddo_"], &[Random(36, Alnum)]),
    token("digitalocean-token", &["dop_v1_", "doo_v1_", "dor_v1_"], &[AtLeast(64, Hex)]),
    token(
        "discord-webhook",
        &["discord.com/api/webhooks/", "discordapp.com/api/webhooks/"],
        &[AtLeast(17, Digit), Text("/"), SecretStarts, AtLeast(60, Word)],
    ),
    token("docker-token", &["dckr_pat_", "dckr_oat_"], &[AtLeast(27, Word)]),
    token(
        "doppler-token",
        &["dp.pt.", "dp.st.", "dp.ct.", "dp.sa.", "dp.said.", "dp.scim.", "dp.audit."],
        &[AtLeast(40, Dotted)],
    ),
    token("dropbox-token", &["sl."], &[Random(130, Dotted)]),
    token("duffel-token", &["duffel_live_", "duffel_test_"], &[AtLeast(43, Word)]),
    token(
        "dynatrace-token",
        &["dt0"],
        &[Exactly(3, Alnum), Text("."), Between(8, 24, Alnum), Text("."), AtLeast(64, Alnum)],
    ),
    token("easypost-key", &["EZAK", "EZTK"], &[Exactly(54, Alnum)]),
    token("figma-token", &["figd_"], &[AtLeast(40, Word)]),
    token(
        "figma-token",
        &["figd_", "figp_", "figu_", "figo_", "figur_", "figuh_", "figor_", "figoh_"],
        &[Random(38, Base64)],
    ),
    token("flutterwave-key", &["FLWSECK-", "FLWSECK_TEST-", "FLWSECK_LIVE-"], &[AtLeast(32, Word)]),
    token("fly-token", &["fo1_"], &[AtLeast(43, Word)]),
    token("fly-macaroon", &["fm1r_", "fm1a_", "fm2_"], &[AtLeast(100, Base64)]),
    token("frameio-token", &["fio-u-"], &[AtLeast(64, Word)]),
    token("github-token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], &[AtLeast(30, Alnum)]),
    token("github-token", &["github_pat_"], &[AtLeast(50, Word)]),
    token("github-token", &["ghs_"], &[AtLeast(1, Alnum), Text("_eyJ"), AtLeast(30, Dotted)]),
    token(
        "gitlab-token",
        &[
            "glpat-",
            "gldt-",
            "glrt-",
            "glrtr-",
            "glptt-",
            "glcbt-",
            "glft-",
            "gloas-",
            "glsoat-",
            "glagent-",
            "glimt-",
            "glwt-",
            "glffct-",
            "GR1348941",
        ],
        &[AtLeast(20, Dotted)],
    ),
    token("google-key", &["AIza"], &[Exactly(35, Word)]),
    token("google-key", &["AQ."], &[Random(40, Word)]),
    token("google-secret", &["GOCSPX-"], &[AtLeast(28, Word)]),
    token("google-token", &["ya29."], &[AtLeast(40, Dotted)]),
    token("google-token", &["1//0"], &[Random(40, Word)]),
    token("grafana-token", &["glsa_"], &[Exactly(32, Alnum), Text("_"), Exactly(8, Hex)]),
    token("grafana-token", &["glc_eyJ", "eyJrIjoi"], &[AtLeast(40, Base64)]),
    token("groq-key", &["gsk_"], &[AtLeast(48, Alnum)]),
    token("hashicorp-vault-token", &["hvs.", "hvb.", "hvr."], &[Random(24, Word)]),
    token("hashicorp-terraform-token", &[".atlasv1."], &[SecretStarts, AtLeast(60, Word)]),
    token("heroku-key", &["HRKU-"], &[AtLeast(36, Word)]),
    token("hubspot-token", &["pat-na1-", "pat-na2-", "pat-na3-", "pat-eu1-", "pat-ap1-"], UUID),
    token("huggingface-token", &["hf_", "api_org_"], &[Random(34, Alnum)]),
    token("huggingface-token", &["hf_oauth_eyJ", "hf_jwt_eyJ"], &[AtLeast(40, Dotted)]),
    token("langsmith-key", &["lsv2_pt_", "lsv2_sk_"], &[Exactly(32, Hex), Text("_"), Exactly(10, Hex)]),
    token("linear-key", &["lin_api_", "lin_oauth_"], &[AtLeast(40, Alnum)]),
    token("mailgun-key", &["key-"], &[Exactly(32, Alnum)]),
    token("mapbox-token", &["sk.eyJ", "tk.eyJ"], &[AtLeast(20, Word), Text("."), AtLeast(20, Word)]),
    token("meta-token", &["EAAM", "EAAC", "EAAG", "EAAB"], &[Between(90, 400, Alnum)]),
    token("meta-token", &["EAA"], &[Random(150, Alnum)]),
    token("netlify-token", &["nfp_"], &[AtLeast(36, Alnum)]),
    token("netlify-token", &["nfc_", "nfo_", "nfu_", "nfb_"], &[Random(36, Alnum)]),
    token("newrelic-key", &["NRAK-", "NRII-", "NRIQ-"], &[AtLeast(27, Word)]),
    token("notion-token", &["ntn_"], &[AtLeast(46, Alnum)]),
    token("notion-token", &["secret_", "nrt_"], &[Random(40, Alnum)]),
    token("npm-token", &["npm_"], &[AtLeast(36, Alnum)]),
    token("nuget-key", &["oy2"], &[Exactly(43, Alnum)]),
    token("nvidia-key", &["nvapi-"], &[AtLeast(60, Word)]),
    token("openrouter-key", &["sk-or-v1-"], &[AtLeast(32, Alnum)]),
    token("openai-key", &["sk-proj-", "sk-svcacct-", "sk-admin-"], &[AtLeast(20, Word)]),
    token("openai-key", &["sk-"], &[AtLeast(32, Alnum)]),
    token("openai-key", &["sk-service-", "sk-None-"], &[Random(40, Word)]),
    token("openshift-token", &["sha256~"], &[Exactly(43, Word)]),
    token("perplexity-key", &["pplx-"], &[AtLeast(48, Alnum)]),
    token("pinecone-key", &["pcsk_"], &[AtLeast(60, Word)]),
    token("pinecone-key", &["pckey_"], &[Random(30, Word)]),
    token("planetscale-token", &["pscale_tkn_", "pscale_pw_", "pscale_oauth_"], &[AtLeast(32, Dotted)]),
    token("posthog-key", &["phx_", "phs_", "pha_", "phr_"], &[AtLeast(40, Alnum)]),
    token("postman-key", &["PMAK-"], &[Exactly(24, Hex), Text("-"), Exactly(34, Hex)]),
    token("prefect-key", &["pnu_", "pnb_"], &[AtLeast(36, Alnum)]),
    token("pulumi-token", &["pul-"], &[Exactly(40, Hex)]),
    token("pypi-token", &["pypi-AgE"], &[AtLeast(50, Word)]),
    token("readme-key", &["rdme_"], &[AtLeast(70, Alnum)]),
    token("render-key", &["rnd_"], &[Random(28, Alnum)]),
    token("replicate-token", &["r8_"], &[AtLeast(37, Alnum)]),
    token("resend-key", &["re_"], &[Exactly(8, Alnum), Text("_"), Exactly(24, Alnum)]),
    token("rubygems-key", &["rubygems_"], &[AtLeast(48, Hex)]),
    token("sendgrid-key", &["SG."], &[Between(20, 24, Word), Text("."), AtLeast(39, Word)]),
    token("sentry-token", &["sntryu_", "sntrys_", "sntrya_", "sntryi_", "sntrym_"], &[AtLeast(60, Base64)]),
    token("shippo-token", &["shippo_live_", "shippo_test_"], &[AtLeast(40, Hex)]),
    token("shopify-token", &["shpat_", "shpca_", "shppa_", "shpss_", "shprt_"], &[AtLeast(32, Hex)]),
    token(
        "slack-token",
        &["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxc-", "xoxe-", "xapp-"],
        &[AtLeast(1, Digit), Text("-"), AtLeast(10, Word)],
    ),
    token("slack-token", &["xwfp-", "xoxd-"], &[AtLeast(20, Base64)]),
    token(
        "slack-webhook",
        &["hooks.slack.com/services/"],
        &[AtLeast(8, Upper), Text("/"), AtLeast(8, Upper), Text("/"), SecretStarts, AtLeast(20, Alnum)],
    ),
    token(
        "slack-webhook",
        &["hooks.slack.com/triggers/"],
        &[AtLeast(8, Upper), Text("/"), AtLeast(8, Digit), Text("/"), SecretStarts, AtLeast(20, Alnum)],
    ),
    token(
        "slack-webhook",
        &["hooks.slack.com/workflows/"],
        &[
            AtLeast(8, Upper),
            Text("/"),
            AtLeast(8, Upper),
            Text("/"),
            AtLeast(8, Digit),
            Text("/"),
            SecretStarts,
            AtLeast(20, Alnum),
        ],
    ),
    token("sonar-token", &["squ_", "sqp_", "sqa_"], &[Exactly(40, Hex)]),
    token("sonar-token", &["sqco_"], &[AtLeast(59, Alnum)]),
    token("sourcegraph-token", &["sgp_"], &[Random(40, Word)]),
    token("square-token", &["sq0atp-", "sq0csp-", "sandbox-sq0csb-"], &[AtLeast(22, Word)]),
    token("square-token", &["EAAA"], &[Exactly(60, Word)]),
    token(
        "stripe-key",
        &[
            "sk_live_",
            "sk_test_",
            "sk_prod_",
            "rk_live_",
            "rk_test_",
            "rk_prod_",
            "sk_org_live_",
            "sk_org_test_",
        ],
        &[AtLeast(16, Alnum)],
    ),
    token("stripe-webhook-secret", &["whsec_"], &[Random(24, Base64)]),
    token("supabase-token", &["sbp_", "sbp_oauth_", "sbp_v0_"], &[Exactly(40, Hex)]),
    token("supabase-key", &["sb_secret_"], &[Random(22, Word)]),
    token("tailscale-key", &["tskey-"], &[Random(30, Word)]),
    token("tavily-key", &["tvly-"], &[Random(32, Word)]),
    token("telegram-token", &[":AA"], &[SecretStarts, Between(32, 33, Word)]),
    token("twilio-key", &["SK"], &[Exactly(32, Hex)]),
    token("typeform-token", &["tfp_"], &[Random(40, Word)]),
    token("vercel-token", &["vcp_", "vck_"], &[Random(24, Alnum)]),
    token("vercel-token", &["vcp_", "vck_", "vci_", "vca_", "vcr_"], &[Random(40, Word)]),
    token("xai-key", &["xai-"], &[AtLeast(70, Alnum)]),
    token("xai-key", &["xai-"], &[Random(70, Word)]),
    token("yandex-key", &["AQVN"], &[Between(35, 38, Word)]),
    token("yandex-token", &["t1."], &[AtLeast(20, Base64), Text("."), AtLeast(86, Base64)]),
    token("yandex-token", &["y0_", "y1_", "y2_", "y3_"], &[Random(35, Word)]),
    token(
        "jwt",
        &["eyJ"],
        &[AtLeast(10, Word), Text(".eyJ"), AtLeast(7, Word), Text("."), AtLeast(16, Word)],
    ),
    Format { name: "url-password", prefixes: &["://"], body: Body::Matcher(url_password::matches) },
];
