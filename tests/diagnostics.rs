//! A language server's errors after an edit.
