//! Traffic that looks like a coming storm, and is none.

use ratewatch::forecast::QUIET;

use crate::world::Headers::{Bare, Ietf, OpenAi};
use crate::world::Kind::{FixedWindow, SlidingLog, TokenBucket};
use crate::world::{World, steady};

fn worlds() -> [World; 3] {
    [(TokenBucket, OpenAi), (FixedWindow, Ietf), (SlidingLog, Bare)]
        .map(|(kind, headers)| World::new(kind, headers, 600.0, 60.0).random(5))
}

#[test]
fn a_job_that_has_always_fitted_is_nearly_quiet_until_it_outgrows_itself() {
    for world in worlds() {
        let mut phases = vec![steady(130.0, 0.15)];
        phases.extend([steady(9.0, 3.0), steady(111.0, 0.15)].repeat(5));
        phases.push(steady(60.0, 3.0));
        let run = world.run(&phases);
        let (warned, storm) = (run.rows().warned(), run.refusals[0]);
        assert!(storm > 730.0);
        // The first run alone is under warning for about this long.
        assert!(warned.iter().filter(|at| (370.0..730.0).contains(*at)).count() <= 8, "{world:?} {warned:?}");
        assert!(warned.iter().any(|at| (730.0..storm - 3.0).contains(at)), "{world:?} {storm} {warned:?}");
    }
}

#[test]
fn clients_that_keep_a_reserve_are_quiet_once_they_have_shown_it() {
    for world in worlds() {
        let run = World { reserve: 0.2, ..world }.run(&[steady(120.0, 0.3), steady(420.0, 2.0)]);
        assert!(run.refusals.is_empty());
        let warned = run.rows().warned();
        assert!(warned.iter().all(|&at| at < 280.0), "{world:?} {warned:?}");
    }
}

#[test]
fn a_thin_reserve_is_believed_once_warnings_have_come_to_nothing() {
    let world = World { reserve: 0.02, ..World::new(TokenBucket, OpenAi, 1200.0, 60.0).random(8) };
    let run = world.run(&[steady(60.0, 0.3), steady(500.0, 2.0)]);
    assert!(run.refusals.is_empty());
    let warned = run.rows().warned();
    assert!(warned.iter().all(|&at| at < 260.0), "{warned:?}");
}

#[test]
fn a_short_burst_with_room_to_spare_is_no_warning() {
    let rows = worlds()[0].run(&[steady(120.0, 0.3), steady(8.0, 2.0), steady(60.0, 0.3)]).rows();
    assert_eq!(rows.warned(), [0.0; 0]);
}

#[test]
fn a_warning_ends_no_later_than_its_storm() {
    let run = worlds()[0].run(&[steady(5.0, 0.3), steady(40.0, 3.0), steady(120.0, 0.3)]);
    let warned = run.rows().warned();
    assert!(warned.iter().all(|at| *at < run.refusals.last().unwrap() + QUIET), "{warned:?}");
}
