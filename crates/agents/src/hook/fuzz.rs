//! What the fuzz targets check of the private parsers here.

pub fn shell(script: &str) {
    assert!(super::shell::certain_commands(script, Some("/home")).len() <= script.len() + 1);
}
