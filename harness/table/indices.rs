//! The numbers by which compiled rows refer to their claim and their builds.

/// A claim's place in its table.
pub(crate) type ClaimIndex = usize;

/// One bit for each profile.
pub(crate) type Mask = u128;
