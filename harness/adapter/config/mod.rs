//! Finds and reads all that a host would load: hooks, the settings beside them, and plugins.

mod adapter;
mod discover;
mod document;
mod events;
mod examples;
mod front_matter;
mod handler;
mod handler_entry;
#[cfg(feature = "cli")]
mod inactive;
mod load;
mod load_plugin;
mod managed;
mod matcher;
mod matcher_advice;
mod places;
mod plugin;
mod plugin_hooks;
mod plugin_manifest;
mod reader;
mod settings;
mod settings_entries;
mod unchecked;

pub use handler::Handler;

pub(crate) use adapter::{Adapter, Loose, ProjectHooks};
pub(crate) use discover::{Found, discover, discover_unnamed, folders_in};
pub(crate) use document::{Document, shown};
pub(crate) use examples::extremes;
pub(crate) use handler::Scope;
pub(crate) use load::{Loaded, Loader, Server};
pub(crate) use managed::Managed;
pub(crate) use plugin::Plugin;
pub(crate) use unchecked::Unchecked;

#[cfg(feature = "cli")]
pub(crate) use inactive::why_no_hook_runs;
