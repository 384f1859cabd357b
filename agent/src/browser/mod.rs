//! Driving Chromium over a pipe.
