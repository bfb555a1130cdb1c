//! APIs of language models.

use super::row::{ANY, BareReset, Provider, Regions, Routes, Sends};
use super::words;
use crate::model::LimiterKind::TokenBucket;
use crate::model::window::{DAY, MINUTE};
use crate::settings::providers::{MaxTokens, Price};

/// At a model API, a 403 is about permissions.
const LLM: Provider = Provider { doubtful_statuses: &[], ..ANY };
const CHAT: Sends = Sends::PathsEndingIn(&["/chat/completions"]);

const FREE_CACHE_READS: Price = Price { cache_read: 0.0, ..Price::PLAIN };
const CLAUDE: Price = Price { max_tokens: MaxTokens::Ignored, input_excludes_cache: true, ..FREE_CACHE_READS };
const GEMINI: Price = Price { output: 0.0, max_tokens: MaxTokens::Ignored, ..Price::PLAIN };

/// Bedrock counts each output token this many times.
const fn burndown(output: f64) -> Price {
    Price { output, input_excludes_cache: true, ..FREE_CACHE_READS }
}

pub static ROWS: &[Provider] = &[
    Provider {
        name: "anthropic",
        hosts: &["api.anthropic.com", "aws-external-anthropic.*.api.aws"],
        signatures: &["anthropic-"],
        spelling: "anthropic",
        windows: &[("*", MINUTE)],
        limiter: Some(TokenBucket),
        token_rounding: 1000.0,
        sums_tokens: true,
        sends_headers: Sends::PathsEndingIn(&["/v1/messages"]),
        error_signatures: &["anthropic.com/", "claude.com/", "Anthropic API"],
        prices: &[("", CLAUDE)],
        advisory_buckets: &["priority_"],
        ..LLM
    },
    Provider {
        name: "azure-openai",
        tenant_hosts: &[
            "*.openai.azure.com",
            "*.openai.azure.us",
            "*.openai.azure.cn",
            "*.services.ai.azure.com",
            "*.cognitiveservices.azure.com",
        ],
        signatures: &[
            "x-ratelimit-renewalperiod-",
            "x-ratelimit-abusepenalty-",
            "azureml-model-",
            "x-ms-deployment-name",
        ],
        windows: &[("tokens", MINUTE)],
        bare_reset: BareReset::SecondsOrMilliseconds,
        minus_one_is_unknown: true,
        lone_reset_is_wait: true,
        sends_headers: Sends::PathsEndingIn(&["/chat/completions", "/embeddings"]),
        error_signatures: &["aka.ms/oai", "Azure OpenAI"],
        prices: &[("", Price { max_tokens: MaxTokens::Added, ..Price::PLAIN })],
        ..LLM
    },
    Provider {
        name: "groq",
        hosts: &["api.groq.com"],
        signatures: &["x-groq-"],
        spelling: "x-ratelimit",
        windows: &[("requests", DAY), ("tokens", MINUTE)],
        limiter: Some(TokenBucket),
        overload_statuses: &[498],
        sends_headers: CHAT,
        error_signatures: &["groq.com/"],
        prices: &[("", FREE_CACHE_READS)],
        ..LLM
    },
    Provider {
        name: "openai",
        hosts: &["api.openai.com", "*.api.openai.com"],
        signatures: &["openai-organization", "openai-project", "openai-processing-ms", "openai-version"],
        spelling: "x-ratelimit",
        // `requests` is per minute or per day, and only the arithmetic can say which.
        windows: &[("tokens", MINUTE), ("project_tokens", MINUTE)],
        limiter: Some(TokenBucket),
        is_prepaid: true,
        sends_headers: Sends::PathsEndingIn(&["/completions", "/embeddings", "/responses"]),
        error_signatures: &["platform.openai.com/"],
        prices: &[("", Price { max_tokens: MaxTokens::Larger, ..Price::PLAIN })],
        ..LLM
    },
    Provider { name: "cerebras", hosts: &["api.cerebras.ai"], sends_headers: CHAT, ..LLM },
    Provider {
        name: "sambanova",
        hosts: &["api.sambanova.ai"],
        windows: &[("requests", MINUTE)],
        sends_headers: CHAT,
        ..LLM
    },
    Provider {
        name: "mistral",
        hosts: &["api.mistral.ai", "codestral.mistral.ai"],
        signatures: &[
            "ratelimitbysize-",
            "x-ratelimitbysize-",
            "mistral-correlation-id",
            "x-ratelimit-tokens-query-cost",
        ],
        sends_headers: CHAT,
        ..LLM
    },
    Provider { name: "xai", hosts: &["api.x.ai", "*.api.x.ai"], sends_headers: CHAT, ..LLM },
    Provider { name: "openrouter", hosts: &["openrouter.ai"], ..LLM },
    Provider { name: "replicate", hosts: &["api.replicate.com"], ..LLM },
    Provider { name: "together", hosts: &["api.together.xyz", "api.together.ai"], ..LLM },
    Provider { name: "fireworks", hosts: &["api.fireworks.ai"], ..LLM },
    // Known by the shape of its policy.
    Provider { name: "huggingface", ..LLM },
    Provider {
        name: "vertex",
        paths: &["*/publishers/google/models/*", "*/publishers/anthropic/models/*"],
        hosts: &["*aiplatform.googleapis.com", "aiplatform.*.rep.googleapis.com"],
        model_follows: Some("models"),
        error_signatures: &["aiplatform.googleapis.com", "cloud.google.com/vertex-ai"],
        regions: Regions::GooglePath,
        prices: &[("gemini", GEMINI), ("claude", Price { max_tokens: MaxTokens::Reserved, ..CLAUDE })],
        ..LLM
    },
    Provider {
        name: "gemini",
        paths: &["*/models/*:generateContent", "*/models/*:streamGenerateContent", "*/models/*:embedContent"],
        hosts: &["generativelanguage.googleapis.com"],
        model_follows: Some("models"),
        error_signatures: &["generativelanguage.googleapis.com", "ai.google.dev/"],
        prices: &[("", GEMINI)],
        days_are_pacific: true,
        ..LLM
    },
    Provider {
        name: "bedrock",
        paths: &[
            "*/model/*/converse",
            "*/model/*/converse-stream",
            "*/model/*/invoke",
            "*/model/*/invoke-with-response-stream",
        ],
        hosts: &["*bedrock-runtime*.amazonaws.com", "bedrock-runtime*.api.aws", "bedrock-mantle.*.api.aws"],
        signatures: &["x-amzn-bedrock-"],
        model_follows: Some("model"),
        error_signatures: &["com.amazon.bedrock", "the Converse", "the InvokeModel"],
        regions: Regions::AwsHost,
        prices: &[
            ("claude-opus-4-8", burndown(15.0)),
            ("claude-opus-5", burndown(10.0)),
            ("claude-sonnet-5", burndown(10.0)),
            ("claude-fable-5", burndown(10.0)),
            ("gpt-5.6", burndown(10.0)),
            ("claude-3-7", burndown(5.0)),
            ("claude-3", burndown(1.0)),
            ("claude-v2", burndown(1.0)),
            ("claude-instant", burndown(1.0)),
            ("claude", burndown(5.0)),
            ("", burndown(1.0)),
        ],
        ..LLM
    },
    Provider {
        name: "cohere",
        hosts: &["api.cohere.com", "api.cohere.ai"],
        signatures: &["x-trial-endpoint-call-"],
        error_signatures: &["cohere.com/"],
        windows: &[("requests", MINUTE)],
        routes: Routes::Endpoints(words::COHERE),
        ..LLM
    },
    Provider { name: "deepseek", hosts: &["api.deepseek.com"], ..LLM },
    Provider { name: "perplexity", hosts: &["api.perplexity.ai"], ..LLM },
];
