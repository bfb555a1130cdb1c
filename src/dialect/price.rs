//! What a call takes from its provider's limits on tokens.

use wildmatch::WildMatch;

use super::provider_label::provider_label;
use super::providers::Provider;
use crate::model::{Label, Observation, ScopeId, Usage};
use crate::settings::providers::{MaxTokens, Price, PriceOverride};

/// The prices of the config, over those of the provider table.
#[derive(Debug)]
pub struct Prices(Vec<Rule>);

#[derive(Debug)]
struct Rule {
    provider: Label,
    models: Vec<WildMatch>,
    changes: PriceOverride,
}

impl Prices {
    pub fn new(overrides: &[PriceOverride]) -> Self {
        let rule = |changes: &PriceOverride| Rule {
            provider: provider_label(&changes.provider),
            models: changes.models.iter().map(|model| WildMatch::new_case_insensitive(model.trim())).collect(),
            changes: changes.clone(),
        };
        Self(overrides.iter().map(rule).collect())
    }

    pub fn of(&self, row: &Provider, scope: &ScopeId) -> Price {
        let built_in = row.prices.iter().find(|(text, _)| text.is_empty() || scope.model.contains(text));
        let built_in = built_in.map_or(Price::PLAIN, |(_, price)| *price);
        let applies = |rule: &&Rule| {
            rule.provider == scope.provider
                && (rule.models.is_empty() || rule.models.iter().any(|model| model.matches(&scope.model)))
        };
        self.0.iter().find(applies).map_or(built_in, |rule| rule.changes.apply(built_in))
    }

    /// Sets `charge` and `tokens_used` from `usage`, once the outcome is known.
    pub fn charge(&self, row: &Provider, call: &mut Observation) {
        if call.usage == Usage::default() {
            (call.charge, call.tokens_used) = (call.usage, None);
            return;
        }
        call.usage = call.usage.believable();
        let (price, usage) = (self.of(row, &call.scope), call.usage);
        let includes_cache = includes_cache(price, usage);
        call.tokens_used = tokens_used(price, usage, includes_cache);
        if call.is_free {
            call.charge =
                Usage { tokens: Some(0.0), input_tokens: Some(0.0), output_tokens: Some(0.0), ..Usage::default() };
        } else {
            let has_run = call.status.is_some() && !call.outcome.is_refusal();
            call.charge = charge(price, usage, includes_cache, has_run).believable();
        }
    }
}

fn stated_input(usage: Usage) -> Option<f64> {
    usage.input_tokens.or_else(|| Some((usage.tokens? - usage.output_tokens?).max(0.0)))
}

/// Whether the stated input includes the cached tokens. It cannot if it is smaller than they are.
fn includes_cache(price: Price, usage: Usage) -> bool {
    let cached = usage.cache_read_tokens.unwrap_or(0.0) + usage.cache_write_tokens.unwrap_or(0.0);
    (usage.input_includes_cache || !price.input_excludes_cache)
        && stated_input(usage).or(usage.tokens).is_none_or(|input| input >= cached)
}

/// The same from every source. A provider that states cached tokens apart has its writes counted and its reads left out.
fn tokens_used(price: Price, usage: Usage, includes_cache: bool) -> Option<f64> {
    let total = usage.total()?;
    let (reads, writes) = (usage.cache_read_tokens.unwrap_or(0.0), usage.cache_write_tokens.unwrap_or(0.0));
    Some(match (price.input_excludes_cache && reads + writes > 0.0, includes_cache) {
        (false, _) => total,
        (true, true) => (total - reads).max(0.0),
        (true, false) if usage.tokens.is_some() && usage.input_tokens.is_none() => total,
        (true, false) => usage.input_tokens.unwrap_or(0.0) + writes + usage.output_tokens.unwrap_or(0.0),
    })
}

/// A call that has not run, because it is planned or was refused, is charged what admitting it takes.
fn charge(price: Price, usage: Usage, includes_cache: bool, has_run: bool) -> Usage {
    let output_tokens = usage.output_tokens;
    // Some sources log a refused call as one with no output.
    let output = output_tokens.filter(|output| has_run || *output > 0.0);
    let (reads, writes) = (usage.cache_read_tokens.unwrap_or(0.0), usage.cache_write_tokens.unwrap_or(0.0));
    let stated_input = stated_input(usage);
    let cached_in_input = if includes_cache { reads + writes } else { 0.0 };
    let cache_charge = reads * price.cache_read + writes * price.cache_write;
    let input_tokens = stated_input.map(|input| input - cached_in_input + cache_charge);

    // Gemini counts thinking in the total and not in the output.
    let output_in_total = || Some((usage.tokens? - stated_input? - (reads + writes - cached_in_input)).max(0.0));
    let output = [output, output_in_total()].into_iter().flatten().reduce(f64::max);
    let is_used = has_run && usage.total().is_some();
    let most = usage.max_tokens.filter(|_| is_used || !has_run);
    let input = input_tokens.unwrap_or(0.0);
    let tokens = match (price.max_tokens, most) {
        (MaxTokens::Larger, Some(most)) => Some(most.max(input_tokens.or(usage.tokens).unwrap_or(0.0))),
        _ if usage.tokens.is_some() && input_tokens.is_none() => usage
            .tokens
            .map(|total| (total - cached_in_input + if includes_cache { cache_charge } else { 0.0 }).max(0.0)),
        (MaxTokens::Added, Some(most)) => Some(input + most),
        (MaxTokens::Reserved, Some(most)) if !has_run && output.is_none_or(|output| output == 0.0) => {
            let output_tokens = Some(most);
            return Usage { tokens: Some(input + most), input_tokens, output_tokens, ..Usage::default() };
        }
        _ if usage.tokens.is_some() && price.output == 1.0 && reads + writes == 0.0 => usage.tokens,
        _ => input_tokens.or(output).map(|_| input + output.unwrap_or(0.0) * price.output),
    };
    Usage { tokens, input_tokens, output_tokens, ..Usage::default() }
}
