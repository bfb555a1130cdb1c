pub(super) mod table;
mod view;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::ensure;
use terminal_size::{Height, Width};

use self::view::Screen;
use super::options;
use super::remote::{AgentAddress, Remote};
use crate::server::page::Overview;

const TIMEOUT: Duration = Duration::from_secs(30);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
const CURSOR_HOME: &str = "\x1b[H";
const CLEAR_LINE: &str = "\x1b[K";
const CLEAR_BELOW: &str = "\x1b[J";

/// Show a running agent's buckets, worst first
#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "Examples:\n  ratewatch status --watch\n  ratewatch status openai tokens --json")]
pub struct Args {
    /// Only buckets and storms with each of these words in their provider, account, model, name or clients
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    /// Only this provider's buckets and storms
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// Only this account's buckets and storms
    #[arg(long, value_name = "NAME")]
    account: Option<String>,
    /// Keep it up to date until Ctrl-C
    #[arg(long, short)]
    watch: bool,
    /// Time between refreshes with --watch
    #[arg(long, default_value = "1s", value_name = "DURATION", value_parser = options::duration, requires = "watch")]
    every: Duration,
    /// At most this many buckets [default: a screenful on a terminal, else all]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// Print JSON: one line, or with --watch one line per refresh
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    agent: AgentAddress,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    ensure!(args.every >= SHORTEST_INTERVAL, "--every: expected at least 100ms");
    super::block_on(async {
        let remote = args.agent.connect(TIMEOUT)?;
        // Only the first request may fail the command: a watch outlasts a restart of the agent.
        let mut text = Ok(args.fetch(&remote).await?);
        loop {
            match text {
                Ok(text) => args.show(&text)?,
                Err(error) if args.redraws() => args.show(&format!("{error:#}\nTrying again.\n"))?,
                Err(error) => super::complain(format_args!("{error:#}")),
            }
            if !args.watch {
                return Ok(ExitCode::SUCCESS);
            }
            tokio::time::sleep(args.every).await;
            text = args.fetch(&remote).await;
        }
    })
}

impl Args {
    async fn fetch(&self, remote: &Remote) -> anyhow::Result<String> {
        let screen = self.screen();
        let limit = self.limit.or(screen.height);
        let query = [
            ("search", Some(self.words.join(" "))),
            ("provider", self.provider.clone()),
            ("account", self.account.clone()),
            ("limit", limit.map(|limit| limit.to_string())),
        ];
        let query: Vec<_> = query.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        if self.json {
            let answer: Box<serde_json::value::RawValue> = remote.get("/v1/status", &query).await?;
            return Ok(format!("{answer}\n"));
        }
        let overview: Overview = remote.get("/v1/status", &query).await?;
        Ok(view::render(&overview, screen))
    }

    /// Measured anew on each refresh, since the window may have been resized.
    fn screen(&self) -> Screen {
        match terminal_size::terminal_size_of(std::io::stdout()).filter(|_| !self.json) {
            Some((Width(width), Height(height))) => Screen {
                width: Some(width.into()),
                height: (self.watch || self.limit.is_none()).then_some(height.into()),
                is_clipped: self.watch,
            },
            None => Screen::default(),
        }
    }

    fn redraws(&self) -> bool {
        self.watch && !self.json && std::io::stdout().is_terminal()
    }

    fn show(&self, text: &str) -> std::io::Result<()> {
        if !self.redraws() {
            let gap = if self.watch && !self.json { "\n" } else { "" };
            return write!(anstream::stdout(), "{text}{gap}");
        }
        // Colour is filtered apart from the cursor's moves, which NO_COLOR leaves alone. Overwriting does not flicker.
        let mut stdout = std::io::stdout();
        let mut frame = anstream::AutoStream::new(Vec::new(), anstream::AutoStream::choice(&stdout));
        frame.write_all(text.as_bytes())?;
        let frame = String::from_utf8_lossy(&frame.into_inner()).replace('\n', &format!("\n{CLEAR_LINE}"));
        write!(stdout, "{CURSOR_HOME}{CLEAR_LINE}{frame}{CLEAR_BELOW}")?;
        stdout.flush()
    }
}
