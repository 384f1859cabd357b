//! End-to-end tests: the real binary, on real PTYs, against a scripted model on loopback.

// Helpers are test code too, which clippy cannot tell.
#![allow(clippy::unwrap_used)]

mod approvals;
mod bin;
mod blind_writes;
mod budgets;
mod clients;
mod command_line;
mod commits;
mod compaction;
mod composer;
mod containers;
mod context;
mod copying;
mod doctor;
mod editor;
mod endurance;
mod exactness;
mod git_jobs;
mod harness;
mod history;
mod hosts;
mod interleaving;
mod limits;
mod local_model;
mod looks;
mod mcp;
mod modes;
mod notifications;
mod outside;
mod panes;
mod programs;
mod providers;
mod queue;
mod real_agents;
mod recovery;
mod review;
mod roles;
mod rules;
mod sandbox;
mod schedules;
mod screen;
mod shells;
mod shim;
mod sign_in;
mod snapshots;
mod store;
mod stored;
mod story;
mod tools;
mod trust;
mod wires;
mod workflows;
mod worktree_sandbox;
mod worktrees;
