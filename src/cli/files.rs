//! A command's `FILE` argument.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Context;

use super::{FINDING, complain};
use crate::dialect::Dialects;
use crate::engine::RUN_LENGTH;
use crate::input;
use crate::model::{Capture, Observation, Wall};

/// A file of the wrong kind would otherwise fill the terminal.
const MAX_COMPLAINTS: u64 = 20;

pub struct Input {
    pub name: String,
    pub reader: Box<dyn Read + Send>,
    /// Known for a regular file, and not for a pipe.
    pub size: Option<u64>,
    /// The bad records so far. It is shared, since a followed file has no end to report them at.
    pub rejected: Arc<AtomicU64>,
}

impl Input {
    pub fn new(name: String, reader: impl Read + Send + 'static) -> Self {
        Self { name, reader: Box::new(reader), size: None, rejected: Arc::default() }
    }

    /// Standard input for `-` or no path.
    pub fn open(path: Option<&Path>) -> anyhow::Result<Self> {
        let Some(path) = path.filter(|path| *path != Path::new("-")) else {
            if io::stdin().is_terminal() {
                complain("reading standard input until Ctrl-D; to read a file, give its name");
            }
            return Ok(Self::new("standard input".to_owned(), io::stdin()));
        };
        let name = path.display().to_string();
        let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
        let size = file.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
        Ok(Self { size, ..Self::new(name, file) })
    }

    /// Hands on every good capture and names the bad ones on stderr. The exit code says whether there were any.
    pub fn each_capture(self, mut each: impl FnMut(&Capture<'_>) -> io::Result<()>) -> anyhow::Result<ExitCode> {
        input::read(self.reader, |record| match record {
            Ok(capture) => each(capture),
            Err(rejection) => {
                if self.rejected.fetch_add(1, Ordering::Relaxed) < MAX_COMPLAINTS {
                    complain(format_args!("{}: {rejection}", self.name));
                }
                Ok(())
            }
        })
        .with_context(|| format!("while reading {}", self.name))?;
        let rejected = self.rejected.load(Ordering::Relaxed);
        if rejected > MAX_COMPLAINTS {
            complain(format_args!("{}: {rejected} records were rejected in all", self.name));
        }
        Ok(if rejected == 0 { ExitCode::SUCCESS } else { ExitCode::from(FINDING) })
    }

    /// As [`Self::each_capture`], normalized and a few at a time. `now` stands in for a missing `time`.
    pub fn each_observation(
        self,
        dialects: &Dialects,
        now: Wall,
        mut each: impl FnMut(&mut Observation) -> io::Result<()>,
    ) -> anyhow::Result<ExitCode> {
        let mut staged = Vec::with_capacity(RUN_LENGTH);
        let code = self.each_capture(|capture| {
            staged.push(dialects.normalize(capture, now));
            if staged.len() == RUN_LENGTH {
                let result = staged.iter_mut().try_for_each(&mut each);
                staged.clear();
                return result;
            }
            Ok(())
        });
        staged.iter_mut().try_for_each(each)?;
        code
    }
}
