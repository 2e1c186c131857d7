//! The claims on how a host runs hooks and what it does with replies and configs, which no capture shows.

use super::format::{FaultRow, HookFacts, ReplyRow, ShapeRow};
use super::indices::ClaimIndex;
use super::mask::Mask;
use super::vocabulary::ConfigFault;

#[derive(Debug, Clone)]
pub(crate) struct HookClaims {
    pub replies: Vec<(ClaimIndex, Mask, ReplyRow)>,
    pub reply_shapes: Vec<(ClaimIndex, Mask, ShapeRow)>,
    pub faults: Vec<(ClaimIndex, Mask, (ConfigFault, FaultRow))>,
    pub facts: HookFacts,
}
