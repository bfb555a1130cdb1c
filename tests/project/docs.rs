use std::collections::BTreeSet;

use ratewatch::metrics::catalog;

use crate::support::Agent;
use crate::{blocks, files, read, root};

fn pages() -> Vec<std::path::PathBuf> {
    files("docs", "md").into_iter().chain([root().join("README.md")]).collect()
}

fn config_examples(page: &str) -> impl Iterator<Item = &str> {
    blocks(page, "yaml").into_iter().filter(|yaml| yaml.starts_with("# ratewatch.yaml"))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
}

#[test]
fn the_metric_reference_is_the_catalog() {
    let reference = read("docs/metrics.md");
    let rows: Vec<_> = reference.lines().filter(|line| line.starts_with("| `rate")).collect();
    assert_eq!(rows.len(), catalog::ALL.len());
    for metric in catalog::ALL {
        let labels = metric.labels.iter().map(|label| format!("`{label}`")).collect::<Vec<_>>().join(", ");
        let labels = labels
            .replace("`provider`, `account`, `model`, `client`", "CLIENT")
            .replace("`provider`, `account`, `model`, `bucket`", "BUCKET");
        let kind = format!("{:?}", metric.kind).to_lowercase();
        let row = format!("| `{}` | {kind} | {labels} | {} |", metric.name, metric.help);
        assert!(rows.contains(&row.as_str()), "docs/metrics.md lacks {row}");
    }
}

#[test]
fn every_metric_that_a_page_names_or_the_agent_exports_is_in_the_catalog() {
    let texts = pages().into_iter().map(read).chain([Agent::start().scrape().text]).collect::<Vec<_>>().join("\n");
    let is_metric = |word: &&str| {
        ["ratelimit_", "ratewatch_"].iter().any(|prefix| word.len() > prefix.len() && word.starts_with(prefix))
    };
    for word in texts.split(|c: char| !c.is_ascii_alphanumeric() && !"_:".contains(c)).filter(is_metric) {
        let name =
            ["_bucket", "_sum", "_count", ":"].iter().find_map(|suffix| word.strip_suffix(suffix)).unwrap_or(word);
        assert!(catalog::ALL.iter().any(|metric| metric.name == word || metric.name == name), "{word} is no metric");
    }
}

#[test]
fn the_worked_example_gives_the_metrics_that_it_shows() {
    let page = read("docs/concepts.md");
    let agent = Agent::start();
    agent.send(&serde_json::from_str(blocks(&page, "json")[0]).unwrap());
    let scraped = agent.scrape().text;
    for shown in blocks(&page, "text")[0].lines() {
        assert!(scraped.lines().any(|line| line == shown), "{shown} is not in\n{scraped}");
    }
}

#[test]
fn every_documented_config_parses() {
    for page in pages() {
        for yaml in config_examples(&read(&page)) {
            ratewatch::config::parse(yaml).unwrap_or_else(|error| panic!("{page:?}: {error:#} in\n{yaml}"));
        }
    }
}

/// The parser answers an unknown key with the keys that it would have taken there.
fn keys_accepted_beside_those_in(yaml: &str) -> Vec<String> {
    let keys_at = |(colon, _)| {
        let message = ratewatch::config::parse(&format!("{}_x{}", &yaml[..colon], &yaml[colon..])).err()?.to_string();
        let (_, keys) = message.split_once("unknown field")?.1.split_once("expected")?;
        let keys = keys.split(" at line").next()?.replace("one of", "").replace(" or ", " ");
        Some(words(&keys).filter(|key| !key.is_empty()).map(str::to_owned).collect::<Vec<_>>())
    };
    yaml.match_indices(':').filter_map(keys_at).flatten().collect()
}

#[test]
fn the_config_page_has_an_example_and_a_table_row_for_every_key() {
    let page = read("docs/config.md");
    let accepted: BTreeSet<_> = config_examples(&page).flat_map(keys_accepted_beside_those_in).collect();
    assert!(accepted.len() > 80 && accepted.contains("max_series"), "{accepted:?}");
    let in_examples: BTreeSet<_> = config_examples(&page).flat_map(words).collect();
    let first_cells = page.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());
    let headings = page.lines().filter(|line| line.starts_with("### `"));
    let in_tables: BTreeSet<_> =
        first_cells.chain(headings).flat_map(|text| text.split('`').skip(1).step_by(2)).flat_map(words).collect();
    for (documented, place) in [(in_examples, "example"), (in_tables, "table")] {
        let missing: Vec<_> = accepted.iter().filter(|key| !documented.contains(key.as_str())).collect();
        assert!(missing.is_empty(), "these keys are in no {place} of docs/config.md: {missing:?}");
    }
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    let mut broken = Vec::new();
    for page in pages().into_iter().chain([root().join("CHANGELOG.md")]) {
        let text = read(&page);
        for link in
            text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()).filter(|link| !link.contains("://"))
        {
            let (path, fragment) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() { page.clone() } else { page.parent().unwrap().join(path) };
            let has_heading =
                || read(&target).lines().filter(|line| line.starts_with('#')).any(|line| anchor(line) == fragment);
            if !target.exists() || !(fragment.is_empty() || has_heading()) {
                broken.push(format!("{} links to {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}
