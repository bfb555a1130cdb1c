//! The command line: one file per command.

mod check_config;
mod demo;
mod files;
mod lifecycle;
mod lines;
mod normalize;
mod notify;
mod options;
mod plan;
mod probe;
mod proxy;
mod remote;
mod replay;
mod report;
mod send;
mod serve;
mod status;
mod wait;
mod why;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// The command ran and found something wrong: a rejected record, a probe's finding, no room in time.
const FINDING: u8 = 1;
/// The command could not do its job. Also clap's code for bad usage.
const FAILURE: u8 = 2;

/// Shows how close you are to third-party API rate limits, and warns before the 429s start.
///
/// With no command, runs the agent.
#[derive(Parser)]
#[command(name = "ratewatch", version, args_conflicts_with_subcommands = true, max_term_width = 100)]
#[command(after_help = "Examples:
  ratewatch demo
  curl -si https://api.github.com/zen | ratewatch normalize

Exit codes: 0 all is well, 1 a finding or rejected input, 2 the command could not do its job.")]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: serve::Args,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::Args),
    Demo(demo::Args),
    Status(status::Args),
    Why(why::Args),
    Report(report::Args),
    Plan(plan::Args),
    Normalize(normalize::Args),
    Replay(replay::Args),
    Send(send::Args),
    Proxy(proxy::Args),
    Wait(wait::Args),
    Probe(probe::Args),
    Notify(notify::Args),
    CheckConfig(check_config::Args),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  eval \"$(ratewatch completions bash)\"  # in ~/.bashrc")]
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    let matches = ignore_empty_variables(Cli::command()).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let result = match cli.command.unwrap_or(Command::Serve(cli.serve)) {
        Command::Serve(args) => serve::run(args),
        Command::Demo(args) => demo::run(args),
        Command::Status(args) => status::run(args),
        Command::Why(args) => why::run(args),
        Command::Report(args) => report::run(args),
        Command::Plan(args) => plan::run(args),
        Command::Normalize(args) => normalize::run(args),
        Command::Replay(args) => replay::run(args),
        Command::Send(args) => send::run(args),
        Command::Proxy(args) => proxy::run(args),
        Command::Wait(args) => wait::run(args),
        Command::Probe(args) => probe::run(args),
        Command::Notify(args) => notify::run(args),
        Command::CheckConfig(args) => check_config::run(args),
        Command::Completions { shell } => completions(shell),
    };
    result.unwrap_or_else(|error| {
        if is_closed_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        complain(format_args!("{error:#}"));
        ExitCode::from(FAILURE)
    })
}

/// Compose files and unit files often set a variable to nothing, which clap would take for a value.
fn ignore_empty_variables(command: clap::Command) -> clap::Command {
    let is_empty = |name| std::env::var_os(name).is_some_and(|value| value.is_empty());
    command
        .mut_args(|arg| if arg.get_env().map(ToOwned::to_owned).is_some_and(is_empty) { arg.env(None) } else { arg })
        .mut_subcommands(ignore_empty_variables)
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "ratewatch", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

/// Writes the result of a command whose exit code matters: a closed pipe must not turn a finding into success.
fn print_result(text: &str) -> io::Result<()> {
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Writes a line to stderr, even if nobody is reading.
fn complain(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "ratewatch: {message}");
}

/// Whoever was reading our output has what they wanted, as with `| head`.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// For a command that makes a few requests.
fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}
