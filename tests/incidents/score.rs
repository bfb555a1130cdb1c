//! Judges reports of generated incidents against the provider's ledger.

use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};

use super::generator::{Flaw, Incident, Story};
use super::provider::Limit;
use super::support::Agent;
use super::world::{Ledger, World};
use super::{EPOCH, findings, storms_in};

/// Each list holds what is needed to find the incidents again.
#[derive(Default)]
struct Score {
    /// Models with a storm, and those of them with full captures.
    judged: usize,
    full: usize,
    wrong: Vec<String>,
    /// With full captures: the finding with the most refusals, and any other.
    untold: Vec<String>,
    aftershock_untold: Vec<String>,
    false_early_retries: Vec<String>,
    /// Limits that were named, those that refuse a call on replay, and those over 1.25 times the busiest window.
    limits: usize,
    too_low: Vec<String>,
    too_high: Vec<String>,
    /// Limits that were given as upper bounds, since retries could not be told from new calls.
    upper_bounds: usize,
    /// With full captures, where a quota ran out and all of its demand was captured.
    no_limit: Vec<String>,
}

#[derive(PartialEq, PartialOrd, Clone, Copy)]
enum Verdict {
    Right,
    CannotTell,
    Wrong,
}

fn judge(story: Story, culprit: &str, finding: &Value, has_outage: bool) -> Verdict {
    let said = |key: &str| finding[key].as_str().unwrap_or_default();
    match (story, said("kind"), said("cause"), said("culprit") == culprit) {
        (_, "spend_cap", "unknown", _) | (_, "overload", "provider", _) if has_outage => Verdict::Right,
        (Story::Lowered, "lowered_limit", "provider", _) => Verdict::Right,
        // A call can be larger than the new limit, and the provider then says so.
        (Story::Lowered, _, "oversized_calls", _) => Verdict::Right,
        (Story::Burst, "rate_limit", "unknown", _) if finding["first_bucket"].is_null() => Verdict::Right,
        (_, "rate_limit", "unknown", _) => Verdict::CannotTell,
        (Story::Greedy | Story::GreedyThenOutage | Story::EarlyJob | Story::Workers, _, "greedy_client", true)
        | (Story::RetryLoop, _, "retry_loop", true)
        | (Story::Oversized, _, "oversized_calls", true)
        | (Story::Shared, _, "shared_demand", _)
        | (Story::Unseen, _, "unseen_consumer", _) => Verdict::Right,
        // So few refusals are no loop.
        (Story::RetryLoop, _, "greedy_client", true) if finding["refused"].as_u64() < Some(10) => Verdict::Right,
        // That it asked for too much is true, and only half of the story.
        (Story::RetryLoop, _, "greedy_client", true) => Verdict::CannotTell,
        // With no retry counts, many patient retries cannot be told from hasty ones. It is said only to look like a loop.
        (_, _, "retry_loop", true) if finding["retries"]["count"].is_null() => Verdict::CannotTell,
        _ => Verdict::Wrong,
    }
}

impl Score {
    fn add(&mut self, seed: u64) {
        let random = &mut Rng::with_seed(seed);
        let incident = Incident::new(random);
        let ledgers: Vec<Ledger> = incident.models.iter().map(|(.., world)| world.run(EPOCH, random)).collect();
        let captures = ledgers.iter().flat_map(|ledger| ledger.captures.clone()).collect();
        let ([before, after], config) = (incident.deliver(captures, random), incident.models[0].2.limit.config());
        let storms = if incident.flaw == Flaw::Restart {
            through_restart(&before, &after, &config)
        } else {
            storms_in(&before, &config)
        };
        let has_outage = incident.models.iter().any(|(.., world)| world.outage.is_some());
        let hasty: Vec<_> = incident.models.iter().filter(|(story, ..)| *story == Story::RetryLoop).collect();
        for ((story, culprit, world), ledger) in incident.models.iter().zip(&ledgers) {
            let found: Vec<&Value> =
                storms.iter().flat_map(findings).filter(|finding| finding["model"] == world.model).collect();
            let World { limit, gives_retry_counts, refusals_give_tokens, .. } = world;
            let name = format!(
                "seed {seed}: {story:?} {:?} {limit:?} numbered {gives_retry_counts} priced {refusals_give_tokens}",
                incident.flaw
            );
            let verdicts = found.iter().map(|finding| (judge(*story, culprit, finding, has_outage), *finding));
            let Some((verdict, worst)) = verdicts.reduce(|a, b| if b.0 > a.0 { b } else { a }) else { continue };
            let is_full = incident.flaw == Flaw::None;
            (self.judged, self.full) = (self.judged + 1, self.full + usize::from(is_full));
            let detail = format!("{name}\n    {}", worst["conclusion"]);
            let largest = found.iter().filter(|finding| finding["kind"] == worst["kind"]);
            let largest = largest.max_by_key(|finding| finding["refused"].as_u64()).unwrap();
            let is_largest_told = judge(*story, culprit, largest, has_outage) == Verdict::Right;
            match verdict {
                Verdict::Wrong => self.wrong.push(detail),
                Verdict::CannotTell if is_full && is_largest_told => self.aftershock_untold.push(detail),
                Verdict::CannotTell if is_full => self.untold.push(detail),
                _ => {}
            }
            let clients = found.iter().flat_map(|finding| finding["clients"].as_array().unwrap());
            let mut patient = clients.filter(|part| hasty.iter().all(|(_, name, _)| part["client"] != *name));
            if patient.any(|part| part["retries"]["early"].as_u64() > Some(0)) {
                self.false_early_retries.push(name.clone());
            }
            self.add_limit(
                &found,
                *limit,
                ledger,
                name,
                is_full && !matches!(story, Story::Unseen | Story::Burst | Story::Oversized),
            );
        }
    }

    fn add_limit(&mut self, found: &[&Value], limit: Limit, ledger: &Ledger, name: String, is_knowable: bool) {
        let quotas = found.iter().map(|finding| &finding["quota"]);
        let Some(needed) = quotas.clone().filter_map(|quota| quota["needed_limit"].as_f64()).reduce(f64::max) else {
            return self.no_limit.extend(is_knowable.then_some(name));
        };
        let is_upper_bound = quotas.into_iter().any(|quota| quota["needed_limit_counts_retries"] == true);
        let (refused, busiest) = (ledger.refused_at(Limit { size: needed, ..limit }), ledger.busiest(limit.window));
        let detail = format!(
            "{name}\n    needed {needed}, busiest window {busiest}, {refused} refused; {} findings",
            found.len()
        );
        (self.limits, self.upper_bounds) = (self.limits + 1, self.upper_bounds + usize::from(is_upper_bound));
        if refused > 0 {
            self.too_low.push(detail);
        } else if needed > 1.25 * busiest && !is_upper_bound {
            self.too_high.push(detail);
        }
    }
}

fn through_restart(before: &[Value], after: &[Value], config: &str) -> Vec<Value> {
    let data = tempfile::tempdir().unwrap();
    let start = || Agent::launch().config(config).env("RATEWATCH_DATA_DIR", data.path()).start();
    let mut agent = start();
    agent.send(&json!(before));
    agent.stop();
    let agent = start();
    agent.send(&json!(after));
    agent.json("/v1/storms")["storms"].as_array().unwrap().clone()
}

fn score(seeds: Range<u64>) -> Score {
    let mut score = Score::default();
    seeds.clone().for_each(|seed| score.add(seed));
    let Score { judged, full, limits, upper_bounds, .. } = score;
    println!("{} incidents; {judged} models with a storm, {full} with full captures", seeds.count());
    println!("{limits} needed limits, {upper_bounds} of them given as upper bounds");
    for (title, list) in [
        ("wrong cause or culprit", &score.wrong),
        ("cannot tell, with full captures", &score.untold),
        ("cannot tell of a smaller storm of the same incident", &score.aftershock_untold),
        ("early retries by a client that waited", &score.false_early_retries),
        ("needed limit refuses a call", &score.too_low),
        ("needed limit over 1.25 times the busiest window", &score.too_high),
        ("no needed limit, with full captures", &score.no_limit),
    ] {
        println!("== {title}: {}", list.len());
        list.iter().for_each(|line| println!("  {line}"));
    }
    score
}

/// Each has evidence that points the wrong way, or too little of it.
const MISLEADING: [u64; 28] = [
    2022, 2076, 2125, 2180, 2182, 2210, 2408, 2469, 5005, 5128, 5371, 5605, 5630, 6113, 6621, 6771, 6935, 6993, 7020,
    7190, 7202, 7596, 7774, 7901, 8131, 8890, 8922, 9484,
];

#[test]
fn misleading_incidents_get_no_wrong_verdict() {
    let mut score = Score::default();
    MISLEADING.into_iter().for_each(|seed| score.add(seed));
    assert!(score.judged >= MISLEADING.len());
    assert_eq!([score.wrong, score.false_early_retries].concat(), [""; 0]);
}

/// `INCIDENTS=1000..1500` scores other seeds.
#[test]
fn generated_incidents_are_never_explained_wrongly() {
    let seeds = std::env::var("INCIDENTS").unwrap_or("0..40".to_owned());
    let (first, end) = seeds.split_once("..").expect("INCIDENTS is a range, such as 0..40");
    let score = score(first.parse().unwrap()..end.parse().unwrap());
    assert!(score.full > 0 && score.limits > 0);
    assert!(score.wrong.is_empty() && score.false_early_retries.is_empty());
    assert!(10 * score.untold.len() <= score.full);
    assert!(100 * (score.too_low.len() + score.too_high.len()) <= score.limits);
}
