//! Editing, reading, patching and searching as models really ask for them.
