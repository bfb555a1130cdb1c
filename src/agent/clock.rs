use std::time::{Instant, SystemTime, UNIX_EPOCH};

use crate::model::{Now, Steady, Wall};

pub struct Clock {
    started: Instant,
    started_at: Steady,
}

impl Clock {
    pub fn start() -> Self {
        Self { started: Instant::now(), started_at: Steady(wall_time().0) }
    }

    pub fn now(&self) -> Now {
        let (steady, wall) = (self.started_at + self.started.elapsed().as_secs_f64(), wall_time());
        // The two readings are not simultaneous. Whole tenths keep that noise out of the exported timestamps.
        let step = ((wall.0 - steady.0) * 10.0).round() / 10.0;
        Now { steady, wall: Wall(steady.0 + step) }
    }

    pub fn started(&self) -> Steady {
        self.started_at
    }
}

pub fn wall_time() -> Wall {
    Wall(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64())
}
