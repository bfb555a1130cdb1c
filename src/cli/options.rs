//! Flags that several commands share, so that they behave alike.

use std::path::PathBuf;

use crate::agent::wall_time;
use crate::config;
use crate::history::storm::parse_instant;
use crate::settings::Settings;
pub use crate::settings::duration::parse as duration;

/// A time, or an age that is counted back from now.
pub fn instant(text: &str) -> Result<f64, &'static str> {
    parse_instant(text, wall_time().0)
}

/// For a command whose output is always JSON, so that a script can pass `--json` to all of them.
#[derive(clap::Args)]
pub struct AlwaysJson {
    #[arg(long, hide = true)]
    json: bool,
}

#[derive(Clone, clap::Args)]
pub struct ConfigFile {
    /// YAML config file
    #[arg(long = "config", short = 'c', env = "RATEWATCH_CONFIG", value_name = "FILE")]
    pub path: Option<PathBuf>,
}

impl ConfigFile {
    pub fn load(&self) -> anyhow::Result<Settings> {
        self.path.as_deref().map_or_else(|| Ok(Settings::default()), config::load)
    }
}
