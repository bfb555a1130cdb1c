//! The ways in which a line says what a call was answered with.

use super::pattern::pattern;

pattern!(
    STATED = r#"
    (?: (?P<wire> http/[0-9.]+ ["',]* [\ \t]+ )
      | (?: status (?:[\ _-]?code)? | (?: error | response | http ) [\ _-]?code | \bhttp | \bresponse | responded\ with )
        (?: \ of | \ is | \ was )? ["'\]]? \ * (?: : | => | = | \ ) \ * ["'(\[]*
      | <-- \ )
    (?P<code> [1-5][0-9]{2} ) (?: [^0-9a-z.] | \.?$ | \.\s | (?-i:[A-Z][a-z]) )
    | (?: error | exception | exhausted | toomanyrequests | returned | https?://\S+ ) \]? :? \ + ["'(\[]?
      (?P<failure> [45][0-9]{2} ) (?: [^0-9a-z.] | \.?$ | \.\s | (?-i:[A-Z][a-z]) )
    | \b (?P<before_reason> [1-5][0-9]{2} ) :? \ [(-]? \ ?
      (?: ok\b | too\ ?many | forbidden | bad\ request | unauthorized | payment\ required
        | service\ unavailable | (?: client | server ) \ error | resource.exhausted )"#
);
pattern!(
    HINTED = r#"
      \b code ["']? \ * (?: : | => | = | \ ) \ * ["']? ([45][0-9]{2}) \b
    | (?: ^\s* | \b (?: a | got | getting | with | received | many ) \ ) (429) (?: [\ :,] | \.?$ )
    | [(\[] (429) [)\]]"#
);
pattern!(
    REFUSAL = r"
      rate[\ _-]?limit (?: ed | [\ _-]? (?: error | exception | reached | exceeded | hit ) ) | secondary\ rate\ limit
    | throttl (?: ed | ing ) | too\ ?many\ ? (?: requests | tokens | concurrent ) | request\ too\ large | slow\ ?down
    | resource (?: \ has\ been )? [\ _]? exhausted | overloaded | insufficient_quota | credit\ balance
    | (?: quota | limit | throughput ) [\ _]? (?: exceeded | reached )
    | (?: exceed (?: ed | s )? | reached | hit ) \ [^.]{0,80} (?: quota | limit | per\ (?: second | minute | hour | day ) )"
);
pattern!(TUNNEL = r"connection\ established | connect\ tunnel");

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A status line, of which each response has one.
    StatusLine,
    /// A number that is called a status.
    Stated,
    /// A number that probably is one, such as a body's `code`.
    Hinted,
    /// The words of a refusal, and no number.
    Words,
}

pub struct Mention {
    pub kind: Kind,
    pub status: Option<u16>,
    /// The line up to the mention, which shows who logged it and when.
    pub prefix: String,
}

pub fn find(line: &str) -> Option<Mention> {
    let numbered = |pattern: &regex::Regex, kind| {
        pattern.captures_iter(line).find_map(|found| {
            let status = found.iter().skip(1).flatten().last()?.as_str().parse().ok().filter(is_in_use)?;
            let kind = if found.name("wire").is_some() { Kind::StatusLine } else { kind };
            Some(Mention { kind, status: Some(status), prefix: line[..found.get_match().start()].to_owned() })
        })
    };
    let in_words = || {
        let prefix = line[..REFUSAL.find(line)?.start()].to_owned();
        Some(Mention { kind: Kind::Words, status: None, prefix })
    };
    let mention = numbered(&STATED, Kind::Stated).or_else(|| numbered(&HINTED, Kind::Hinted)).or_else(in_words)?;
    (!TUNNEL.is_match(line)).then_some(mention)
}

fn is_in_use(status: &u16) -> bool {
    matches!(status, 200..=208 | 300..=308 | 400..=431 | 451 | 498..=511 | 520..=530)
}
