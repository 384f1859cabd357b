//! The browser, on real Chromium.
