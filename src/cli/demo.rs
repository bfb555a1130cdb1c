mod past;
mod provider;
mod story;
mod traffic;

use std::io::{ErrorKind, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anstyle::Style;

use self::story::Story;
use super::{lifecycle, serve};
use crate::agent::Agent;
use crate::input;
use crate::settings::Settings;

/// As often as a busy hook sends its captures.
const STEP: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
#[group(skip)]
#[command(about = "Run the agent on simulated traffic, with a storm in the first minute", long_about = None)]
#[command(after_help = "Example:\n  ratewatch demo  # and open the address that it prints")]
#[command(mut_arg("data_dir", |unused| unused.hide(true)))]
pub struct Args {
    #[command(flatten)]
    serve: serve::Args,
    /// Export the simulated metrics to the collector that the OTEL_* variables name
    #[arg(long)]
    export: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let listen = args.listen()?;
    lifecycle::run(
        args.serve.log_level,
        || args.settings(listen),
        |(agent, store), address| {
            past::load(store.clone(), agent.now().wall.0);
            agent.feeders.spawn(play(agent.clone(), address));
        },
    )
}

impl Args {
    /// A real agent may have the usual port. The demo then takes a free one, unless --listen asks for that port.
    fn listen(&self) -> anyhow::Result<SocketAddr> {
        let usual = self.serve.settings()?.listen;
        let is_taken = || TcpListener::bind(usual).is_err_and(|error| error.kind() == ErrorKind::AddrInUse);
        Ok(if self.serve.listen.is_none() && is_taken() { SocketAddr::new(usual.ip(), 0) } else { usual })
    }

    /// Of a real config it takes only how the agent is reached: no history, and no probe or poll of a real provider.
    fn settings(&self, listen: SocketAddr) -> anyhow::Result<Settings> {
        let Settings { access, tls, .. } = self.serve.settings()?;
        let mut settings = Settings { listen, access, tls, export_otlp: self.export, ..Settings::default() };
        settings.history.enabled = false;
        Ok(settings)
    }
}

async fn play(agent: Arc<Agent>, mut address: SocketAddr) {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let url = format!("{}://{address}", if agent.settings().tls.is_some() { "https" } else { "http" });
    let bold = Style::new().bold();
    say(format_args!(
        "\nSimulated OpenAI, Anthropic and GitHub traffic. Nothing is saved. Ctrl-C ends it.\n\n  \
         Open {bold}{url}{bold:#}\n  or run `ratewatch status --watch --agent {url}`\n"
    ));

    let (source, start) = (agent.source("demo"), agent.now().steady);
    let mut story = Story::new(start, url);
    loop {
        let now = agent.now();
        let mut batch = agent.batch(&source);
        input::decode(&story.captures_until(now), |record| match record {
            Ok(capture) => batch.accept(capture),
            Err(rejection) => agent.count_dropped(rejection.reason, 1),
        });
        drop(batch);
        if let Some(line) = story.narrate(&agent.rows(), now.steady) {
            let seconds = (now.steady - start) as u64;
            say(format_args!("{bold}{:>3}:{:02}{bold:#}  {line}", seconds / 60, seconds % 60));
        }
        if agent.stopping.run_until_cancelled(tokio::time::sleep(STEP)).await.is_none() {
            return;
        }
    }
}

/// The demo goes on whether or not anyone reads this.
fn say(line: std::fmt::Arguments<'_>) {
    let _ = writeln!(anstream::stdout(), "{line}");
}
