//! OTLP spans. Both encodings are read in place, a span at a time, so prompts and keys are passed over and never copied.

mod attribute;
mod json;
mod protobuf;
mod span;

pub use self::json::read as json;
pub use self::protobuf::read as protobuf;
pub use self::span::{Span, SpanId, Unreadable};
