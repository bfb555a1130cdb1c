use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use super::{FINDING, complain, serve};
use crate::dialect::Dialects;
use crate::export::otlp;
use crate::server::Gate;
use crate::settings::Settings;
use crate::{notify, probe};

/// Check the config, flags and environment as `serve` would, without starting
#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "Example:\n  ratewatch check-config ratewatch.yaml")]
pub struct Args {
    /// The config file; the same as --config
    file: Option<PathBuf>,
    #[command(flatten)]
    serve: serve::Args,
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    args.serve.config.path = args.file.or(args.serve.config.path);
    let settings = args.serve.settings()?;
    Gate::load(&settings)?;
    probe::check(&settings)?;
    notify::webhooks(&settings, settings.listen)?;
    otlp::Target::from_env()?;
    if complain_of_near_misses(&settings) {
        return Ok(ExitCode::from(FINDING));
    }
    writeln!(io::stdout(), "ok")?;
    Ok(ExitCode::SUCCESS)
}

/// Names each provider that looks like a typo. True if a row would match nothing because of one.
fn complain_of_near_misses(settings: &Settings) -> bool {
    let providers = &settings.providers;
    let mut defined = keyed("providers.hosts", providers.hosts.iter().map(|host| host.provider.as_deref()));
    defined.extend(keyed("providers.dialects", providers.dialects.iter().map(|dialect| Some(&*dialect.provider))));
    // These define a provider, which may rightly be named almost as a built-in one is.
    let built_in = Dialects::default();
    for (key, name, meant) in defined.iter().filter_map(|(key, name)| Some((key, name, built_in.near_miss(name)?))) {
        complain(format_args!("{key}: `{name}` gets none of the built-in rules. Did you mean `{meant}`?"));
    }

    let mut selected = keyed("limits", settings.limits.providers().map(Some));
    selected.extend(keyed("providers.pools", providers.pools.iter().map(|pool| pool.provider.as_deref())));
    selected.extend(keyed("providers.prices", providers.prices.iter().map(|price| Some(&*price.provider))));
    selected.extend(settings.pacing.providers());
    let dialects = Dialects::new(providers);
    let misses: Vec<_> =
        selected.iter().filter_map(|(key, name)| Some((key, name, dialects.near_miss(name)?))).collect();
    for (key, name, meant) in &misses {
        complain(format_args!(
            "{key}: no provider is called `{name}`. Did you mean `{meant}`? If it is your own, add `- provider: {name}` \
             to providers.dialects"
        ));
    }
    !misses.is_empty()
}

/// The provider of each row of a list, with its key in the config.
fn keyed<'a>(list: &str, names: impl Iterator<Item = Option<&'a str>>) -> Vec<(String, &'a str)> {
    names.enumerate().filter_map(|(index, name)| Some((format!("{list}[{index}].provider"), name?))).collect()
}
