//! An overview as text: a summary, the table, then storms and notices.

use std::collections::HashMap;

use anstyle::{AnsiColor, Style};

use super::table::{self, Column};
use crate::engine::Row;
use crate::model::window::{DAY, HOUR, MINUTE};
use crate::model::words::{self, count, duration, percent, plural};
use crate::notify;
use crate::server::page::{Entry, Overview, State};

/// Below this many columns, the table is set tight.
const NARROW: usize = 110;
/// However much else there is to say, the table keeps this many rows.
const FEWEST_ROWS: usize = 5;
/// The buckets in trouble whose spenders are named under the table.
const EXPLAINED_BUCKETS: usize = 3;
const PLAIN: Style = Style::new();
const FAINT: Style = Style::new().dimmed();

const FIRST_CAPTURE: [&str; 5] = [
    "No live buckets. Send a response that has rate-limit headers, such as:",
    "",
    "  curl -si https://api.github.com/zen | ratewatch send",
    "",
    "To see a simulated storm: ratewatch demo",
];

const NO_HEADERS: &str = "`ratewatch normalize --explain` shows how one is read, and `ratewatch report FILE` \
    reads an old log. For a provider that sends no such headers, declare its limits in the config.";

/// With no width or height, as in a pipe, nothing is cut.
#[derive(Clone, Copy, Default)]
pub struct Screen {
    pub width: Option<usize>,
    pub height: Option<usize>,
    /// It must not scroll.
    pub is_clipped: bool,
}

pub fn render(overview: &Overview, screen: Screen) -> String {
    let (listing, remarks) = (&overview.listing, remarks(overview, screen.width));
    let mut lines = Vec::new();
    let captures: u64 = overview.sources.sources.iter().map(|source| source.captures).sum();
    if listing.total == 0 && captures > 0 {
        let captures = plural(captures, "capture");
        let text = format!("No live buckets: {captures} came, but no recent one had rate-limit headers. {NO_HEADERS}");
        lines.extend(table::wrap(&text, screen.width));
    } else if listing.total == 0 {
        lines.extend(FIRST_CAPTURE.map(str::to_owned));
    } else if listing.matching == 0 {
        lines.push(format!("Nothing matches among {}.", plural(listing.total as u64, "live bucket")));
    } else {
        lines.extend(table::wrap(&summary(overview), screen.width));
        // A blank line, the header, the footnote, and the prompt.
        let taken = lines.len() + remarks.len() + 4;
        let room = screen.height.map_or(usize::MAX, |height| height.saturating_sub(taken).max(FEWEST_ROWS));
        let shown = &listing.buckets[..listing.buckets.len().min(room)];
        lines.push(String::new());
        lines.extend(table(shown, screen.width));
        let more = (listing.matching > shown.len())
            .then(|| format!("and {} more (--limit)", count((listing.matching - shown.len()) as f64)));
        let key = |applies: fn(&Row) -> bool, text: &str| {
            shown.iter().any(|entry| applies(&entry.row)).then(|| text.to_owned())
        };
        let declared = key(|row| row.declared, "* declared in the config");
        let assumed = key(|row| row.assumed_full, "~ assumed: idle since its reset");
        let footnote = [more, declared, assumed].into_iter().flatten().reduce(|all, part| format!("{all}   {part}"));
        let footnote = footnote.map(|text| table::wrap(&text, screen.width)).unwrap_or_default();
        lines.extend(footnote.iter().map(|line| format!("{FAINT}{line}{FAINT:#}")));
    }
    lines.extend(remarks);
    if let Some(height) = screen.height.filter(|_| screen.is_clipped) {
        lines.truncate(height.saturating_sub(1));
    }
    lines.iter().flat_map(|line| [line, "\n"]).collect()
}

fn summary(Overview { listing, time, .. }: &Overview) -> String {
    let states =
        listing.states.iter().map(|(state, buckets)| format!("{} {}", count(*buckets as f64), appearance(*state).1));
    let (total, clock) = (plural(listing.total as u64, "bucket"), words::instant_near(*time, *time));
    format!("{total} at {clock} UTC: {}", states.collect::<Vec<_>>().join(", "))
}

fn remarks(overview: &Overview, width: Option<usize>) -> Vec<String> {
    let in_trouble = overview.listing.buckets.iter().filter(|entry| entry.state <= State::Warning);
    let spending = in_trouble.take(EXPLAINED_BUCKETS).filter_map(|Entry { row, state, .. }| {
        let spenders = notify::spenders(row)?;
        Some((appearance(*state).0, format!("Spending {}: {spenders}.", notify::bucket_name(row))))
    });
    let storms = overview.storms.iter().map(|storm| {
        let account = if storm.account.is_empty() { String::new() } else { format!(" in account {}", storm.account) };
        (appearance(State::Throttled).0, format!("Storm{account}: {}", storm.conclusion))
    });
    let hidden = overview.ongoing_storms - overview.storms.len();
    let hidden = (hidden > 0).then(|| (PLAIN, format!("Not shown: {}.", plural(hidden as u64, "ongoing storm"))));
    let notices = overview.notices.iter().map(|notice| (PLAIN, format!("Note: {} {}", notice.problem, notice.advice)));
    let paragraph = |(style, text): (Style, String)| {
        let lines = table::wrap(&text, width).into_iter().map(move |line| format!("{style}{line}{style:#}"));
        [String::new()].into_iter().chain(lines)
    };
    spending.chain(storms).chain(hidden).chain(notices).flat_map(paragraph).collect()
}

fn appearance(state: State) -> (Style, &'static str) {
    match state {
        State::Throttled => (AnsiColor::Red.on_default().bold(), "throttled"),
        State::Warning => (AnsiColor::Yellow.on_default().bold(), "warning"),
        State::Recovering => (AnsiColor::Cyan.on_default(), "recovering"),
        State::Low => (AnsiColor::Yellow.on_default(), "low"),
        State::Unknown => (FAINT, "unknown"),
        State::Ok => (AnsiColor::Green.on_default(), "ok"),
    }
}

fn table(entries: &[Entry], width: Option<usize>) -> Vec<String> {
    let is_narrow = width.is_some_and(|width| width < NARROW);
    let column = |title, drop_below, cell: &dyn Fn(&Entry) -> (Style, String)| Column {
        title,
        cells: entries.iter().map(cell).collect(),
        is_name: false,
        drop_below,
    };
    let name = |title, drop_below, label: fn(&Row) -> &str| Column {
        is_name: true,
        ..column(title, drop_below, &|entry| (PLAIN, label(&entry.row).to_owned()))
    };
    let known = |text: Option<String>| text.map_or((FAINT, "-".to_owned()), |text| (PLAIN, text));
    // Where it tells no two rows apart, the account is the first thing to go.
    let mut accounts = HashMap::new();
    let needs_account = (entries.iter().map(|entry| &entry.row))
        .any(|row| *accounts.entry(&row.provider).or_insert(&row.account) != &row.account);
    let columns = vec![
        name("PROVIDER", None, |row| &row.provider),
        name("ACCOUNT", (!needs_account).then_some(24), |row| &row.account),
        name("MODEL", None, |row| &row.model),
        name("BUCKET", None, |row| &row.bucket),
        column("HEADROOM", None, &|entry| {
            (appearance(entry.state).0, headroom(&entry.row, if is_narrow { 5 } else { 10 }))
        }),
        column("LEFT / LIMIT", Some(7), &|entry| known(left_of_limit(&entry.row, is_narrow))),
        column("RESET", Some(8), &|entry| {
            known(entry.row.reset_after.filter(|_| !entry.row.assumed_full).map(countdown))
        }),
        column("ETA", None, &eta),
        Column { is_name: true, ..column("TOP SPENDER", Some(20), &|entry| (PLAIN, top_spender(&entry.row))) },
    ];
    table::lines(columns, width, if is_narrow { " " } else { "  " })
}

fn headroom(row: &Row, bar: usize) -> String {
    match (row.headroom, row.remaining) {
        (Some(headroom), _) => {
            let filled = ((headroom * bar as f64).round() as usize).min(bar);
            let gap = if row.assumed_full { '~' } else { ' ' };
            format!("{}{}{gap}{:>4}", "█".repeat(filled), "░".repeat(bar - filled), percent(headroom))
        }
        (None, Some(remaining)) => format!("{} left", amount(remaining, false)),
        (None, None) => "unknown".to_owned(),
    }
}

/// Empty if it has no name, so that the column goes where no capture names a client.
fn top_spender(row: &Row) -> String {
    let top = row.spenders.first().filter(|spender| !spender.client.is_empty());
    top.map(|spender| format!("{} {}", spender.client, percent(spender.share))).unwrap_or_default()
}

/// `12k/30k per min`.
fn left_of_limit(row: &Row, is_narrow: bool) -> Option<String> {
    let limit = amount(row.limit?, is_narrow);
    // A declared limit refills by fractions, which no call can use.
    let left = row.remaining.filter(|_| !row.assumed_full).map(|left| if row.declared { left.floor() } else { left });
    let left = left.map_or("?".to_owned(), |left| amount(left, is_narrow));
    let period = row.window.map(|window| format!(" per {}", duration(window)).replace("per 1 ", "per "));
    let text = format!("{left}/{limit}{}", period.unwrap_or_default());
    let text = if is_narrow { text.replace(" per ", "/").replace(' ', "") } else { text };
    Some(if row.declared { text + "*" } else { text })
}

fn eta(Entry { row, state, .. }: &Entry) -> (Style, String) {
    let (style, word) = appearance(*state);
    match (state, row.throttle_eta) {
        _ if row.advisory => (FAINT, "advisory".to_owned()),
        (State::Throttled | State::Recovering, _) => (style, word.to_owned()),
        (State::Warning, Some(eta)) => (style, format!("{} (!)", countdown(eta))),
        (State::Warning, None) => (style, "at risk (!)".to_owned()),
        (_, Some(eta)) => (PLAIN, countdown(eta)),
        (_, None) => (FAINT, "-".to_owned()),
    }
}

/// One unit, rounded so that it is never `0`.
fn countdown(seconds: f64) -> String {
    match seconds {
        ..=0.0 => "now".to_owned(),
        ..=99.0 => format!("{}s", seconds.ceil()),
        ..5_970.0 => format!("{:.0}m", seconds / MINUTE),
        ..172_800.0 => format!("{:.0}h", seconds / HOUR),
        _ => format!("{:.0}d", seconds / DAY),
    }
}

/// Exact while there is room, and three significant digits beyond.
fn amount(value: f64, is_narrow: bool) -> String {
    let scaled = |unit: f64, suffix: &str| {
        let scale = 10_f64.powi(2 - (value / unit).log10().floor().clamp(0.0, 2.0) as i32);
        format!("{}{suffix}", (value / unit * scale).round() / scale)
    };
    match value {
        ..10.0 => ((value * 100.0).round() / 100.0).to_string(),
        ..999.5 => count(value),
        ..99_999.5 if !is_narrow => count(value),
        ..999_500.0 => scaled(1e3, "k"),
        ..999_500_000.0 => scaled(1e6, "M"),
        _ => scaled(1e9, "G"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use unicode_width::UnicodeWidthStr;

    use super::*;
    use crate::model::Label;

    #[test]
    fn figures_are_short_and_never_carry_wrongly() {
        let amounts = [0.0, 0.314, 30_000.0, 450_000.0, 123_456.0, 999_960.0, 2_345_678.0, 3e10]
            .map(|value| amount(value, false));
        assert_eq!(amounts, ["0", "0.31", "30,000", "450k", "123k", "1M", "2.35M", "30G"]);
        assert_eq!([999.0, 4_614.0, 61_564.0].map(|value| amount(value, true)), ["999", "4.61k", "61.6k"]);
        let countdowns = [0.0, 0.04, 99.0, 100.0, 3_599.0, 86_400.0, 2.6e6].map(countdown);
        assert_eq!(countdowns, ["now", "1s", "99s", "2m", "60m", "24h", "30d"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

        #[test]
        fn the_table_fits_any_terminal(
            names in prop::collection::vec(prop::array::uniform4("[a-z日本é]{1,60}"), 1..6),
            width in 48_usize..200,
        ) {
            let entries: Vec<_> = names.iter().map(|names| {
                let [provider, account, model, bucket] = names.each_ref().map(|name| Label::new(name));
                let (limit, headroom, reset_after) = (Some(3e4), Some(0.5), Some(9.0));
                let row = Row { provider, account, model, bucket, limit, headroom, reset_after, ..Row::default() };
                Entry { state: State::Recovering, ..Entry::from(&row) }
            }).collect();
            let lines = table(&entries, Some(width));
            prop_assert_eq!(lines.len(), entries.len() + 1);
            for line in &lines[1..] {
                let line = anstream::adapter::strip_str(line).to_string();
                prop_assert!(line.width() <= width && line.contains("50%") && line.ends_with("recovering"), "{}", line);
            }
        }
    }
}
