use std::process::ExitCode;

/// Not built yet
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("not built yet")
}
