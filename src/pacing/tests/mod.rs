//! The pacer in simulated time, fed through the real dialects.

mod checkout;
mod declared;
mod estates;
mod gauges;
mod provider;
mod reported;
mod sharing;
mod storms;

use std::sync::Arc;

use serde_json::Value;
use smallvec::SmallVec;

use super::{Admission, Answer, Ask, Grant, PlannedCall, Ticket};
use crate::dialect::Dialects;
use crate::engine::Engine;
use crate::input;
use crate::model::{Now, Priority, ScopeId, Usage};
use crate::settings::Settings;

const START: f64 = 1_800_000_000.0;

/// An engine with its timer. Its times count from [`START`].
struct Rig {
    engine: Engine,
    dialects: Dialects,
    time: f64,
    answers: Vec<(f64, Ticket, Answer)>,
}

fn settings(yaml: &str) -> Arc<Settings> {
    Arc::new(serde_saphyr::from_str(yaml).unwrap())
}

fn target(provider: &str) -> ScopeId {
    ScopeId { provider: provider.into(), ..ScopeId::default() }
}

fn ask(provider: &str, tokens: u32, max_wait: f64) -> Ask {
    let estimate = Usage { tokens: Some(tokens.into()), ..Usage::default() };
    Ask { choices: choices([target(provider)], estimate), max_wait, ..Ask::default() }
}

fn choices<const N: usize>(targets: [ScopeId; N], estimate: Usage) -> SmallVec<[PlannedCall; 1]> {
    targets.into_iter().map(|target| PlannedCall { target, estimate, ..PlannedCall::default() }).collect()
}

fn estimated(provider: &str, estimate: Usage) -> Ask {
    Ask { choices: choices([target(provider)], estimate), ..Ask::default() }
}

/// With `q` as its fallback.
fn or_q(mut ask: Ask) -> Ask {
    ask.choices = choices([ask.choices[0].target.clone(), target("q")], ask.choices[0].estimate);
    ask
}

fn urgent(ask: Ask) -> Ask {
    Ask { priority: Priority::High, ..ask }
}

/// The capture with more fields.
fn with(mut capture: Value, fields: Value) -> Value {
    capture.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    capture
}

impl Rig {
    fn new(yaml: &str) -> Self {
        Self { engine: Engine::new(settings(yaml)), dialects: Dialects::default(), time: 0.0, answers: Vec::new() }
    }

    fn now(&self) -> Now {
        Now::at(START + self.time)
    }

    /// Serves the waiters, and says when to do so again.
    fn serve(&mut self) -> f64 {
        let due =
            self.engine.serve_waiters(self.now(), |ticket, answer| self.answers.push((self.time, ticket, answer)));
        due.map_or(f64::INFINITY, |due| (due.0 - START).max(self.time) + 1e-5)
    }

    fn run_until(&mut self, end: f64) {
        while self.time < end {
            self.time = self.serve().min(end);
        }
        self.serve();
    }

    fn acquire(&mut self, ask: Ask) -> Admission {
        self.engine.acquire(ask, self.now())
    }

    #[track_caller]
    fn grant(&mut self, ask: Ask) -> Grant {
        match self.acquire(ask) {
            Admission::Answered(Answer::Granted(grant)) => grant,
            other => panic!("not granted: {other:?}"),
        }
    }

    #[track_caller]
    fn queue(&mut self, ask: Ask) -> Ticket {
        match self.acquire(ask) {
            Admission::Queued(ticket) => ticket,
            other => panic!("not queued: {other:?}"),
        }
    }

    #[track_caller]
    fn retry_after(&mut self, ask: Ask) -> f64 {
        match self.acquire(ask) {
            Admission::Answered(Answer::NoRoom { retry_after, .. }) => retry_after,
            other => panic!("not refused: {other:?}"),
        }
    }

    #[track_caller]
    fn answer(&self, ticket: Ticket) -> (f64, &Answer) {
        let (time, _, answer) = self.answers.iter().find(|(_, own, _)| *own == ticket).expect("it is still queued");
        (*time, answer)
    }

    #[track_caller]
    fn granted_at(&self, ticket: Ticket) -> f64 {
        let (time, answer) = self.answer(ticket);
        assert!(matches!(answer, Answer::Granted(_)), "{answer:?}");
        time
    }

    fn capture(&mut self, capture: Value) {
        let now = self.now();
        input::decode(capture.to_string().as_bytes(), |record| {
            self.engine.apply(&mut self.dialects.normalize(record.unwrap(), now.wall), now);
        });
    }
}

#[track_caller]
fn assert_within(value: f64, low: f64, high: f64) {
    assert!((low..=high).contains(&value), "{value} is not from {low} to {high}");
}
