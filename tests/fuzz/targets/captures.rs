#![no_main]

use hostcontract::capture::{Capture, Input};
use hostcontract::report::{Colour, check_text, lineage_text};
use hostcontract::table::Tables;
use hostcontract::{check, lineage};
use std::sync::LazyLock;

static TABLES: LazyLock<Tables> = LazyLock::new(|| Tables::built_in().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let captures = [Capture::new(Input::memory("fuzz", bytes))];
    let text = check_text(&check::check(&TABLES, &captures, &Default::default()).unwrap(), Colour::Off)
        + &lineage_text(&lineage::trace(&TABLES, &captures, &Default::default()).unwrap());
    assert!(!text.contains(|character: char| character.is_control() && character != '\n'));
});
