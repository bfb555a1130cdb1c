//! What a response's body says about limits.
//!
//! `parts` picks out the error and the cost. `mask` hides every word that the tables in `codes` and `figures` do not
//! use, and `words` writes the rest as plain lower-case words, in which those tables' patterns are looked for. So JSON,
//! XML, a Python dict and an exception's message all read alike, and a body that a sender has masked reads as the whole.

mod causes;
mod codes;
mod facts;
mod figures;
pub mod mask;
pub mod parts;
mod words;

pub use codes::Cause;
pub use facts::BodyFacts;
pub use figures::NamedLimit;
