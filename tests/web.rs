//! The web gateway.
