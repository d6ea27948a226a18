//! Users' own rules.

use coldframe_omission::{Checker, Error, RuleFile};

use crate::places;

const NO_PRINT: &str =
    "id: no-print\nlanguage: Python\nmessage: remove the print of $A\nrule:\n  pattern: print($A)\n";

fn checker(forbid: &[String], yaml: &str) -> Result<Checker, Error> {
    Checker::new(forbid, &[RuleFile { name: "rules.yml".into(), yaml: yaml.into() }])
}

#[test]
fn a_rule_applies_to_new_code_in_its_own_files() {
    let yaml = format!("\u{feff}{NO_PRINT}files: ['src/**']\nignores: ['**/cli.py']\n").replace('\n', "\r\n");
    let checker = checker(&[], &yaml).unwrap();
    let check = |path| checker.check(path, Some(b"print(old)\n"), b"print(old)\nprint(new)\n");
    assert_eq!(places(&check("src/a.py")), [(2, "no-print")]);
    assert_eq!(check("src/a.py").findings[0].message, "remove the print of new");
    for path in ["src/cli.py", "tools/a.py", "src/a.js"] {
        assert_eq!(check(path).findings, [], "{path}");
    }
}

#[test]
fn severity_chooses_between_binding_advice_and_waiting_to_be_forbidden() {
    let binds = |severity: &str, forbid: &[String]| {
        let checker = checker(forbid, &format!("{NO_PRINT}{severity}")).unwrap();
        checker.check("a.py", None, b"print(1)").findings.pop().map(|finding| finding.binding)
    };
    assert_eq!(binds("", &[]), Some(true));
    assert_eq!(binds("severity: info", &[]), Some(false));
    assert_eq!(binds("severity: off", &[]), None);
    assert_eq!(binds("severity: off", &["no-print".into()]), Some(true));
}

#[test]
fn a_faulty_rule_is_named_with_its_cause() {
    for (from, to, cause) in [
        ("Python", "Ruby", "is for Ruby"),
        ("message", "mesage", "mesage"),
        ("id: no-print", "id: unwrap", "built-in"),
        ("pattern: print($A)", "kind: no_such_kind", "no_such_kind"),
    ] {
        let error = checker(&[], &NO_PRINT.replace(from, to)).err().unwrap().to_string();
        assert!(error.starts_with("rules.yml: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn an_unknown_rule_names_the_nearest() {
    for (typed, meant) in [("broad_cach", "broad-catch"), ("noprint", "no-print")] {
        let error = checker(&[typed.into()], NO_PRINT).err().unwrap().to_string();
        assert!(error.contains(&format!("did you mean `{meant}`")), "{error}");
    }
}
