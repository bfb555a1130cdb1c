use super::writer::Writer;
use crate::agent::Agent;
use crate::history::rollup::{Cell, Level, QuotaTrack, Rollup};
use crate::history::storm::UnsavedStorms;
use crate::model::BucketKey;
use crate::model::{Now, ScopeId, Unit};
use crate::settings::Settings;

#[test]
fn rollups_are_archived_by_the_minute_and_expire() {
    let data = tempfile::tempdir().unwrap();
    let agent = Agent::new(Settings { data_dir: Some(data.path().to_owned()), ..Settings::default() });
    let (mut writer, mut tracker) = Writer::start(&agent).unwrap();
    let scope = ScopeId { provider: "p".into(), ..ScopeId::default() };
    let second =
        |at: u32| Cell { first: 6_000 + at, last: 6_000 + at, tally: Level { low: (200 - at) as f32, spent: 1.0 } };
    let mut rollup = Rollup { scope: scope.clone(), ..Rollup::default() };
    rollup.activity.add_quota(QuotaTrack {
        id: 1,
        name: "requests".into(),
        key: BucketKey { bucket: "requests".into(), owner: "".into() },
        unit: Unit::Requests,
        limit: Some(200.0),
        levels: (0..120).map(second).collect(),
        ..QuotaTrack::default()
    });
    tracker.absorb(&rollup, 6_000.0);

    let archived = |writer: &mut Writer| {
        let mut cells = Vec::new();
        writer
            .disk
            .read(|database| database.archived(&scope, 0.0, 1e9, |quota| cells.extend(quota.levels.cells())))
            .unwrap();
        cells
            .iter()
            .map(|cell: &Cell<Level>| (cell.first, cell.last, cell.tally.low, cell.tally.spent))
            .collect::<Vec<_>>()
    };
    let days_later = |days: f64| Now::at((agent.now().wall + days * 86_400.0).0);
    assert!(writer.commit(&agent, &mut tracker, &UnsavedStorms::default(), &mut [], days_later(1.0)));
    writer.prune(&agent, days_later(14.0));
    assert_eq!(archived(&mut writer), [(6_000, 6_059, 141.0, 60.0), (6_060, 6_119, 81.0, 60.0)]);
    writer.prune(&agent, days_later(16.0));
    assert_eq!(archived(&mut writer), []);
}
