//! Runs the commands in the manual's `console` blocks, and compares their output.

use crate::*;

/// Whether `actual` is `expected`, in which a line of `...` stands for any lines.
fn matches(expected: &[&str], actual: &[&str]) -> bool {
    match (expected.split_first(), actual.split_first()) {
        (Some((&"...", rest)), _) => (0..=actual.len()).any(|skipped| matches(rest, &actual[skipped..])),
        (Some((line, rest)), Some((other, others))) => line.trim_end() == other.trim_end() && matches(rest, others),
        (expected, actual) => expected.is_none() && actual.is_none(),
    }
}

#[test]
fn the_manuals_commands_print_what_it_shows() {
    let pages = std::fs::read_dir(repository().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([repository().join("README.md")]);
    let search_path = format!("{}:/usr/bin:/bin:/usr/local/bin", Path::new(BINARY).parent().unwrap().display());
    let mut commands = 0;
    for page in pages {
        let text = std::fs::read_to_string(&page).unwrap();
        for block in text.split("```console").skip(1).map(|rest| rest.split("\n```").next().unwrap()) {
            for (command, expected) in
                block.split("\n$ ").skip(1).map(|part| part.split_once('\n').unwrap_or((part, "")))
            {
                let actual = Command::new("sh")
                    .args(["-c", command])
                    .current_dir(repository())
                    .env("PATH", &search_path)
                    .env("NO_COLOR", "1")
                    .assert()
                    .out();
                assert!(
                    matches(&expected.lines().collect::<Vec<_>>(), &actual.lines().collect::<Vec<_>>()),
                    "{}: `{command}` printed:\n{actual}",
                    page.display()
                );
                commands += 1;
            }
        }
    }
    assert!(commands > 5);
}
