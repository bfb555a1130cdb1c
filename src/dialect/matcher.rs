//! Whose response it is: provider, account and model.

use hashbrown::HashMap;
use wildmatch::WildMatch;

use super::address::{Address, matches_pattern};
use super::meaning::Context;
use super::parsed::ParsedHeaders;
use super::provider_label::{in_lower_case, provider_label};
use super::providers::{self, ANY, Provider};
use super::route;
use crate::model::{Capture, Label, ScopeId, Text};
use crate::settings::providers::Providers;

/// Built-in hosts, and the hosts and pools of the config.
#[derive(Debug)]
pub struct ProviderMatcher {
    exact: HashMap<&'static str, &'static Provider>,
    patterns: Vec<HostPattern>,
    rules: Vec<HostRule>,
    pools: Vec<Pool>,
}

#[derive(Debug)]
struct HostPattern {
    pattern: &'static str,
    /// What follows the last `*`. Checking it first rules out most patterns at once.
    end: &'static str,
    row: &'static Provider,
    is_tenant: bool,
}

#[derive(Debug)]
struct HostRule {
    host: WildMatch,
    port: Option<String>,
    path: String,
    provider: Option<String>,
    account: Option<Label>,
}

#[derive(Debug)]
struct Pool {
    name: Label,
    provider: Option<Label>,
    models: Vec<WildMatch>,
}

/// What is known before any header is read.
pub struct ProviderMatch<'a> {
    pub address: Address<'a>,
    /// Empty if only the headers can tell.
    pub provider: Label,
    /// The row that the host or the provider's name selects.
    pub row: Option<&'static Provider>,
    is_known_host: bool,
    is_tenant: bool,
    account: Option<&'a Label>,
}

impl ProviderMatcher {
    pub fn new(settings: &Providers) -> Self {
        let (mut exact, mut patterns) = (HashMap::new(), Vec::new());
        for row in providers::all() {
            for host in row.hosts.iter().chain(row.tenant_hosts) {
                if let Some((_, end)) = host.rsplit_once('*') {
                    patterns.push(HostPattern { pattern: host, end, row, is_tenant: row.tenant_hosts.contains(host) });
                } else {
                    exact.insert(*host, row);
                }
            }
        }
        let rules = settings.hosts.iter().map(|rule| {
            let host = rule.host.trim().to_lowercase();
            let with_port = host.rsplit_once(':').filter(|_| !host.ends_with(']'));
            HostRule {
                host: WildMatch::new(with_port.map_or(&host, |(host, _)| host)),
                port: with_port.map(|(_, port)| port.to_owned()),
                path: rule.path.as_deref().unwrap_or_default().trim().trim_matches('/').to_owned(),
                provider: rule.provider.clone(),
                account: rule.account.as_deref().map(Label::identity),
            }
        });
        let pools = settings.pools.iter().map(|pool| Pool {
            name: Label::new(&pool.name),
            provider: pool.provider.as_deref().map(provider_label),
            models: pool.models.iter().map(|model| WildMatch::new_case_insensitive(model.trim())).collect(),
        });
        Self { exact, patterns, rules: rules.collect(), pools: pools.collect() }
    }

    pub fn locate<'a>(&'a self, capture: &'a Capture<'_>) -> ProviderMatch<'a> {
        let address = capture.url.as_deref().map(Address::new).unwrap_or_default();
        let rule = self.rules.iter().find(|rule| rule.matches(&address));
        let (by_host, is_tenant) = self.known_host(&address.host).unzip();
        let name = given(&capture.provider).or_else(|| Some(rule?.provider.as_deref()?.trim()));
        let by_name = name.and_then(providers::named);
        let provider = match (by_name, name, by_host) {
            (Some(row), ..) | (None, None, Some(row)) => Label::fixed(row.name),
            (None, Some(name), _) => in_lower_case(name),
            (None, None, None) => Label::new(&address.host),
        };
        ProviderMatch {
            address,
            provider,
            row: by_host.or(by_name),
            is_known_host: by_host.is_some(),
            is_tenant: is_tenant == Some(true),
            account: rule.and_then(|rule| rule.account.as_ref()),
        }
    }

    pub fn scope(
        &self,
        capture: &Capture<'_>,
        matched: &ProviderMatch<'_>,
        row: &'static Provider,
        parsed: &ParsedHeaders<'_>,
    ) -> ScopeId {
        let provider = if matched.provider.is_empty() { Label::fixed(row.name) } else { matched.provider.clone() };
        let account = given(&capture.account)
            .map(Label::identity)
            .or_else(|| matched.account.cloned())
            .or_else(|| parsed.first(Context::Account).map(Label::identity))
            .or_else(|| matched.is_tenant.then(|| Label::new(&matched.address.host)));
        let account = match (account, route::region(row, &matched.address)) {
            (Some(account), Some(region)) => Some(Label::new(&format!("{account}/{region}"))),
            (account, region) => account.or(region),
        };
        // Azure's quotas are per deployment, whatever model the request names.
        let may_be_azure = matched.is_tenant || !matched.is_known_host;
        let model = may_be_azure
            .then(|| matched.address.deployment())
            .flatten()
            .or_else(|| given(&capture.model).map(Label::name))
            .or_else(|| matched.address.model_after(row.model_follows?));
        let pool = model.as_ref().and_then(|model| self.pools.iter().find(|pool| pool.holds(&provider, model)));
        let model = pool.map(|pool| pool.name.clone()).or(model);
        ScopeId { provider, account: account.unwrap_or_default(), model: model.unwrap_or_default() }
    }

    /// The row of a built-in host, and whether the host names the account.
    pub fn known_host(&self, host: &str) -> Option<(&'static Provider, bool)> {
        if host.is_empty() {
            return None;
        }
        self.exact.get(host).map(|row| (*row, false)).or_else(|| {
            let matches =
                |pattern: &&HostPattern| host.ends_with(pattern.end) && matches_pattern(pattern.pattern, host);
            self.patterns.iter().find(matches).map(|pattern| (pattern.row, pattern.is_tenant))
        })
    }
}

impl ProviderMatch<'_> {
    /// Whose rules apply. Many providers are called through OpenAI's SDK, so that name alone yields to their headers.
    pub fn dialect(&self, parsed: &ParsedHeaders<'_>, error: Option<&str>) -> &'static Provider {
        let certain = self.row.filter(|row| self.is_known_host || row.name != "openai");
        let by_error = || [error, parsed.text(Context::ErrorCode)].into_iter().flatten().find_map(providers::named_in);
        let by_path = || providers::serving(self.address.path);
        certain.or_else(|| parsed.signed_by()).or(self.row).or_else(by_path).or_else(by_error).unwrap_or(&ANY)
    }
}

impl HostRule {
    fn matches(&self, address: &Address<'_>) -> bool {
        let rest = address.path.trim_start_matches('/').strip_prefix(&self.path);
        !address.host.is_empty()
            && rest.is_some_and(|rest| self.path.is_empty() || rest.is_empty() || rest.starts_with('/'))
            && self
                .port
                .as_deref()
                .is_none_or(|port| address.port.map_or(matches!(port, "80" | "443"), |sent| sent == port))
            && self.host.matches(&address.host)
    }
}

impl Pool {
    fn holds(&self, provider: &Label, model: &str) -> bool {
        self.provider.as_ref().is_none_or(|ours| ours == provider)
            && self.models.iter().any(|pattern| pattern.matches(model))
    }
}

/// The trimmed text of a field, unless it is blank.
pub fn given<'a>(field: &'a Option<Text<'_>>) -> Option<&'a str> {
    field.as_deref().map(str::trim_ascii).filter(|text| !text.is_empty())
}
