//! Runs the configured probes and polls, and follows reloads.

use std::sync::Arc;

use anyhow::Context;
use prometheus::{GaugeVec, IntCounterVec};
use strum::VariantArray;
use tokio::task::JoinHandle;
use tokio::time::{Interval, MissedTickBehavior};

use super::plan::Plan;
use super::poll;
use super::reply::Reader;
use super::verdict::Verdict;
use crate::agent::{Agent, Source};
use crate::metrics::catalog;
use crate::model::Label;
use crate::settings::Settings;
use crate::settings::probes::{Poll, Probe};

/// Fails if a probe or a poll lacks a secret that it names. Sends nothing.
pub fn check(settings: &Settings) -> anyhow::Result<()> {
    for (index, probe) in settings.probes.0.iter().enumerate() {
        Plan::new(probe).with_context(|| format!("probes[{index}]"))?;
    }
    for (index, entry) in settings.polls.0.iter().enumerate() {
        poll::check(entry).with_context(|| format!("polls[{index}]"))?;
    }
    Ok(())
}

/// Starts the configured probes and polls.
pub fn start(agent: &Arc<Agent>) -> anyhow::Result<()> {
    check(&agent.settings())?;
    let scheduler = Scheduler {
        agent: agent.clone(),
        source: agent.source("poll"),
        verdicts: agent.instruments.gauge(catalog::PROBE_VERDICT),
        times: agent.instruments.gauge(catalog::PROBE_TIME),
        polls: agent.instruments.counter(catalog::POLLS),
    };
    agent.feeders.spawn(Arc::new(scheduler).follow_settings());
    Ok(())
}

#[derive(Clone, PartialEq)]
enum Job {
    Probe(Box<Probe>),
    Poll(Box<Poll>),
}

struct Scheduler {
    agent: Arc<Agent>,
    source: Source,
    verdicts: GaugeVec,
    times: GaugeVec,
    polls: IntCounterVec,
}

impl Scheduler {
    /// An entry that a reload leaves alone keeps its schedule, so that reloading bills nothing.
    async fn follow_settings(self: Arc<Self>) {
        let mut changes = self.agent.watch_settings();
        let mut running: Vec<(Job, JoinHandle<()>)> = Vec::new();
        loop {
            let settings = changes.borrow_and_update().clone();
            let probes = settings.probes.0.iter().map(|probe| Job::Probe(probe.clone().into()));
            let mut wanted: Vec<_> =
                probes.chain(settings.polls.0.iter().map(|poll| Job::Poll(poll.clone().into()))).collect();
            for (_, task) in running.extract_if(.., |(job, _)| !wanted.contains(job)).collect::<Vec<_>>() {
                task.abort();
                // Its series must be gone before a successor of the same name makes them again.
                let _ = task.await;
            }
            wanted.retain(|job| running.iter().all(|(known, _)| known != job));
            running
                .extend(wanted.into_iter().map(|job| (job.clone(), self.agent.feeders.spawn(self.clone().run(job)))));
            if self.agent.stopping.run_until_cancelled(changes.changed()).await.is_none() {
                return;
            }
        }
    }

    async fn run(self: Arc<Self>, job: Job) {
        match job {
            Job::Probe(probe) => self.agent.stopping.run_until_cancelled(self.keep_probing(&probe)).await,
            Job::Poll(poll) => self.agent.stopping.run_until_cancelled(self.keep_polling(&poll)).await,
        };
    }

    async fn keep_probing(&self, probe: &Probe) {
        let url = probe.url.as_ref().map_or("", |url| url.0.as_str());
        let provider = Reader::new(&self.agent.dialects.load(), probe.provider, url).provider_name();
        let series = ProbeSeries { scheduler: self, name: probe.name(), provider };
        let mut ticks = ticks(probe.every);
        let mut last = None;
        loop {
            ticks.tick().await;
            let (verdict, explanation) = self.probe_once(probe).await;
            series.record(verdict);
            if last.replace(verdict) != Some(verdict) {
                let message = format!("probe {}: {}. {explanation}", series.name, <&str>::from(verdict));
                match verdict {
                    Verdict::HeadersIntact => tracing::info!("{}", message.trim_end()),
                    _ => tracing::warn!("{message}"),
                }
            }
        }
    }

    async fn probe_once(&self, probe: &Probe) -> (Verdict, String) {
        let conclusion = match Plan::new(probe) {
            Ok(plan) => plan.run(&self.agent.dialects.load_full()).await,
            Err(error) => return (Verdict::Inconclusive, format!("{error:#}")),
        };
        let findings = conclusion.findings.iter().map(|finding| {
            let allow: Vec<_> = finding.allow.iter().map(Label::as_str).collect();
            format!("{} {} {}.", finding.problem, finding.repair, allow.join(", "))
        });
        (conclusion.verdict, findings.chain(conclusion.notes).collect::<Vec<_>>().join(" "))
    }

    async fn keep_polling(&self, entry: &Poll) {
        let series = PollSeries { scheduler: self, name: entry.name() };
        let [ok, failed] = POLL_RESULTS.map(|result| self.polls.with_label_values(&[series.name.as_str(), result]));
        let mut ticks = ticks(entry.every);
        let mut last_failure = None;
        loop {
            ticks.tick().await;
            let failure = poll::run(entry, &self.agent, &self.source).await.err().map(|error| format!("{error:#}"));
            match &failure {
                _ if failure == last_failure => {}
                Some(cause) => tracing::warn!("poll {}: {cause}", series.name),
                None => tracing::info!("poll {}: working again", series.name),
            }
            if failure.is_some() { &failed } else { &ok }.inc();
            last_failure = failure;
        }
    }
}

/// The first is at once. A slow run or a suspended host is never made up for with a burst.
fn ticks(every: std::time::Duration) -> Interval {
    let mut ticks = tokio::time::interval(every);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks
}

/// A probe's series, which leave with it so that no alert outlives its probe.
struct ProbeSeries<'a> {
    scheduler: &'a Scheduler,
    name: Label,
    provider: Label,
}

impl ProbeSeries<'_> {
    fn labels(&self, verdict: Verdict) -> [&str; 3] {
        [&self.name, &self.provider, verdict.into()]
    }

    fn record(&self, latest: Verdict) {
        let Scheduler { verdicts, times, agent, .. } = self.scheduler;
        for &verdict in Verdict::VARIANTS {
            verdicts.with_label_values(&self.labels(verdict)).set(f64::from(verdict == latest));
        }
        times.with_label_values(&[self.name.as_str(), &self.provider]).set(agent.now().wall.0);
    }
}

impl Drop for ProbeSeries<'_> {
    fn drop(&mut self) {
        // Removal fails only if the probe has not yet run.
        for &verdict in Verdict::VARIANTS {
            let _ = self.scheduler.verdicts.remove_label_values(&self.labels(verdict));
        }
        let _ = self.scheduler.times.remove_label_values(&[self.name.as_str(), &self.provider]);
    }
}

const POLL_RESULTS: [&str; 2] = ["ok", "failed"];

struct PollSeries<'a> {
    scheduler: &'a Scheduler,
    name: Label,
}

impl Drop for PollSeries<'_> {
    fn drop(&mut self) {
        for result in POLL_RESULTS {
            let _ = self.scheduler.polls.remove_label_values(&[self.name.as_str(), result]);
        }
    }
}
