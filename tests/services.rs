//! Recovering from what model services refuse.
