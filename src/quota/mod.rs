//! What is known about each quota: which report is newest, which limiter it is, what is left, and who spent the rest.
//! The forecast, the pacer, declared limits and the history all ask here.
//!
//! | File | Job |
//! |---|---|
//! | `set` | The quotas of one provider, account and model, and which of them a call spends. Start reading here. |
//! | `namesakes`, `callers`, `hold` | Quotas that share a name; who spends which; Retry-After. |
//! | `tracker`, `detail` | One [`Quota`]; what is kept of it from its second reading. |
//! | `reading`, `order` | A report placed in time; which of two is the newer. |
//! | `detect`, `model` | Works out the limiter's kind and window; the result. |
//! | `kinds` | One file for each kind of limiter, behind one interface. |
//! | `limiter`, `demand`, `counter` | A running limiter; recorded demand run through one; a limit that no header reports. |
//! | `shadow`, `spending`, `history`, `noise`, `full_spells` | The shadow window: what every consumer has spent, seen or not. |
//! | `spenders`, `traffic` | Each client's part in that; the rate and bursts of a class of calls. |
//! | `lateness`, `lows`, `mixing` | Late delivery; the lowest headroom; quotas that cannot be told apart. |

mod callers;
mod counter;
mod demand;
mod detail;
mod detect;
mod full_spells;
mod history;
mod hold;
mod kinds;
mod lateness;
mod limit;
mod limiter;
mod lows;
mod mixing;
mod model;
mod namesakes;
mod noise;
mod order;
mod reading;
mod set;
mod shadow;
mod spenders;
mod spending;
mod tracker;
mod traffic;

pub use callers::Caller;
pub use demand::{needed_size, refused_units};
pub use detect::Cautious;
pub use history::{History, MAX_SPANS, Span};
pub use hold::Hold;
pub use kinds::Checkpoint;
pub use limit::{Level, Limit, slow_transit, usual_transit};
pub use limiter::Limiter;
pub use model::Model;
pub use namesakes::MAX_QUOTAS;
pub use noise::Noise;
pub use reading::Reading;
pub use set::QuotaSet;
pub use set::observe::Observed;
pub use set::restore::SavedQuota;
pub use shadow::Shadow;
pub use spenders::{MAX_SPENDERS, Spender};
pub use spending::Spending;
pub use tracker::{LINGER, Quota, SILENCE};
pub use traffic::Traffic;
