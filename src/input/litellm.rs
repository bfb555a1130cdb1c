//! The records that LiteLLM's `generic_api` callback posts.

use super::fields::{self, strip_prefix_any_case};
use super::flaw::Decoded;
use super::json::Json;
use super::object::Object;
use crate::model::{Capture, Header, Text, Usage};

/// LiteLLM's id for one model with one key, under the name of its own response header. It is a hash, and no secret.
pub const DEPLOYMENT_HEADER: &str = "x-litellm-model-id";

pub fn is_record(object: &Object<'_>) -> bool {
    object.get("hidden_params").is_object() || object.get("error_information").is_object()
}

pub fn capture<'a>(record: &Object<'a>) -> Decoded<'a> {
    let [headers, hidden_base] = record.get("hidden_params").pick(["additional_headers", "api_base"]);
    let [status, message, category] =
        record.get("error_information").pick(["error_code", "error_message", "error_rate_limit_category"]);
    let (url, vendor) =
        (record.get("api_base").text().or(hidden_base.text()), record.get("custom_llm_provider").text());
    let mut headers = provider_headers(headers);

    let is_own_limit = category.text().is_some_and(|category| category.starts_with("litellm"));
    let was_never_routed = url.is_none() && vendor.is_none() && headers.is_empty();
    if is_own_limit || was_never_routed || record.get("cache_hit").is_true() || fields::is_from_our_proxy(&headers) {
        return Ok(None);
    }
    fields::push_header(&mut headers, DEPLOYMENT_HEADER.into(), record.get("model_id"));

    let has_failed = record.get("status").text().is_some_and(|status| status.eq_ignore_ascii_case("failure"));
    let status = match fields::status(status) {
        Some(status) => status,
        // The call got no answer.
        None if has_failed => return Ok(None),
        None => 200,
    };
    let [started, first_chunk, ended] =
        ["startTime", "completionStartTime", "endTime"].map(|name| fields::instant(record.get(name)));
    let time = first_chunk.or(ended);
    let [tokens, input_tokens, output_tokens] = ["total_tokens", "prompt_tokens", "completion_tokens"]
        .map(|name| record.get(name).amount().filter(|_| status < 400));
    let [usage, aliases @ ..] =
        record.get("metadata").pick(["usage_object", "user_api_key_alias", "user_api_key_team_alias"]);
    let [reads, writes, details] =
        usage.pick(["cache_read_input_tokens", "cache_creation_input_tokens", "prompt_tokens_details"]);
    let usage = Usage {
        tokens,
        input_tokens,
        output_tokens,
        max_tokens: fields::max_tokens(record.get("model_parameters")),
        cache_read_tokens: reads.amount().or_else(|| details.get("cached_tokens").amount()),
        cache_write_tokens: writes.amount(),
        input_includes_cache: true,
    };
    Ok(Some(Capture {
        headers,
        status: Some(status),
        model: record.get("model").text().map(|model| without_vendor(model, vendor.as_deref())),
        client: aliases.into_iter().find_map(Json::text),
        time,
        duration_ms: time.zip(started).map(|(time, started)| (time - started) * 1e3).filter(|took| *took >= 0.0),
        usage,
        body: message.text().filter(|_| has_failed),
        // LiteLLM says `openai` for any server with OpenAI's API, so the host is the better guide.
        provider: vendor.filter(|_| url.is_none()).map(provider_name),
        url,
        ..Capture::default()
    }))
}

/// A success has the provider's headers under a prefix, and LiteLLM's own limits without. A failure has no prefix.
fn provider_headers(all: Json<'_>) -> Vec<Header<'_>> {
    let (mut prefixed, mut plain) = (Vec::new(), Vec::new());
    all.members(|name, value| match strip_prefix_any_case(&name, "llm_provider-") {
        Some(name) => fields::push_header(&mut prefixed, name.to_owned().into(), value),
        None => fields::push_header(&mut plain, name, value),
    });
    let mut headers = if prefixed.is_empty() { plain } else { prefixed };
    // LiteLLM repeats Anthropic's limits under OpenAI's names.
    if headers.iter().any(|header| header.name.starts_with("anthropic-ratelimit-")) {
        headers.retain(|header| !header.name.replace('_', "-").starts_with("x-ratelimit-"));
    }
    headers
}

/// `openai/gpt-4o` is asked for as `gpt-4o`.
fn without_vendor<'a>(model: Text<'a>, vendor: Option<&str>) -> Text<'a> {
    match model.split_once('/') {
        Some((prefix, name)) if Some(prefix) == vendor => name.to_owned().into(),
        _ => model,
    }
}

fn provider_name(vendor: Text<'_>) -> Text<'_> {
    match &*vendor {
        "azure" => "azure-openai".into(),
        "vertex_ai" | "vertex_ai_beta" => "vertex".into(),
        "together_ai" => "together".into(),
        _ => vendor,
    }
}
