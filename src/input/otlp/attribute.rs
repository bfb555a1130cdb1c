//! The span attributes that are read, in OpenTelemetry's old and new conventions, OpenLLMetry's and OpenInference's.

use strum::{EnumMessage, EnumString, VariantArray};

pub const SERVICE_NAME: &str = "service.name";
pub const HEADER_PREFIX: &str = "http.response.header.";

#[derive(Clone, Copy, PartialEq, EnumString, EnumMessage, VariantArray)]
pub enum Attribute {
    #[strum(serialize = "http.response.status_code", serialize = "http.status_code")]
    Status,
    #[strum(serialize = "url.full", serialize = "http.url")]
    Url,
    #[strum(serialize = "server.address", serialize = "net.peer.name", serialize = "http.host")]
    Host,
    #[strum(serialize = "url.path", serialize = "http.target")]
    Path,
    #[strum(serialize = "error.type")]
    ErrorType,
    #[strum(serialize = "http.request.resend_count")]
    #[strum(serialize = "http.request.header.x-stainless-retry-count")]
    #[strum(serialize = "http.request.header.x_stainless_retry_count")]
    RetryCount,
    #[strum(serialize = "gen_ai.request.model", serialize = "llm.request.model_name")]
    Model,
    /// Often the response's dated name, so the request's own is preferred.
    #[strum(serialize = "llm.model_name", serialize = "embedding.model_name")]
    AnyModel,
    /// The request's parameters, as JSON.
    #[strum(serialize = "llm.invocation_parameters", serialize = "embedding.invocation_parameters")]
    Parameters,
    #[strum(serialize = "gen_ai.request.max_tokens")]
    MaxTokens,
    #[strum(serialize = "gen_ai.usage.input_tokens", serialize = "gen_ai.usage.prompt_tokens")]
    #[strum(serialize = "llm.token_count.prompt")]
    InputTokens,
    #[strum(serialize = "gen_ai.usage.output_tokens", serialize = "gen_ai.usage.completion_tokens")]
    #[strum(serialize = "llm.token_count.completion")]
    OutputTokens,
    #[strum(serialize = "gen_ai.usage.total_tokens", serialize = "llm.usage.total_tokens")]
    #[strum(serialize = "llm.token_count.total")]
    TotalTokens,
    #[strum(serialize = "gen_ai.usage.cache_read.input_tokens", serialize = "gen_ai.usage.cache_read_input_tokens")]
    #[strum(serialize = "llm.token_count.prompt_details.cache_read")]
    CacheReadTokens,
    #[strum(serialize = "gen_ai.usage.cache_write.input_tokens")]
    #[strum(serialize = "gen_ai.usage.cache_creation.input_tokens")]
    #[strum(serialize = "gen_ai.usage.cache_creation_input_tokens")]
    #[strum(serialize = "llm.token_count.prompt_details.cache_write")]
    CacheWriteTokens,
    #[strum(serialize = "gen_ai.operation.name", serialize = "openinference.span.kind")]
    Operation,
}

#[cfg(test)]
mod tests {
    use regex::Regex;

    use super::*;

    /// The pattern in the Collector's statement that calls `function`.
    fn pattern_of(function: &str) -> Regex {
        let config: serde_json::Value =
            serde_saphyr::from_str(include_str!("../../../deploy/sources/collector.yaml")).unwrap();
        let statements = config["processors"]["transform/ratewatch"]["trace_statements"].as_array().unwrap();
        let statement = statements.iter().find(|it| it.as_str().unwrap().starts_with(function)).unwrap();
        Regex::new(&statement.as_str().unwrap().split('"').nth(1).unwrap().replace("$$", "$")).unwrap()
    }

    #[test]
    fn the_collectors_pipeline_passes_all_that_is_read_and_no_prompt_or_key() {
        let (kept, deleted) = (pattern_of("keep_matching_keys"), pattern_of("delete_matching_keys"));
        let passes = |name: &str| kept.is_match(name) && !deleted.is_match(name);
        for attribute in Attribute::VARIANTS {
            for name in attribute.get_serializations() {
                // The parameters may hold a prompt, so the pipeline copies the two that are read out of them.
                assert_eq!(passes(name), *attribute != Attribute::Parameters, "{name}");
            }
        }
        for header in ["x-ratelimit-remaining-tokens", "x_amzn_errortype", "ratewatch-counted", "date", "acme-left"] {
            assert!(passes(&format!("{HEADER_PREFIX}{header}")), "{header}");
        }
        for name in [
            "gen_ai.input.messages",
            "input.value",
            "url.query",
            "http.request.header.authorization",
            "http.response.header.set-cookie",
            "http.response.header.x_api_key",
        ] {
            assert!(!passes(name), "{name}");
        }
    }
}
