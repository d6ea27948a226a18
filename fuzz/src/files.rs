pub fn env_file(bytes: &[u8]) {
    let mut end = 0;
    for spot in settings::spots(bytes, |name| name == "BOUND") {
        assert!(end <= spot.range.start && spot.range.end <= bytes.len(), "{spot:?}");
        end = spot.range.end;
    }
}

pub fn git_config(bytes: &[u8]) {
    for setting in git_config::parse(bytes).unwrap_or_default() {
        assert!(setting.header.end <= setting.span.start && setting.span.end <= bytes.len(), "{setting:?}");
    }
}
