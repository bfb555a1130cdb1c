//! The history's place on disk, and what is done when that fails: say so, carry on in memory, and try again.

use std::path::PathBuf;

use prometheus::{Gauge, IntCounterVec};
use tracing::{error, info};

use super::database::Database;
use super::directory::{self, Directory};
use super::fault::{self, Fault};
use super::log::{self, Restored};
use crate::agent::{Agent, NO_LABELS, wall_time};
use crate::metrics::catalog;
use crate::model::Steady;

/// The pause before the next attempt doubles from the first to the second.
const RETRY_SECONDS: (f64, f64) = (1.0, 30.0);

pub struct Disk {
    path: Option<PathBuf>,
    /// Dropped before the directory's lock is. It may be readable while it cannot be written.
    database: Option<Database>,
    directory: Option<Directory>,
    outage: Option<Outage>,
    /// The last file that was set aside.
    set_aside: Option<PathBuf>,
    up: Gauge,
    size: Gauge,
    failures: IntCounterVec,
}

struct Outage {
    cause: String,
    pause: f64,
    /// It is set by the first round that finds it unset.
    retry_at: Option<Steady>,
}

impl Disk {
    pub fn new(agent: &Agent) -> Self {
        let failures = agent.instruments.counter(catalog::HISTORY_FAILURES);
        fault::REASONS.iter().for_each(|reason| _ = failures.with_label_values(&[reason]));
        Self {
            path: agent.settings().data_dir.clone().or_else(directory::default_path),
            database: None,
            directory: None,
            outage: None,
            set_aside: None,
            up: agent.instruments.gauge(catalog::HISTORY_UP).with_label_values(NO_LABELS),
            size: agent.instruments.gauge(catalog::HISTORY_SIZE).with_label_values(NO_LABELS),
            failures,
        }
    }

    /// Opens the file and reads its log. Only a second agent on the directory is an error.
    pub fn start(&mut self) -> anyhow::Result<Option<Restored>> {
        let fault = match self.open().and_then(|database| log::read(database)) {
            Ok(restored) => return Ok(Some(restored)),
            Err(Fault::InUse) => anyhow::bail!(
                "another agent is using {}; stop it, or give this one its own directory with --data-dir",
                self.place()
            ),
            Err(fault) => fault,
        };
        self.fail(fault);
        self.measure();
        Ok(self.read(log::read))
    }

    pub fn is_failing(&self) -> bool {
        self.outage.is_some()
    }

    /// Whether a failing disk is to be tried again.
    pub fn is_retry_due(&mut self, now: Steady) -> bool {
        self.outage.as_mut().is_some_and(|outage| now >= *outage.retry_at.get_or_insert(now + outage.pause))
    }

    /// `None` if there is nothing to read, or reading fails.
    pub fn read<T>(&mut self, read: impl FnOnce(&Database) -> Result<T, Fault>) -> Option<T> {
        read(self.database.as_ref()?).map_err(|fault| self.fail(fault)).ok()
    }

    /// Opens a failing file anew. Says whether the write was made.
    pub fn write(&mut self, write: impl FnOnce(&mut Database) -> Result<(), Fault>) -> bool {
        let written = match &mut self.database {
            Some(database) if self.outage.is_none() => write(database),
            _ => self.open().and_then(write),
        };
        let is_written = written.map_err(|fault| self.fail(fault)).is_ok();
        if is_written {
            self.up.set(1.0);
            if self.outage.take().is_some() {
                info!("history is being written again in {}", self.place());
            }
        }
        self.measure();
        is_written
    }

    pub fn count_overload(&self) {
        self.failures.with_label_values(&[fault::OVERLOAD]).inc();
    }

    /// Why storms may be missing.
    pub fn caveats(&self) -> impl Iterator<Item = String> {
        let outage = (self.outage.iter()).map(|outage| {
            format!("History is not being written: {}. New storms are kept in memory only.", outage.cause)
        });
        let damage = (self.set_aside.iter())
            .map(|path| format!("A damaged history was set aside as {}. Its storms are missing.", path.display()));
        outage.chain(damage)
    }

    /// A file that cannot be opened for writing is left open for reading.
    fn open(&mut self) -> Result<&mut Database, Fault> {
        let no_home = || Fault::Unwritable("this user has no home directory; name a place with --data-dir".to_owned());
        let directory = match &self.directory {
            Some(directory) => directory,
            None => self.directory.insert(Directory::claim(self.path.as_deref().ok_or_else(no_home)?)?),
        };
        // SQLite shares its WAL index within a process, so a reader would keep the new connection from writing.
        self.database.take_if(|database| database.is_read_only());
        match Database::open(directory) {
            Ok(database) => Ok(self.database.insert(database)),
            Err(fault) => {
                if self.database.is_none() && matches!(fault, Fault::DiskFull | Fault::Unwritable(_)) {
                    self.database = Database::open_to_read(directory).ok();
                }
                Err(fault)
            }
        }
    }

    fn fail(&mut self, fault: Fault) {
        self.up.set(0.0);
        self.failures.with_label_values(&[fault.reason()]).inc();
        let mut cause = fault.to_string();
        let mut pause = self
            .outage
            .as_ref()
            .map_or(RETRY_SECONDS.0, |outage| (outage.pause * 2.0).clamp(RETRY_SECONDS.0, RETRY_SECONDS.1));
        match (&fault, &self.directory) {
            (Fault::NewerVersion(_), _) => pause = f64::INFINITY,
            (Fault::Damaged(_), Some(directory)) => {
                self.database.take().into_iter().for_each(Database::abandon);
                match directory.set_aside(wall_time().0) {
                    Ok(path) => {
                        cause = format!("{cause} and was set aside as {}", path.display());
                        self.set_aside = Some(path);
                        // A new file is begun at once, unless new files keep failing.
                        pause = if self.outage.is_none() { 0.0 } else { RETRY_SECONDS.1 };
                    }
                    Err(error) => cause = format!("{cause} and cannot be set aside: {error}"),
                }
            }
            _ => {}
        }
        if self.outage.as_ref().is_none_or(|outage| outage.cause != cause) {
            error!("cannot keep history in {}: {cause}; metrics are not affected", self.place());
        }
        self.outage = Some(Outage { cause, pause, retry_at: None });
    }

    fn measure(&self) {
        self.size.set(self.directory.as_ref().map_or(0, Directory::size) as f64);
    }

    fn place(&self) -> String {
        self.path.as_ref().map_or_else(|| "the default directory".to_owned(), |path| path.display().to_string())
    }
}
