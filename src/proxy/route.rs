//! Which upstream a path belongs to. A request chooses among the routes, and can never name a host of its own.

use std::str::FromStr;

use anyhow::{Context, bail, ensure};
use hyper::Uri;
use hyper::header::HeaderValue;
use hyper::http::uri::{Authority, PathAndQuery, Scheme};
use url::{Position, Url};

/// `URL` or `/PREFIX=URL`.
#[derive(Clone)]
pub struct Route {
    /// Like `/openai`, or empty for every path.
    pub prefix: String,
    pub scheme: Scheme,
    pub authority: Authority,
    pub host_header: HeaderValue,
    /// What takes the prefix's place: like `/v1`, or empty.
    base_path: String,
}

impl FromStr for Route {
    type Err = anyhow::Error;

    /// No error quotes the text, which may hold a key.
    fn from_str(text: &str) -> anyhow::Result<Self> {
        const EXPECTED: &str = "expected a URL such as https://api.openai.com, or /PREFIX=URL";
        let (prefix, url) = text.split_once('=').filter(|(prefix, _)| !prefix.contains(':')).unwrap_or(("", text));
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")).context(EXPECTED)?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
            bail!("the URL may not have a user, a password or a query: callers send their own credentials");
        }
        let prefix = format!("/{}", prefix.trim().trim_matches('/'));
        ensure!(prefix.parse::<PathAndQuery>().is_ok_and(|parsed| parsed.path() == prefix), EXPECTED);
        let authority = &url[Position::BeforeHost..Position::AfterPort];
        Ok(Self {
            prefix: prefix.trim_end_matches('/').to_owned(),
            scheme: url.scheme().parse()?,
            authority: authority.parse().context(EXPECTED)?,
            host_header: authority.parse()?,
            base_path: url.path().trim_end_matches('/').to_owned(),
        })
    }
}

impl Route {
    /// Where this request goes, if its path is the prefix or under it.
    pub fn target(&self, request: &Uri) -> Option<Uri> {
        let sent = request.path_and_query()?;
        let rest = sent.as_str().strip_prefix(&self.prefix)?;
        if !rest.is_empty() && !rest.starts_with(['/', '?']) {
            return None;
        }
        let path = match (self.base_path.as_str(), rest.starts_with('/')) {
            ("", true) if self.prefix.is_empty() => sent.clone(),
            ("", false) => format!("/{rest}").try_into().ok()?,
            (base, _) => [base, rest].concat().try_into().ok()?,
        };
        Uri::builder().scheme(self.scheme.clone()).authority(self.authority.clone()).path_and_query(path).build().ok()
    }

    pub fn origin(&self) -> String {
        format!("{}://{}", self.scheme, self.authority)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_is_replaced_by_the_upstreams_path() {
        for (route, request, expected) in [
            ("https://a.test", "/v1/x?k=%2F&k", Some("https://a.test/v1/x?k=%2F&k")),
            (" HTTPS://A.test:443/ ", "//b.test/../x", Some("https://a.test//b.test/../x")),
            ("http://a.test:81/base/", "/x", Some("http://a.test:81/base/x")),
            ("/one=https://a.test", "/one/x", Some("https://a.test/x")),
            ("one/ = https://a.test", "/one?q", Some("https://a.test/?q")),
            ("/one=https://a.test/v1", "/one", Some("https://a.test/v1")),
            ("/one=https://a.test", "/ones", None),
            ("/one=https://a.test", "/one@b.test", None),
            ("https://a.test", "*", None),
        ] {
            let target = route.parse::<Route>().unwrap().target(&request.parse().unwrap());
            assert_eq!(target.map(|uri| uri.to_string()).as_deref(), expected, "{route} {request}");
        }
    }

    #[test]
    fn a_bad_route_is_rejected_without_being_quoted() {
        for route in
            ["CANARY", "ftp://CANARY", "https://u:CANARY@a.test", "https://a.test?key=CANARY", "/a?=http://a.test"]
        {
            assert!(!format!("{:#}", route.parse::<Route>().err().unwrap()).contains("CANARY"), "{route}");
        }
    }
}
