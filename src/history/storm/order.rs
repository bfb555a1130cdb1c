//! The orders in which storms are listed, and a storm's place in one.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use super::summary::Storm;
use crate::model::number;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Newest,
    Largest,
}

/// A listing goes from the greatest position to the least. No two storms have the same one.
#[derive(Clone, Debug, PartialEq)]
pub struct Position {
    /// The storm's refusals in [`Order::Largest`], and otherwise 0.
    pub size: u64,
    /// Finite.
    pub start: f64,
    pub id: String,
}

impl Order {
    pub fn position(self, refused: u64, start: f64, id: &str) -> Position {
        Position {
            size: if self == Self::Largest { refused } else { 0 },
            start: number::to_millis(start),
            id: id.to_owned(),
        }
    }

    pub fn position_of(self, storm: &Storm) -> Position {
        self.position(storm.refused, storm.start, &storm.id)
    }

    /// The storm that is listed first is the lesser.
    pub fn compare(self, a: &Storm, b: &Storm) -> Ordering {
        self.position_of(b).cmp(&self.position_of(a))
    }
}

impl Eq for Position {}

impl Ord for Position {
    fn cmp(&self, other: &Self) -> Ordering {
        self.size.cmp(&other.size).then(self.start.total_cmp(&other.start)).then_with(|| self.id.cmp(&other.id))
    }
}

impl PartialOrd for Position {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Position {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}_{}_{}", self.size, self.start, self.id)
    }
}

impl FromStr for Position {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let [size, start, id] = text.splitn(3, '_').collect::<Vec<_>>()[..] else { return Err(()) };
        let size = size.parse::<u64>().ok().filter(|&size| i64::try_from(size).is_ok());
        let start = start.parse::<f64>().ok().filter(|start| start.is_finite());
        Ok(Self { size: size.ok_or(())?, start: start.ok_or(())?, id: id.to_owned() })
    }
}
