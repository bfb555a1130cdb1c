//! A plan's figures as sentences, which the terminal, Markdown and the page share.

use super::advice::{LEAST_HISTORY, NEAR};
use super::backfill::Duration;
use super::query::Query;
use super::report::{BucketPlan, Direction, Trend};
use super::trend::FEWEST_DAYS;
use crate::history::rollup::Second;
use crate::model::Label;
use crate::model::words::{self, count, duration, percent};

const LOWER_BOUND: &str = "Demand may be higher: the captures do not account for all that was spent, and this limit's refill can \
    hide the rest. The room that is left and the needed limit cannot be told. For those, send every call that \
    spends it, with its tokens and duration, and plan from then on with --since.";
const CAPTURED_ONLY: &str =
    "These figures are of the captured calls. The headers cannot show whether there were others.";

/// `buckets` are in order, tightest first.
pub(super) fn conclusion(buckets: &[BucketPlan], query: &Query) -> String {
    let Some((first, peak)) = buckets.first().and_then(|first| Some((first, first.peak? / first.limit?))) else {
        return if buckets.is_empty() {
            "No demand is on record for this period."
        } else {
            "No limit can be judged yet."
        }
        .to_owned();
    };
    let judged = buckets.iter().filter(|bucket| bucket.tightness().is_some()).count();
    let outgrown = buckets.iter().filter(|bucket| bucket.is_outgrown()).count();
    let verdict = match (outgrown, judged) {
        (_, 0) => "Whether there is room cannot be told".to_owned(),
        (0, 1) if buckets.len() == 1 => "The limit has room".to_owned(),
        (0, 1) => "1 limit has room".to_owned(),
        (0, _) if judged < buckets.len() => format!("{} limits have room", count(judged as f64)),
        (0, _) => format!("All {} limits have room", count(judged as f64)),
        (_, 1) if buckets.len() == 1 => "The limit should be raised".to_owned(),
        (_, 1) => "1 limit should be raised".to_owned(),
        _ => format!("{} of {} limits should be raised", count(outgrown as f64), count(judged as f64)),
    };
    let unjudged =
        (1..buckets.len()).contains(&judged).then(|| format!(", and {} cannot be judged", buckets.len() - judged));
    let (scale, unjudged) =
        (at_scale(query).map_or_else(String::new, |scale| format!(" {scale}")), unjudged.unwrap_or_default());
    format!(
        "{verdict}{scale}{unjudged}. The tightest is {}, whose demand peaked at {} of its limit.",
        first.name(),
        first.or_more(ratio(peak))
    )
}

pub(super) fn findings(plan: &BucketPlan, query: &Query, backfill: Option<&(Duration, &Label)>) -> Vec<String> {
    if plan.window.is_none() {
        return vec!["The window is not known yet, so demand cannot be compared with the limit.".to_owned()];
    } else if plan.peak.is_none() {
        return vec!["No spending has been seen yet.".to_owned()];
    }
    let sentences = [
        peak(plan),
        strain(plan),
        plan.lower_bound.then(|| LOWER_BOUND.to_owned()),
        plan.captured_only.then(|| CAPTURED_ONLY.to_owned()),
        plan.peak_hours
            .map(|hours| format!("Most days' peaks come from {:02}:00 to {:02}:00 UTC.", hours.from, hours.to)),
        clients(plan),
        plan.captured_share.map(|share| {
            let most = if plan.lower_bound { "at most " } else { "" };
            format!(
                "The captures cover {most}{} of what was spent, and clients' shares are of that part.",
                percent(share)
            )
        }),
        plan.trend.as_ref().map(|trend| growth(trend) + &arrival(plan, trend).unwrap_or_default()),
        what_if(plan, query),
        advice(plan),
        pacing(plan),
        backfill.and_then(|(takes, bucket)| job(query, takes, bucket)),
    ];
    sentences.into_iter().flatten().collect()
}

/// For the provider's form. It names no client, since those mean nothing there.
pub(super) fn request(plan: &BucketPlan, query: &Query) -> Option<String> {
    let (limit, advised) = plan.limit.zip(plan.advised_limit).filter(|_| plan.is_outgrown())?;
    let on = if plan.model.is_empty() { String::new() } else { format!(" on {}", plan.model) };
    let of = if plan.account.is_empty() { String::new() } else { format!(" for {}", plan.account) };
    let evidence = [
        Some(format!(
            "Please raise our {} limit{on}{of} from {} to {}.",
            plan.bucket,
            count(limit),
            plan.at_least(amount(plan, advised))
        )),
        Some(format!(
            "From {} to {}, our demand peaked at {} ({} of the limit), and its 95th percentile was {}.",
            date(plan.since?),
            date(plan.until?),
            plan.or_more(amount(plan, plan.peak?)),
            ratio(plan.peak? / limit),
            plan.at_least(count(plan.p95?)),
        )),
        strain(plan),
        plan.trend.as_ref().filter(|trend| trend.direction == Direction::Growing).map(growth),
        plan.refused_share.filter(|_| query.scale != 1.0).map(|refused| {
            let (part, scale) = (if query.client.is_some() { "one service's" } else { "this" }, query.scale);
            format!(
                "We expect {scale} times {part} traffic, and today's limit would then refuse {}.",
                refusing(plan, refused)
            )
        }),
        (!plan.lower_bound)
            .then(|| "The limit that we ask for covers this, with room for the next peak and for growth.".to_owned()),
    ];
    Some(evidence.into_iter().flatten().collect::<Vec<_>>().join(" "))
}

/// `102%`.
pub(super) fn ratio(ratio: f64) -> String {
    if ratio <= 1.0 { percent(ratio) } else { format!("{}%", count(ratio * 100.0)) }
}

/// With a decimal where it is small.
pub(super) fn share(share: f64) -> String {
    match share {
        0.0 => "0%".to_owned(),
        ..0.001 => "<0.1%".to_owned(),
        ..0.0995 => format!("{:.1}%", share * 100.0),
        _ => percent(share),
    }
}

/// The refused share. That nothing is refused is only ever said when it is certain.
pub(super) fn refusing(plan: &BucketPlan, refused: f64) -> String {
    match refused {
        0.0 => share(refused),
        ..0.001 if plan.lower_bound => "some".to_owned(),
        _ => plan.at_least(share(refused)),
    }
}

pub(super) fn date(time: Second) -> String {
    words::instant(time.into())[..10].to_owned()
}

/// `30,000 tokens per minute`.
fn amount(plan: &BucketPlan, value: f64) -> String {
    let number = count(value);
    words::limit(value, plan.window).replacen(&number, &format!("{number} {}", words::unit(plan.unit)), 1)
}

fn at_scale(query: &Query) -> Option<String> {
    let whose = query.client.as_ref().map_or_else(|| "today's".to_owned(), |client| format!("{client}'s"));
    (query.scale != 1.0).then(|| format!("at {} times {whose} traffic", query.scale))
}

fn peak(plan: &BucketPlan) -> Option<String> {
    let of_limit = plan.limit.zip(plan.peak).map(|(limit, peak)| format!(", {} of the limit,", ratio(peak / limit)));
    let (peak, at) = (plan.or_more(amount(plan, plan.peak?)), words::instant(plan.peak_at?.into()));
    Some(format!("Demand peaked at {peak}{} at {at} UTC.", of_limit.unwrap_or_default()))
}

fn strain(plan: &BucketPlan) -> Option<String> {
    let near = plan.seconds_near_limit.filter(|&seconds| seconds > 0.0)?;
    let over = plan.seconds_over_limit.filter(|&seconds| seconds > 0.0);
    let over = over
        .map_or_else(String::new, |seconds| format!(", and above the limit for {}", plan.at_least(duration(seconds))));
    let refused = plan.refused_calls.filter(|&calls| calls > 0.0 && !over.is_empty()).map(|calls| {
        format!(" {} {} refused.", words::plural(calls as u64, "call"), if calls == 1.0 { "was" } else { "were" })
    });
    Some(format!(
        "It was above {} of the limit for {}{over}.{}",
        percent(NEAR),
        plan.at_least(duration(near)),
        refused.unwrap_or_default()
    ))
}

fn clients(plan: &BucketPlan) -> Option<String> {
    let mut notable = plan.clients.iter().filter(|client| client.share.max(client.peak_share) >= 0.05).take(4);
    let first = notable.next()?;
    let rest: String = notable
        .map(|own| format!("; {} for {} and {}", own.client, percent(own.share), percent(own.peak_share)))
        .collect();
    let (overall, at_peaks) = (percent(first.share), percent(first.peak_share));
    Some(format!("Client {} asked for {overall} overall and {at_peaks} at the peaks{rest}.", first.client))
}

fn growth(trend: &Trend) -> String {
    let weekly = share(trend.weekly_growth.unwrap_or(0.0).abs());
    match trend.direction {
        Direction::TooLittleHistory => {
            format!("There is too little history for a trend, which takes {FEWEST_DAYS} days of traffic.")
        }
        Direction::Steady => "The daily peak shows no clear trend.".to_owned(),
        Direction::Growing => format!("The daily peak is growing by {weekly} a week."),
        Direction::Falling => format!("The daily peak is falling by {weekly} a week."),
    }
}

fn arrival(plan: &BucketPlan, trend: &Trend) -> Option<String> {
    Some(match (trend.reaches_limit_earliest, trend.reaches_limit_latest) {
        (Some(earliest), Some(latest)) => {
            format!(" It reaches the limit between {} and {}.", date(earliest), date(latest))
        }
        (Some(earliest), None) => format!(" It reaches the limit on {} at the earliest.", date(earliest)),
        (None, _) if trend.direction == Direction::Growing && !plan.is_outgrown() && plan.limit.is_some() => {
            " It does not reach the limit within a year.".to_owned()
        }
        (None, _) => return None,
    })
}

fn what_if(plan: &BucketPlan, query: &Query) -> Option<String> {
    let when = at_scale(query).map_or_else(|| "Today's".to_owned(), |scale| format!("A{}, today's", &scale[1..]));
    let Some(needed) = plan.needed_limit.map(count) else {
        let unit = words::unit(plan.unit);
        let refuses = match plan.refused_share {
            Some(0.0) => return Some(format!("{when} limit refuses nothing, as its reported levels prove.")),
            Some(refused) => format!("{when} limit refuses {} of the {unit} asked for.", refusing(plan, refused)),
            None => format!("{when} limit may or may not refuse calls."),
        };
        let enough =
            plan.enough_limit.map(|size| format!(" Its reported levels prove that {} is enough.", count(size)));
        return Some(refuses + &enough.unwrap_or_default());
    };
    Some(match plan.refused_share {
        None => format!("The limit is not known. One of {needed} would refuse nothing."),
        Some(0.0) => format!("{when} limit refuses nothing. The needed limit is {needed}."),
        Some(refused) => {
            let unit = words::unit(plan.unit);
            format!(
                "{when} limit refuses {} of the {unit} asked for, and {needed} would refuse nothing.",
                share(refused)
            )
        }
    })
}

fn advice(plan: &BucketPlan) -> Option<String> {
    if plan.is_too_early {
        let (time, calls) = (duration(LEAST_HISTORY.0.into()), LEAST_HISTORY.1);
        return Some(format!("It is too early for advice, which takes {calls} calls and {time} of traffic."));
    }
    plan.advised_limit
        .filter(|_| plan.is_outgrown())
        .map(|advised| format!("Ask for {}.", plan.at_least(amount(plan, advised))))
}

fn pacing(plan: &BucketPlan) -> Option<String> {
    let (pacing, needed) = (plan.pacing.as_ref()?, plan.needed_limit?);
    let enough =
        if plan.limit.is_some_and(|limit| pacing.needed_limit <= limit) { ", so today's is enough" } else { "" };
    Some(format!(
        "Client {} makes the peaks. If its calls can wait up to a day, pacing it lowers the needed limit by {} to {}{enough}.",
        pacing.client,
        percent(1.0 - pacing.needed_limit / needed),
        count(pacing.needed_limit),
    ))
}

fn job(query: &Query, takes: &Duration, bucket: &Label) -> Option<String> {
    let job = query.backfill?;
    let each =
        job.tokens.map_or_else(|| "of the usual size".to_owned(), |tokens| format!("of {} tokens", count(tokens)));
    let job = format!("A backfill of {} {each}", words::plural(job.calls as u64, "call"));
    Some(match takes {
        Duration::Seconds(seconds) => format!("{job} takes {}, held back by {bucket}.", duration(*seconds)),
        Duration::TooLarge => format!("{job} cannot run: one call costs more than the whole {bucket} limit."),
        Duration::Unknown => {
            format!("{job} takes a time that cannot be told, since the room in {bucket} is not known.")
        }
        Duration::NoRoom => format!("{job} never ends: usual traffic leaves no room in {bucket}."),
    })
}
