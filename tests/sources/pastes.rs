//! From a paste to what `normalize` prints. The expected values are model-labelled.

use serde_json::Value;

/// `expected` lists only what is checked, but all the items of a list.
fn agrees(expected: &Value, found: &Value) -> bool {
    match (expected, found) {
        (Value::Object(fields), _) => fields.iter().all(|(name, value)| agrees(value, &found[name])),
        (Value::Array(items), Value::Array(others)) => {
            items.len() == others.len() && items.iter().zip(others).all(|(item, other)| agrees(item, other))
        }
        _ => expected == found,
    }
}

#[test]
fn each_paste_gives_its_one_response() {
    for line in include_str!("fixtures/pastes.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let lines = crate::normalize(case["text"].as_str().unwrap());
        assert!(lines.len() == 1 && agrees(&case["expect"], &lines[0]), "{}: {lines:?}", case["name"]);
    }
}
