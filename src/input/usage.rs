//! The amounts in a request to a model and in its response, under the names that providers give them.

use super::json::Json;
use crate::model::Usage;

/// From a response's `usage`. Nothing is added or taken away: the dialect knows what each provider counts.
pub fn as_given(usage: Json<'_>) -> Usage {
    let first = |names: &[&str]| names.iter().find_map(|name| usage.get(name).amount());
    let [prompt_details, input_details] = usage.pick(["prompt_tokens_details", "input_tokens_details"]);
    let cached = || prompt_details.get("cached_tokens").amount().or(input_details.get("cached_tokens").amount());
    Usage {
        tokens: first(&["total_tokens"]),
        input_tokens: first(&["input_tokens", "prompt_tokens"]),
        output_tokens: first(&["output_tokens", "completion_tokens"]),
        cache_read_tokens: first(&["cache_read_input_tokens"]).or_else(cached),
        cache_write_tokens: first(&["cache_creation_input_tokens"]),
        input_includes_cache: cached().is_some(),
        ..Usage::default()
    }
}

/// From a request's parameters.
pub fn max_tokens(request: Json<'_>) -> Option<f64> {
    request.pick(["max_tokens", "max_completion_tokens", "max_output_tokens"]).into_iter().find_map(Json::amount)
}
