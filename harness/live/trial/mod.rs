//! Tries a hook or a hooks config on the real host, to see what the host does with it.

mod config;
mod relay;
mod reply;
mod substitute;

pub use config::observe_config;
pub use reply::{Observed, can_observe, observe};

pub(super) use config::{makes_a_hook_fail, observe_faults};
pub(super) use relay::act_as_relay;
