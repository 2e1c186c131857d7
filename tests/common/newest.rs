//! Lets a test speak of each host's newest verified build, so that adopting a release edits no test.

use hostcontract::table::{Tables, Target};
use std::sync::LazyLock;

/// `text` with the version in place of `newest`, in `claude@newest`, `claude/newest` and `Claude Code newest`.
pub fn newest(text: &str) -> String {
    static FORMS: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
        let tables = Tables::built_in().unwrap();
        let forms = tables.iter().flat_map(|table| {
            let contract = tables.contract(&Target::of_host(table.name())).unwrap();
            let version = contract.target().version.clone().unwrap();
            [format!("{}@", table.name()), format!("{}/", table.name()), format!("{} ", table.title())]
                .map(|start| (format!("{start}newest"), format!("{start}{version}")))
        });
        forms.collect()
    });
    if !text.contains("newest") {
        return text.to_owned();
    }
    FORMS.iter().fold(text.to_owned(), |text, (written, meant)| text.replace(written, meant))
}
