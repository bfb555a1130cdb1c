use std::time::{Instant, SystemTime, UNIX_EPOCH};

use crate::model::{Now, Steady};

pub struct Clock {
    started: Instant,
    started_wall: f64,
}

impl Clock {
    pub fn start() -> Self {
        Self { started: Instant::now(), started_wall: wall_time() }
    }

    pub fn now(&self) -> Now {
        let (steady, wall) = (self.started_wall + self.started.elapsed().as_secs_f64(), wall_time());
        // The two readings are not simultaneous. Whole tenths keep that noise out of the exported timestamps.
        let step = ((wall - steady) * 10.0).round() / 10.0;
        Now { steady: Steady(steady), wall: steady + step }
    }

    pub fn started(&self) -> Steady {
        Steady(self.started_wall)
    }
}

pub fn wall_time() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}
