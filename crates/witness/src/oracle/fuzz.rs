//! What the fuzz targets check of the private parsers here.

use super::settings;
use crate::lint;

pub fn test_settings(old: &str, new: &str) {
    for manifest in ["Cargo.toml", "package.json", "pyproject.toml", "setup.cfg"] {
        assert_eq!(settings::changed_setting(manifest, old, old), None);
        settings::changed_setting(manifest, old, new);
    }
    assert_eq!(settings::narrowed_target(old, old), None);
    settings::narrowed_target(old, new);
    let findings = lint::findings(new, &["a.py".into()].into());
    assert_eq!(lint::new_and_old(findings.clone(), &findings).0, []);
}
