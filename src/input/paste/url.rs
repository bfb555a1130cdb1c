//! Which address in a paste is the one that was called. Error messages are full of links to manuals.

use super::pattern::pattern;
use crate::input::fields;

pattern!(
    URL = r#"
    (?P<called> (?: \b (?: get | post | put | patch | delete | head | \w*ur[li] | endpoint ) \W{1,6} | \bcurl\ .*? | ^\s* ) )?
    (?P<url> https?:// [^\s"'`<>()\[\]{},\\]+ )"#
);
pattern!(AN_API = r"^https?:// [^/]* api | /v[0-9] | /api/ | /graphql");
pattern!(
    A_MANUAL = r"^https?:// (?: docs? | developers? | help | learn | support | platform | console | aka | internal ) \.
    | /docs?/ | /documentation | /rate-limit | \#"
);
pattern!(
    HOST = r#"(?: \b (?: host (?:name)? | authority ) ["']? \ * [:=] \ * b? ["'\[]* | connected\ to\ )
    ( (?: [a-z0-9-]+ \. )+ [a-z]{2,} ) \b"#
);
pattern!(PATH = r"(?: \b (?: get | post | put | patch | delete | head ) | \burl: ) \ ( /[^\s?]* )");

/// Follows a paste line by line, since a request's path and its host are on two.
#[derive(Default)]
pub struct Finder {
    path: String,
}

impl Finder {
    pub fn url_in(&mut self, line: &str) -> Option<String> {
        if let Some(found) = PATH.captures(line) {
            found[1].clone_into(&mut self.path);
        }
        let whole = URL.captures_iter(line).find_map(|found| {
            let url = found["url"].trim_end_matches([':', '.', ';']);
            let is_called = found.name("called").is_some() || AN_API.is_match(url);
            (is_called && !A_MANUAL.is_match(url)).then(|| url.to_owned())
        });
        whole.or_else(|| Some(fields::url(&HOST.captures(line)?[1], &self.path).into_owned()))
    }
}
