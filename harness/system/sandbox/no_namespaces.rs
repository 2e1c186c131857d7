//! Stands in for namespaces on the systems that have none.

use super::request::Request;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Debug)]
pub(super) enum Namespaces {}

impl Namespaces {
    pub fn are_available() -> bool {
        false
    }

    pub fn new(_: &Request<'_>) -> io::Result<(Self, Vec<PathBuf>)> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn readable(&self, _: &Path) -> PathBuf {
        match *self {}
    }

    pub fn enter(&self, _: &mut Command, _: &Path) -> io::Result<()> {
        match *self {}
    }
}
