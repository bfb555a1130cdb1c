//! Typed settings, one file per section of the config file. Each default stands beside its field, with its reason.

pub mod access;
pub mod capacity;
pub mod duration;
pub mod forecast;
pub mod history;
pub mod limits;
pub mod notify;
pub mod pacing;
pub mod probes;
pub mod providers;
mod scalar;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use serde::{Deserialize, Deserializer};

/// Loopback, so that nothing is exposed until someone asks for it.
pub const DEFAULT_LISTEN: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 17429);

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(deserialize_with = "access::listen_address")]
    pub listen: SocketAddr,
    /// The platform's state directory if not set.
    pub data_dir: Option<PathBuf>,
    #[serde(deserialize_with = "section")]
    pub access: access::Access,
    pub tls: Option<access::Tls>,
    #[serde(deserialize_with = "section")]
    pub capacity: capacity::Capacity,
    #[serde(deserialize_with = "section")]
    pub providers: providers::Providers,
    #[serde(deserialize_with = "section")]
    pub limits: limits::Limits,
    #[serde(deserialize_with = "section")]
    pub forecast: forecast::Forecast,
    #[serde(deserialize_with = "section")]
    pub history: history::History,
    #[serde(deserialize_with = "section")]
    pub pacing: pacing::Pacing,
    #[serde(deserialize_with = "section")]
    pub probes: probes::Probes,
    #[serde(deserialize_with = "section")]
    pub polls: probes::Polls,
    #[serde(deserialize_with = "section")]
    pub notify: notify::Notify,
    /// Whether the `OTEL_*` variables apply. The demo turns it off.
    #[serde(skip)]
    pub export_otlp: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: DEFAULT_LISTEN,
            data_dir: None,
            access: Default::default(),
            tls: None,
            capacity: Default::default(),
            providers: Default::default(),
            limits: Default::default(),
            forecast: Default::default(),
            history: Default::default(),
            pacing: Default::default(),
            probes: Default::default(),
            polls: Default::default(),
            notify: Default::default(),
            export_otlp: true,
        }
    }
}

impl Settings {
    /// Checks what the types cannot.
    pub fn validate(&self) -> Result<(), Invalid> {
        self.capacity.validate()?;
        self.providers.validate()?;
        self.limits.validate()?;
        self.forecast.validate()?;
        self.history.validate()?;
        self.pacing.validate()?;
        self.probes.validate()?;
        self.notify.validate()?;
        self.polls.validate()
    }
}

/// A section whose entries are all commented out is the same as none.
fn section<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key}: expected {expected}")]
pub struct Invalid {
    /// The whole path, such as `limits[2].rpm`.
    pub key: String,
    pub expected: String,
}

/// Fails with `key: expected ...` unless `holds`.
pub fn expect(holds: bool, key: impl ToString, expected: impl ToString) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid { key: key.to_string(), expected: expected.to_string() }) }
}
