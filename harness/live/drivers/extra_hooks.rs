//! Adds the hooks under test to a host's hooks file, with the mistake under test.

use crate::live::plan::Plan;
use crate::table::ConfigFault;
use serde_json::{Value, json};

/// `file` has the recorder's hooks, grouped, under `hooks`.
pub(super) fn text_with_extra_hooks(mut file: Value, plan: &Plan) -> String {
    for hook in &plan.extra_hooks {
        let mut event = hook.event.clone();
        let mut handler = json!({ "type": "command", "command": hook.command, "timeout": hook.timeout });
        let mut matcher = hook.matcher.clone().map(Value::from);
        match plan.config_fault {
            Some(ConfigFault::UnknownEvent) => event = event[..1].to_lowercase() + &event[1..],
            Some(ConfigFault::Description) => file["description"] = json!("Some hooks."),
            Some(ConfigFault::RootKey) => file["version"] = json!(1),
            Some(ConfigFault::HandlerKey) => handler["failClosed"] = json!(true),
            Some(ConfigFault::HandlerType) => drop(handler.as_object_mut().map(|handler| handler.shift_remove("type"))),
            Some(ConfigFault::TimeoutType) => handler["timeout"] = json!("30"),
            Some(ConfigFault::MatcherType) => matcher = Some(json!(["Bash"])),
            Some(ConfigFault::MatcherSyntax) => matcher = Some(json!("Bash(")),
            Some(ConfigFault::MatcherMiss) => matcher = Some(json!("bash")),
            _ => {}
        }
        let mut entry =
            if plan.config_fault == Some(ConfigFault::Grouping) { handler } else { json!({ "hooks": [handler] }) };
        if let Some(matcher) = matcher {
            entry["matcher"] = matcher;
        }
        let entries = &mut file["hooks"][event];
        *entries = if plan.config_fault == Some(ConfigFault::EventType) {
            entry
        } else {
            entries.as_array().into_iter().flatten().cloned().chain([entry]).collect()
        };
    }
    match plan.config_fault {
        Some(ConfigFault::Syntax) => format!("// A comment.\n{file}"),
        Some(ConfigFault::ByteOrderMark) => format!("\u{feff}{file}"),
        Some(ConfigFault::NoHooks) => file["hooks"].to_string(),
        _ => file.to_string(),
    }
}
