use std::process::ExitCode;

use anyhow::ensure;

use super::options::ConfigFile;
use crate::notify::{self, Message};

/// Send a test message to each webhook under `notify` in the config
#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "Example:\n  ratewatch notify --config ratewatch.yaml")]
pub struct Args {
    #[command(flatten)]
    config: ConfigFile,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let settings = args.config.load()?;
    let webhooks = notify::webhooks(&settings, settings.listen)?;
    ensure!(!webhooks.is_empty(), "no webhook to test: give --config a file with `notify: [{{url: https://...}}]`");
    super::block_on(async {
        let mut code = ExitCode::SUCCESS;
        for webhook in webhooks {
            match webhook.post(&Message::test()).await {
                Ok(()) => super::print_result(&format!("Sent a test message to {}.\n", webhook.name))?,
                Err(failure) => {
                    super::complain(format_args!("cannot post to {}: {failure}", webhook.name));
                    code = ExitCode::from(super::FINDING);
                }
            }
        }
        Ok(code)
    })
}
