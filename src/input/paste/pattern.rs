/// A static regular expression that ignores letter case, white space and `#` comments. It is compiled on first use.
macro_rules! pattern {
    ($name:ident = $source:expr) => {
        static $name: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new(concat!("(?ix)", $source)).expect("a valid pattern"));
    };
}

pub(super) use pattern;
