//! The built-in rules, each declared once.

macro_rules! rules {
    ($($variant:ident $name:literal $summary:literal [$($alias:literal),*],)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Rule { $($variant),* }

        /// The names of the built-in rules.
        pub const RULES: &[&str] = &[$($name),*];

        impl Rule {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            pub(crate) fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub(crate) fn summary(self) -> &'static str {
                match self { $(Self::$variant => $summary),* }
            }

            /// What other linters call it in their suppression comments.
            pub(crate) fn aliases(self) -> &'static [&'static str] {
                match self { $(Self::$variant => &[$($alias),*]),* }
            }
        }
    };
}

rules! {
    PassThrough "pass-through" "A handler that only passes on the error it caught"
        ["TRY203", "TRY302", "try-except-raise", "W0706", "no-useless-catch", "revive"],
    RedundantGuard "redundant-guard" "A check whose result the lines before it have settled"
        ["no-unnecessary-condition"],
    BroadCatch "broad-catch" "A handler that catches every kind of error"
        ["BLE001", "E722", "broad-except", "broad-exception-caught", "bare-except", "W0702", "W0718"],
    SwallowedError "swallowed-error" "An error that is dropped without a trace"
        ["S110", "S112", "SIM105", "no-empty", "no-empty-function", "errcheck"],
    SilentFallback "silent-fallback" "An error that is replaced by a default without a trace" ["nilerr"],
    NewDependency "new-dependency" "A package that the manifest did not list before" [],
    Unwrap "unwrap" "A crash where a missing value or an error should be handled" ["no-non-null-assertion"],
    Unsafe "unsafe" "Code that opts out of memory safety" ["gosec"],
    Any "any" "A type that turns type checking off" ["ANN401", "no-explicit-any"],
}

impl Rule {
    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.name() == name)
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct RuleSet(u16);

impl RuleSet {
    pub(crate) const ALWAYS_ON: Self = Self(0).with(Rule::PassThrough).with(Rule::RedundantGuard);

    pub(crate) const fn with(self, rule: Rule) -> Self {
        Self(self.0 | 1 << rule as u16)
    }

    pub(crate) fn has(self, rule: Rule) -> bool {
        self.0 & 1 << rule as u16 != 0
    }
}
