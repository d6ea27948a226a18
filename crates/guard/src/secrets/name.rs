//! What a setting's name says about its value.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Says {
    /// It describes a secret without holding it, or holds a public key: `TOKEN_URL`, `SITE_KEY`.
    Plain,
    Nothing,
    /// A key, or else an ordinary setting: `MAIL_API`, `LICENSE`.
    KeyOrSetting,
    /// A secret, or else the name of one: `SESSION_COOKIE`, `AUTH_HEADER`.
    SecretOrItsName,
    /// A secret with a label, or else a setting about one: `DB_PASSWORD_PROD`, `TOKEN_WINDOW`.
    SecretOrAboutOne,
    Secret,
}

/// A name that ends in one of these, even within a word (`PGPASSWORD`) or across two (`apiKey`), holds a secret.
#[rustfmt::skip]
const SECRET_ENDINGS: &[&str] = &[
    "secret", "secrets", "token", "password", "passwords", "passwd", "passphrase", "seedphrase", "recoveryphrase",
    "credential", "credentials", "authident", "erlangcookie", "releasecookie", "passcode", "salt",
    // Shortened or misspelt.
    "passw", "pasword", "psswd", "pswd", "pword", "secrect", "secert", "tkn",
    // In other languages. A letter outside ASCII parts a word, so `contraseña` is `contrase` and `a`.
    "contrasea", "contrasena", "contrasenia", "depasse", "geheimnis", "haslo", "heslo", "jelszo", "kennwort", "losenord",
    "matkhau", "parola", "passwort", "salasana", "secreta", "secreto", "segredo", "senha", "sifre", "wachtwoord",
];
/// Words for `key` in languages that put it first, as in `CHAVE_API`.
const FOREIGN_KEYS: &[&str] = &["chave", "chiave", "clave", "cle", "llave", "schluessel"];
/// `key` after one of these names a secret anywhere in the name.
#[rustfmt::skip]
const KINDS_OF_KEY: &[&str] = &[
    "access", "account", "admin", "api", "app", "auth", "decryption", "enc", "encryption", "license", "master", "priv",
    "private", "secret", "signing", "subscription", "client", "consumer", "encrypt", "hmac", "jwt", "sign",
];
/// These count only as a whole last word.
#[rustfmt::skip]
const SECRET_WORDS: &[&str] = &[
    "auth", "authorization", "bearer", "cred", "creds", "key", "mdp", "mnemonic", "pat", "pepper", "pin", "psk", "psw",
    "skey",
];
/// Any other word that ends in `pass`, `pwd` or `pw` is a password.
const NO_PASSWORDS: &[&str] = &["askpass", "bypass", "compass", "multipass", "overpass", "oldpwd"];
#[rustfmt::skip]
const KEY_OR_SETTING: &[&str] = &[
    "aes", "ak", "api", "cipher", "code", "encryption", "hmac", "iv", "jwt", "keys", "licence", "license", "nonce", "pk",
    "private", "sas", "sec", "seed", "session", "sig", "signature", "sk", "tok", "tokens",
];
/// `key` after one of these is no secret.
#[rustfmt::skip]
const PLAIN_KEYS: &[&str] = &[
    "cache", "foreign", "object", "partition", "prefix", "primary", "project", "range", "routing", "site", "sort",
];
#[rustfmt::skip]
const PLAIN_ENDINGS: &[&str] = &[
    "file", "path", "dir", "home", "url", "uri", "endpoint", "host", "port", "sock", "id", "ids", "name",
    "type", "ttl", "expiry", "expires", "expiration", "in", "lifetime", "timeout", "seconds", "minutes",
    "hours", "days", "length", "limit", "size", "count", "enabled", "required", "header", "prefix",
    "algorithm", "method", "provider", "providers", "backend", "region", "arn", "version", "mode", "scope",
    "issuer", "audience", "user", "username", "email", "command", "helper", "sha", "hash", "commit", "digest",
    "address", "age", "attempts", "attr", "attribute", "cmd", "cost", "domain", "driver", "duration",
    "exp", "expire", "field", "filename", "filter", "format", "interval", "iterations", "location", "max", "min",
    "model", "ms", "policy", "price", "regex", "rounds", "scopes", "sitekey", "strategy", "subject", "template",
    "time", "alg", "algo", "alias", "alphabet", "bucket", "charset", "claim", "class", "decimals", "delay", "directory",
    "encoding", "folder", "label", "level", "namespace", "period", "secs", "symbol", "table", "threshold", "title",
    "validity",
];

pub(super) fn says(name: &[u8]) -> Says {
    let name = String::from_utf8_lossy(name);
    let lower: Vec<_> = words(&name).map(str::to_ascii_lowercase).collect();
    let mut words: Vec<_> = lower.iter().map(String::as_str).collect();
    // How a value is encoded says nothing of what it is.
    if ["base64", "b64", "hex"].iter().any(|encoding| name.to_ascii_lowercase().ends_with(encoding)) {
        words.pop_if(|last| ["base", "b", "hex"].contains(last));
    }
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    let is_public = has(&["public", "publishable", "pub"]) && !has(&["secret", "private"]);
    // `PW_BROWSER` and `PASS_THROUGH` hold no passwords.
    let shortest = if matches!(words[..], ["pw", ..] | ["pass", "through" | "thru", ..]) { 2 } else { 1 };
    match words[..] {
        [] | ["git", "config", "key"] => Says::Plain,
        ["pwd"] => Says::Nothing,
        [.., "password" | "secret" | "api", "hash"] => Says::Secret,
        [.., "secret", "id"] | [.., "access" | "secret", "key", "id"] => Says::KeyOrSetting,
        [.., "auth" | "authorization", "header"] | [.., "keypair"] | [.., "key", "pair"] => {
            Says::SecretOrItsName
        }
        [.., "token"] if has(&["max", "min"]) => Says::KeyOrSetting,
        // Whose password it is may come second.
        [first, "email" | "user"] if ends_in_secret(&[first]) => Says::SecretOrAboutOne,
        [.., last] if PLAIN_ENDINGS.contains(&last) => Says::Plain,
        [.., kind, "key"] if is_public || PLAIN_KEYS.contains(&kind) => Says::Plain,
        [.., last] if SECRET_WORDS.contains(&last) || ends_in_secret(&words) => Says::Secret,
        _ if (shortest..words.len()).any(|len| ends_in_secret(&words[..len])) => Says::SecretOrAboutOne,
        _ if has(FOREIGN_KEYS) => Says::SecretOrAboutOne,
        [.., "cookie" | "cookies"] => Says::SecretOrItsName,
        [.., last] if KEY_OR_SETTING.contains(&last) || last.ends_with("key") => Says::KeyOrSetting,
        _ if has(&["key"]) => Says::KeyOrSetting,
        _ => Says::Nothing,
    }
}

/// Whether knowing a URL of this name is all that it takes to use it, as with a webhook.
pub(super) fn grants_access(name: &[u8]) -> bool {
    let kinds = ["hook", "hooks", "rpc", "ping", "heartbeat", "healthcheck", "healthchecks"];
    let is_kind = |word: String| kinds.contains(&word.strip_prefix("web").unwrap_or(&word));
    words(&String::from_utf8_lossy(name)).map(str::to_ascii_lowercase).any(is_kind)
}

fn ends_in_secret(words: &[&str]) -> bool {
    let joined = words[words.len().saturating_sub(2)..].concat();
    let ends_in = |text: &str, endings: &[&str]| endings.iter().any(|ending| text.ends_with(ending));
    let before_key = joined.strip_suffix("key").or(joined.strip_suffix("keys"));
    ends_in(&joined, SECRET_ENDINGS)
        || before_key.is_some_and(|before| ends_in(before, KINDS_OF_KEY))
        || ends_in(&joined, &["pass", "pwd", "pw"])
            && !words.last().is_some_and(|last| ends_in(last, NO_PASSWORDS))
}

/// The runs of letters in `text`, parted also where a capital follows a small letter.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|character: char| !character.is_ascii_alphabetic());
        let small = rest.trim_start_matches(|character: char| character.is_ascii_uppercase());
        let after = small.trim_start_matches(|character: char| character.is_ascii_lowercase());
        let word = &rest[..rest.len() - after.len()];
        rest = after;
        (!word.is_empty()).then_some(word)
    })
}
