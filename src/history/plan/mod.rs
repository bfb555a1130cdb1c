//! Capacity plans: which limits demand will outgrow, and what to ask for.
