//! A plan as a table, as Markdown and as CSV.

use super::report::{BucketPlan, Direction, Plan};
use super::sentences::{date, ratio, refusing, share};
use crate::model::words::{self, count, escape_markdown};

/// How many buckets are explained below the table, at least and at most.
const EXPLAINED: (usize, usize) = (1, 10);

pub type Cell = fn(&BucketPlan) -> Option<String>;

/// For people. The first four columns are names.
pub const COLUMNS: [(&str, Cell); 14] = [
    ("Provider", |plan| Some(plan.provider.to_string())),
    ("Account", |plan| Some(plan.account.to_string())),
    ("Model", |plan| Some(plan.model.to_string())),
    ("Bucket", |plan| Some(plan.bucket.to_string())),
    ("Limit", |plan| plan.limit.map(count)),
    ("Window", |plan| plan.window.map(words::duration)),
    ("Peak", |plan| demand(plan, plan.peak)),
    ("p99", |plan| plan.limit.and(demand(plan, plan.p99))),
    ("p95", |plan| plan.limit.and(demand(plan, plan.p95))),
    ("Refused", |plan| plan.refused_share.map(|share| short(refusing(plan, share)))),
    ("Needed", |plan| if plan.lower_bound { Some("cannot tell".to_owned()) } else { plan.needed_limit.map(count) }),
    ("Ask for", |plan| plan.advised_limit.filter(|_| plan.is_outgrown()).map(|size| short(plan.at_least(count(size))))),
    ("Trend", trend),
    ("Backfill", |plan| {
        plan.backfill_bound_by.as_ref().map(|_| plan.backfill_seconds.map_or("never".to_owned(), words::duration))
    }),
];

/// For programs, under the names that the JSON has.
const CSV_COLUMNS: [(&str, Cell); 29] = [
    ("provider", |plan| Some(inert(&plan.provider))),
    ("account", |plan| Some(inert(&plan.account))),
    ("model", |plan| Some(inert(&plan.model))),
    ("bucket", |plan| Some(inert(&plan.bucket))),
    ("limit", |plan| number(plan.limit)),
    ("window", |plan| number(plan.window)),
    ("since", |plan| number(plan.since)),
    ("until", |plan| number(plan.until)),
    ("peak", |plan| number(plan.peak)),
    ("peak_at", |plan| number(plan.peak_at)),
    ("p99", |plan| number(plan.p99)),
    ("p95", |plan| number(plan.p95)),
    ("seconds_near_limit", |plan| number(plan.seconds_near_limit)),
    ("seconds_over_limit", |plan| number(plan.seconds_over_limit)),
    ("refused_calls", |plan| number(plan.refused_calls)),
    ("refused_share", |plan| number(plan.refused_share)),
    ("needed_limit", |plan| number(plan.needed_limit)),
    ("advised_limit", |plan| number(plan.advised_limit)),
    ("backfill_seconds", |plan| number(plan.backfill_seconds)),
    ("trend", |plan| Some(<&str>::from(plan.trend.as_ref()?.direction).to_owned())),
    ("weekly_growth", |plan| number(plan.trend.as_ref()?.weekly_growth)),
    ("reaches_limit_earliest", |plan| number(plan.trend.as_ref()?.reaches_limit_earliest)),
    ("reaches_limit_latest", |plan| number(plan.trend.as_ref()?.reaches_limit_latest)),
    ("top_client", |plan| Some(inert(&plan.clients.first()?.client))),
    ("top_client_share", |plan| number(plan.clients.first().map(|client| client.share))),
    ("pacing_client", |plan| Some(inert(&plan.pacing.as_ref()?.client))),
    ("pacing_needed_limit", |plan| number(plan.pacing.as_ref().map(|pacing| pacing.needed_limit))),
    ("lower_bound", |plan| Some(plan.lower_bound.to_string())),
    ("enough_limit", |plan| number(plan.enough_limit)),
];

/// Those that need a higher limit or will reach theirs, those that cannot be told, or else the tightest.
pub fn explained(plan: &Plan) -> impl Iterator<Item = &BucketPlan> {
    let has_date =
        |bucket: &BucketPlan| bucket.trend.as_ref().is_some_and(|trend| trend.reaches_limit_latest.is_some());
    let buckets = plan.buckets.iter().enumerate();
    let notable = buckets.filter(move |(index, bucket)| {
        *index < EXPLAINED.0 || bucket.is_outgrown() || bucket.lower_bound || has_date(bucket)
    });
    notable.map(|(_, bucket)| bucket).take(EXPLAINED.1)
}

/// As in `From 2027-01-01 to 2027-01-31.`
pub fn period(plan: &Plan) -> Option<String> {
    let since = plan.buckets.iter().filter_map(|bucket| bucket.since).min()?;
    let until = plan.buckets.iter().filter_map(|bucket| bucket.until).max()?;
    let [from, to] = [since, until].map(|time| words::instant(time.into()));
    Some(format!("Demand from {from} to {to} UTC, refused calls included. Peaks are shares of the limit."))
}

pub fn markdown(plan: &Plan) -> String {
    let mut blocks = vec!["# Capacity plan".to_owned(), format!("**{}**", escape_markdown(&plan.conclusion))];
    blocks.extend(plan.caveats.iter().map(|caveat| format!("> {}", escape_markdown(caveat))));
    blocks.extend(period(plan));
    let is_used = |cell: &Cell| plan.buckets.iter().any(|bucket| cell(bucket).is_some_and(|text| !text.is_empty()));
    let columns: Vec<_> = COLUMNS.iter().filter(|(_, cell)| is_used(cell)).collect();
    let row = |cell: &dyn Fn(&(&str, Cell)) -> String| {
        format!("| {} |", columns.iter().map(|column| cell(column)).collect::<Vec<_>>().join(" | "))
    };
    let head = [row(&|(title, _)| (*title).to_owned()), row(&|_| "---".to_owned())];
    let rows = plan.buckets.iter().map(|bucket| row(&|(_, cell)| escape_markdown(&cell(bucket).unwrap_or_default())));
    blocks.extend((!columns.is_empty()).then(|| head.into_iter().chain(rows).collect::<Vec<_>>().join("\n")));
    for bucket in explained(plan) {
        blocks.push(format!("## {}", escape_markdown(&bucket.name())));
        let findings = bucket.findings.iter().map(|finding| format!("- {}", escape_markdown(finding)));
        blocks.push(findings.collect::<Vec<_>>().join("\n"));
        blocks.extend(
            bucket.request.iter().map(|text| format!("For the provider's form:\n\n> {}", escape_markdown(text))),
        );
    }
    blocks.join("\n\n") + "\n"
}

pub fn csv(plan: &Plan) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let rows = plan.buckets.iter().map(|bucket| CSV_COLUMNS.map(|(_, cell)| cell(bucket).unwrap_or_default()));
    for row in [CSV_COLUMNS.map(|(name, _)| name.to_owned())].into_iter().chain(rows) {
        writer.write_record(row).expect("rows are of one length, and go to memory");
    }
    String::from_utf8(writer.into_inner().expect("memory takes any bytes")).expect("the cells are text")
}

fn demand(plan: &BucketPlan, units: Option<f64>) -> Option<String> {
    let units = units?;
    Some(short(plan.at_least(plan.limit.map_or(count(units), |limit| ratio(units / limit)))))
}

/// For a narrow cell.
fn short(figure: String) -> String {
    figure.replace("at least ", "≥")
}

fn trend(plan: &BucketPlan) -> Option<String> {
    let trend = plan.trend.as_ref()?;
    let weekly = share(trend.weekly_growth.unwrap_or(0.0).abs());
    match (trend.direction, trend.reaches_limit_earliest) {
        (Direction::TooLittleHistory, _) => None,
        (Direction::Steady, _) => Some("steady".to_owned()),
        (Direction::Falling, _) => Some(format!("-{weekly}/week")),
        (Direction::Growing, None) => Some(format!("+{weekly}/week")),
        (Direction::Growing, Some(earliest)) => Some(format!("+{weekly}/week, full from {}", date(earliest))),
    }
}

fn number(value: Option<impl ToString>) -> Option<String> {
    value.map(|value| value.to_string())
}

/// A spreadsheet would run a name that begins like a formula.
fn inert(name: &str) -> String {
    if name.starts_with(['=', '+', '-', '@']) { format!("'{name}") } else { name.to_owned() }
}
