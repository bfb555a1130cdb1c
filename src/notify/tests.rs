//! Which messages an account's troubles make, on simulated time.

use super::incidents::Incidents;
use crate::engine::Row;
use crate::history::storm::{Kind, Storm};
use crate::model::Label;

#[derive(Default)]
struct Channel {
    incidents: Incidents,
    now: f64,
    /// The first line of each message.
    posted: Vec<String>,
}

impl Channel {
    fn pass(&mut self, seconds: u32, rows: &[Row], storms: &[Storm]) {
        for _ in 0..seconds {
            self.now += 1.0;
            let mut messages = self.incidents.see_buckets(rows, self.now);
            messages.extend(self.incidents.see_storms(storms.to_vec(), self.now));
            self.posted.extend(messages.iter().map(|message| message.text(None).lines().next().unwrap().to_owned()));
        }
    }

    /// Three minutes: a sure warning, a storm, and calm.
    fn cycle(&mut self, kind: Kind, refused: u64) {
        let storm = Storm { provider: Label::new("api"), kind, refused, ongoing: true, ..Storm::default() };
        self.pass(20, &[row("tokens", 0.95), row("requests", 0.9)], &[]);
        self.pass(70, &[row("requests", 0.9)], std::slice::from_ref(&storm));
        self.pass(1, &[], &[Storm { ongoing: false, ..storm }]);
        self.pass(89, &[], &[]);
    }

    fn take(&mut self) -> Vec<String> {
        self.posted.drain(..).map(|line| line.split(':').next().unwrap().to_owned()).collect()
    }
}

fn row(bucket: &str, chance: f64) -> Row {
    Row {
        provider: Label::new("api"),
        bucket: Label::new(bucket),
        throttle_probability: Some(chance),
        ..Row::default()
    }
}

const WHOLE_STORY: [&str; 3] = ["Warning", "Storm", "Storm over"];

#[test]
fn a_night_of_storms_is_told_twice_and_then_summed_up_each_hour() {
    let mut channel = Channel::default();
    (0..2).for_each(|_| channel.cycle(Kind::RateLimit, 50));
    assert_eq!(channel.take(), WHOLE_STORY.repeat(2));

    (0..30).for_each(|_| channel.cycle(Kind::RateLimit, 50));
    channel.pass(900, &[], &[]);
    let summaries = [
        "Repeats: api had 21 more storms, with 1,050 calls refused. The largest:",
        "Repeats: api had 9 more storms, with 450 calls refused. The largest:",
    ];
    assert_eq!(std::mem::take(&mut channel.posted), summaries);

    channel.cycle(Kind::RateLimit, 50);
    assert_eq!(channel.take(), WHOLE_STORY);
}

#[test]
fn small_storms_do_not_hide_a_large_one_or_one_of_another_kind() {
    let mut channel = Channel::default();
    (0..3).for_each(|_| channel.cycle(Kind::RateLimit, 2));
    channel.take();
    channel.cycle(Kind::RateLimit, 20);
    channel.cycle(Kind::SpendCap, 1);
    assert_eq!(channel.take(), ["Storm", "Storm over"].repeat(2));
}

#[test]
fn a_throttle_that_becomes_a_spend_cap_is_posted_again_once() {
    let mut channel = Channel::default();
    for kind in [Kind::RateLimit, Kind::SpendCap, Kind::RateLimit, Kind::SpendCap] {
        channel.pass(5, &[], &[Storm { kind, ongoing: true, ..Storm::default() }]);
    }
    assert_eq!(channel.take(), ["Storm"; 2]);
}

#[test]
fn only_a_sure_warning_on_a_bucket_that_can_refuse_and_has_not_is_posted() {
    let mut channel = Channel::default();
    let (advisory, refusing) =
        (Row { advisory: true, ..row("b", 1.0) }, Row { last_throttled: Some(0.0), ..row("c", 1.0) });
    channel.pass(5, &[row("a", 0.3), advisory, refusing], &[]);
    assert_eq!(channel.take(), [""; 0]);
    for _ in 0..10 {
        channel.pass(5, &[row("a", 0.95)], &[]);
        channel.pass(30, &[row("a", 0.3)], &[]);
    }
    assert_eq!(channel.take(), ["Warning"]);
}
