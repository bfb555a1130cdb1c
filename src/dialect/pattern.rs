//! Regular expressions that are compiled on first use.

/// Declares `static NAME: LazyLock<TYPE>` for each `NAME: TYPE = pattern;`.
macro_rules! patterns {
    ($($(#[$comment:meta])* $name:ident: $kind:ty = $pattern:expr;)+) => {
        $($(#[$comment])*
        static $name: std::sync::LazyLock<$kind> =
            std::sync::LazyLock::new(|| <$kind>::new(&$pattern).expect("built-in patterns are valid"));)+
    };
}

pub(super) use patterns;
