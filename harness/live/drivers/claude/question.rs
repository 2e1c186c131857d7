//! Claude Code asks its client for permission while the hooks still run, and the first answer counts.
//! So that a trial shows the hook's answer, the client waits for it.

use serde_json::Value;
use std::time::Duration;

/// The host reports that a hook has ended a moment before it withdraws its question.
const GRACE: Duration = Duration::from_millis(300);
/// After a hook has named a `behavior`, the question is likely to be withdrawn, which a busy machine delays.
const GRACE_AFTER_A_REPLY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Question {
    id: Option<Value>,
    started: usize,
    ended: usize,
    has_a_reply: bool,
}

impl Question {
    /// Follows the stream. `event` is the name of the hook event that asks for permission.
    pub fn hear(&mut self, message: &Value, event: Option<&str>) {
        let is_of_event = message["hook_event"].as_str() == event;
        match (message["type"].as_str(), message["subtype"].as_str()) {
            (Some("control_request"), _) => self.id = Some(message["request_id"].clone()),
            (Some("control_cancel_request"), _) => self.id = None,
            (_, Some("hook_started")) if is_of_event => self.started += 1,
            (_, Some("hook_response")) if is_of_event => {
                self.ended += 1;
                self.has_a_reply |= message["stdout"].as_str().is_some_and(|text| text.contains("behavior"));
            }
            _ => {}
        }
    }

    /// Resolves, with the id of the request, once the hooks have left it to the client.
    pub async fn left_open(&mut self) -> Value {
        if self.id.is_none() || self.started == 0 || self.ended < self.started {
            return std::future::pending().await;
        }
        tokio::time::sleep(if self.has_a_reply { GRACE_AFTER_A_REPLY } else { GRACE }).await;
        std::mem::take(self).id.unwrap_or_default()
    }
}
