//! The agent from start to stop: the order of starting, reloads and the orderly end.

use std::io;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::time::Instant;
use tracing::level_filters::LevelFilter;
use tracing::{error, info, warn};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::agent::{Agent, NO_LABELS};
use crate::export::otlp;
use crate::metrics::catalog;
use crate::notify::{self, Notifier};
use crate::probe;
use crate::server::{self, Gate, Server};
use crate::settings::Settings;
use crate::store::HistoryStore;

/// From the signal: when requests in flight are given up on, and when the last flush is. Supervisors allow at least 5 s.
const DRAIN_DEADLINE: Duration = Duration::from_secs(2);
const FLUSH_DEADLINE: Duration = Duration::from_millis(4500);
const CERTIFICATE_CHECKS: Duration = Duration::from_secs(5);

/// Runs until SIGTERM or SIGINT. `load` is called at the start and on each SIGHUP; `on_ready` inside the runtime.
pub fn run(
    log_level: LevelFilter,
    load: impl Fn() -> anyhow::Result<Settings>,
    on_ready: impl FnOnce((&Arc<Agent>, &HistoryStore), SocketAddr),
) -> anyhow::Result<ExitCode> {
    start_logging(log_level);
    // One thread takes about a million captures a second, and a second would spend its time passing the engine's
    // memory between cores. Large bodies, scrapes, exports and history have threads of their own.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let result = runtime.block_on(serve(load, on_ready));
    runtime.shutdown_background();
    result.map(|()| ExitCode::SUCCESS)
}

async fn serve(
    load: impl Fn() -> anyhow::Result<Settings>,
    on_ready: impl FnOnce((&Arc<Agent>, &HistoryStore), SocketAddr),
) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut hangup = signal(SignalKind::hangup())?;
    let settings = load()?;
    let gate = Gate::load(&settings)?;
    let target = if settings.export_otlp { otlp::Target::from_env()? } else { None };
    let listener = server::bind(settings.listen)?;
    let (scheme, address) = (if settings.tls.is_some() { "https" } else { "http" }, listener.local_addr()?);
    let webhooks = notify::webhooks(&settings, address)?;

    let agent = Agent::new(settings);
    let config_ok = agent.instruments.gauge(catalog::CONFIG_OK).with_label_values(NO_LABELS);
    config_ok.set(1.0);
    let store = HistoryStore::start(&agent)?;
    otlp::start(&agent, target)?;
    probe::start(&agent)?;
    let notifier = Notifier::start(&agent, &store);
    notifier.set_webhooks(webhooks);
    agent.start_ticking();
    let server = Server::start(&agent, &store, gate, listener);
    info!("listening on {scheme}://{address}");
    on_ready((&agent, &store), address);

    loop {
        tokio::select! {
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
            _ = hangup.recv() => {}
            () = tokio::time::sleep(CERTIFICATE_CHECKS) => {
                server.renew_certificate();
                continue;
            }
        }
        let reloaded = load().and_then(|settings| reload(&agent, &server, &notifier, address, settings));
        config_ok.set(f64::from(reloaded.is_ok()));
        match reloaded {
            Ok(()) => info!("reloaded the config"),
            Err(error) => error!("the old config stays in force: {error:#}"),
        }
    }
    stop(&agent).await;
    Ok(())
}

/// Whatever can fail comes first, so that a bad config changes nothing.
fn reload(
    agent: &Agent,
    server: &Server,
    notifier: &Notifier,
    address: SocketAddr,
    mut settings: Settings,
) -> anyhow::Result<()> {
    let old = agent.settings();
    if (settings.listen, &settings.data_dir) != (old.listen, &old.data_dir) {
        warn!("listen and data_dir change only on a restart");
        (settings.listen, settings.data_dir) = (old.listen, old.data_dir.clone());
    }
    probe::check(&settings)?;
    let webhooks = notify::webhooks(&settings, address)?;
    server.set_gate(Gate::load(&settings)?);
    notifier.set_webhooks(webhooks);
    agent.reconfigure(settings);
    Ok(())
}

async fn stop(agent: &Agent) {
    info!("stopping");
    let began = Instant::now();
    for (token, tasks, deadline, work) in [
        (&agent.stopping, &agent.feeders, DRAIN_DEADLINE, "requests in flight"),
        (&agent.drained, &agent.writers, FLUSH_DEADLINE, "the last flush"),
    ] {
        token.cancel();
        tasks.close();
        if tokio::time::timeout_at(began + deadline, tasks.wait()).await.is_err() {
            warn!("gave up waiting for {work}");
        }
    }
}

/// Only our own lines are logged: at their finer levels, libraries print URLs and headers.
pub fn start_logging(level: LevelFilter) {
    let has_colour = anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_ansi(has_colour)
        .log_internal_errors(false)
        .with_writer(io::stderr);
    tracing_subscriber::registry().with(Targets::new().with_target(env!("CARGO_CRATE_NAME"), level)).with(lines).init();
}
