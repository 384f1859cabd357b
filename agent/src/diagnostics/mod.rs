//! Asking a project's language server for its errors.
