//! A JSON request without its prompt, made as the request streams past. SDKs put `model` anywhere, so all of it is read.

use crate::dialect::sending::PROMPT_FIELDS;

/// A larger top-level member keeps only its name.
const MAX_MEMBER_BYTES: usize = 1024;
const MAX_BYTES: usize = 8 * 1024;

#[derive(Default)]
pub struct Outline {
    /// The members so far, each after a comma, and then the start of the current one.
    text: Vec<u8>,
    member_start: usize,
    member_length: usize,
    depth: usize,
    is_in_string: bool,
    /// The last chunk ended on a backslash that escapes the next byte.
    is_escaped: bool,
    /// The object has ended, or the body is not an object.
    is_done: bool,
}

impl Outline {
    pub fn push(&mut self, chunk: &[u8]) {
        let (mut index, mut kept_from) = (0, 0);
        while index < chunk.len() && !self.is_done {
            if self.is_in_string {
                index += self.skip_string(&chunk[index..]);
                continue;
            }
            match (chunk[index], self.depth) {
                (b'{', 0) => (self.depth, kept_from) = (1, index + 1),
                (byte, 0) => self.is_done = !byte.is_ascii_whitespace() && !"\u{feff}".as_bytes().contains(&byte),
                (b'"', _) => self.is_in_string = true,
                (b'{' | b'[', _) => self.depth += 1,
                (byte @ (b',' | b'}' | b']'), 1) => {
                    self.keep(&chunk[kept_from..index]);
                    self.end_member();
                    (kept_from, self.is_done) = (index + 1, byte != b',');
                }
                (b'}' | b']', _) => self.depth -= 1,
                _ => {}
            }
            index += 1;
        }
        if self.depth > 0 && !self.is_done {
            self.keep(&chunk[kept_from..]);
        }
    }

    /// An object with the members that have ended so far.
    pub fn json(&self) -> Vec<u8> {
        [b"{", self.text.get(1..self.member_start).unwrap_or_default(), b"}"].concat()
    }

    /// How many bytes belong to the string.
    fn skip_string(&mut self, bytes: &[u8]) -> usize {
        let start = usize::from(self.is_escaped);
        let escapes = |end: usize| bytes[start..end].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;
        let mut from = start;
        let end = loop {
            match memchr::memchr(b'"', &bytes[from..]).map(|found| from + found) {
                Some(quote) if escapes(quote) => from = skip_escaped_quotes(bytes, quote + 1),
                end => break end,
            }
        };
        (self.is_in_string, self.is_escaped) = (end.is_none(), end.is_none() && escapes(bytes.len()));
        end.map_or(bytes.len(), |end| end + 1)
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.text.len() == self.member_start {
            self.text.push(b',');
        }
        let room = MAX_MEMBER_BYTES.saturating_sub(self.member_length);
        self.text.extend_from_slice(&bytes[..bytes.len().min(room)]);
        self.member_length += bytes.len();
    }

    fn end_member(&mut self) {
        let member = &self.text[self.member_start..];
        let mut quotes = memchr::memchr_iter(b'"', member);
        let name = quotes.next().zip(quotes.next()).map(|(open, close)| (&member[open + 1..close], close));
        let is_prompt = |name: &[u8]| PROMPT_FIELDS.iter().any(|field| field.as_bytes() == name);
        match name.filter(|(name, _)| self.member_start < MAX_BYTES && !name.contains(&b'\\')) {
            Some((name, close)) if self.member_length > MAX_MEMBER_BYTES || is_prompt(name) => {
                self.text.truncate(self.member_start + close + 1);
                self.text.extend_from_slice(b":null");
            }
            Some(_) => {}
            None => self.text.truncate(self.member_start),
        }
        (self.member_start, self.member_length) = (self.text.len(), 0);
    }
}

/// Passes over blocks in which every quote follows a single backslash. Code and JSON in a prompt have many such quotes,
/// and stopping at each would take five times as long. With no early exit, a block's test is done with vectors.
fn skip_escaped_quotes(bytes: &[u8], mut from: usize) -> usize {
    const BLOCK: usize = 128;
    while let Some(block) = bytes.get(from.wrapping_sub(2)..).and_then(<[u8]>::first_chunk::<{ BLOCK + 2 }>) {
        let may_end = |at: usize| (block[at + 2] == b'"') & ((block[at + 1] != b'\\') | (block[at] == b'\\'));
        if (0..BLOCK).fold(false, |found, at| found | may_end(at)) {
            break;
        }
        from += BLOCK;
    }
    from
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    fn outline(text: &[u8], chunk_bytes: usize) -> Value {
        let mut outline = Outline::default();
        text.chunks(chunk_bytes).for_each(|chunk| outline.push(chunk));
        assert!(outline.text.len() <= MAX_BYTES + 2 * MAX_MEMBER_BYTES);
        serde_json::from_slice(&outline.json()).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn only_the_prompt_and_large_members_are_lost(text in r#"[\\"{}\[\],:aé\n]{0,40}"#, chunk_bytes in 1..900usize) {
            let mut request = json!({
                "a": {"model": text}, "b": "x".repeat(2000) + &text, "messages": [{"model": "inner", "content": "say \"hi\" ".repeat(chunk_bytes % 50) + &text}],
                "model": "outer", "stop": [text],
            });
            let texts = [request.to_string(), format!("\u{feff}\r\n{request:#}")];
            (request["b"], request["messages"]) = (Value::Null, Value::Null);
            for text in texts {
                prop_assert_eq!(&outline(text.as_bytes(), chunk_bytes), &request);
            }
        }
    }

    #[test]
    fn other_bodies_give_what_is_known() {
        for text in ["", "{}", r#"[{"model":"a"}]"#, r#"x{"model":"a"}"#, r#"{"model":"cut"#] {
            assert_eq!(outline(text.as_bytes(), 3), json!({}), "{text}");
        }
        let many = format!(r#"{{"model":"a",{}"z":1}}"#, r#""k":1,"#.repeat(100_000));
        assert_eq!(outline(many.as_bytes(), 999)["model"], "a");
    }
}
