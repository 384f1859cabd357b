//! The telegram gateway.
