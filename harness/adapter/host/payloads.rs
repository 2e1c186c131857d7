//! The events that an action fires on a target, and their payloads.

use crate::adapter::config::Handler;
use crate::adapter::spec::{Action, Case, Trigger};
use crate::json::FieldPath;
use crate::table::{ActionKind, Contract, Effect, Shape, TargetError};
use serde_json::{Map, Value, json};
use std::path::Path;
use std::time::Duration;

/// One event that an action fires.
#[derive(Debug, Clone)]
pub struct Firing {
    /// The event's name.
    pub event: String,
    /// What the hook gets.
    pub payload: Value,
    #[doc(hidden)]
    pub means: String,
    /// The fields that describe the action.
    pub(crate) real: Vec<(FieldPath, Value)>,
    /// What matchers are tested against.
    pub(crate) subjects: Vec<String>,
    pub(crate) is_first: bool,
    /// Whether the payload is the user's own, which no hook gets in another dialect.
    pub(crate) is_verbatim: bool,
}

type Fields = Vec<(FieldPath, Value)>;

fn move_into(value: &mut Value, workspace: &Path) {
    match value {
        Value::String(text) if text == "/workspace" => *text = workspace.to_string_lossy().into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| move_into(item, workspace)),
        _ => {}
    }
}

impl Firing {
    /// What becomes of the action if no hook has a say.
    pub(crate) fn course(&self) -> Effect {
        if self.means == "permission.request" { Effect::Asks } else { Effect::Runs }
    }

    /// A handler with no event of its own is taken to be installed for the action's first.
    pub(crate) fn is_heard_by(&self, handler: &Handler) -> bool {
        handler.means.as_ref().map_or(self.is_first, |means| *means == self.means)
            && (!self.is_verbatim || handler.event.as_ref().is_none_or(|event| *event == self.event))
    }
}

impl Contract<'_> {
    /// The events that this target fires for `trigger`, in order.
    #[doc(hidden)]
    pub fn firings(&self, trigger: &Trigger, workspace: &Path) -> Result<Vec<Firing>, TargetError> {
        self.varied_firings(trigger, workspace, &|_, _| 0)
    }

    /// As [`firings`](Self::firings), with the fields that do not describe the action chosen as in [`payload`](Self::payload).
    pub(crate) fn varied_firings(
        &self,
        trigger: &Trigger,
        workspace: &Path,
        choose: &dyn Fn(&str, usize) -> usize,
    ) -> Result<Vec<Firing>, TargetError> {
        let mut firings = self.plain_firings(trigger, workspace, choose)?;
        let details = &trigger.details;
        let of_a_repeat = self.fact(|facts| &facts.repeated_stop).filter(|_| details.again).and_then(Value::as_object);
        let said = self.fact(|facts| &facts.answer_field).filter(|_| trigger.action == Action::Stop);
        for firing in &mut firings {
            let matched = self.matched_field(&firing.event);
            let mut fields: Map<_, _> = of_a_repeat
                .into_iter()
                .flatten()
                .filter(|(key, _)| self.may_send(&firing.event, key))
                .chain(&details.fields)
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect();
            fields.extend(matched.cloned().zip(details.source.clone().map(Value::from)));
            // A form that was chosen for the field stands, unless the case has its own text.
            fields.extend(
                said.filter(|key| details.said.is_some() || firing.payload[key] == "example")
                    .map(|key| (key.clone(), json!(details.answer()))),
            );
            let changes_the_subject = matched.is_some_and(|key| fields.contains_key(key));
            for (key, value) in fields {
                firing.payload[&key] = value.clone();
                firing.real.retain(|(path, _)| path.first_key() != Some(&key));
                firing.real.push((FieldPath::key(&key), value));
            }
            if changes_the_subject {
                firing.subjects = self.subjects(&firing.event, &firing.payload);
            }
        }
        Ok(firings)
    }

    fn plain_firings(
        &self,
        trigger: &Trigger,
        workspace: &Path,
        choose: &dyn Fn(&str, usize) -> usize,
    ) -> Result<Vec<Firing>, TargetError> {
        let (table, action) = (self.table, &self.as_named(&trigger.action));
        let identity = &table.identity;
        let firing = |is_first, event: &str, real, subjects| -> Result<Firing, TargetError> {
            Ok(Firing { is_first, ..self.firing(trigger, event, real, subjects, workspace, choose)? })
        };
        let kind = action.kind(trigger.in_subagent);
        if let Action::Tool { .. } | Action::After(_) = action
            && kind.is_none_or(|kind| !table.actions.contains_key(&kind))
        {
            let (means, (real, subjects)) = (
                if action.is_a_call() { "tool.before" } else { "tool.after" },
                self.call_fields(&trigger.with(action.call().clone()), workspace)?,
            );
            let event = self.event_that_means(means).map_or(means, |event| &event.name);
            return Ok(vec![firing(true, event, real, subjects)?]);
        }
        let Some(kind) = kind else {
            let of_payload = if let Action::Payload(payload) = action { self.event_of(payload) } else { None };
            let name = match action {
                Action::Payload(_) => of_payload.as_deref().unwrap_or_default(),
                Action::Event(name) => table
                    .events
                    .iter()
                    .find(|event| event.means == *name || event.name == *name)
                    .map_or(name.as_str(), |event| event.usual_name()),
                _ => self.event_that_means("session.end").map_or("session.end", |event| &event.name),
            };
            let mut firing: Firing = firing(true, name, Vec::new(), Vec::new())?;
            if let Action::Payload(payload) = action {
                (firing.payload, firing.is_verbatim) = (payload.clone(), table.has_unnamed_events());
                firing
                    .payload
                    .as_object_mut()
                    .into_iter()
                    .for_each(|fields| _ = fields.shift_remove(crate::table::TOLD_EVENT));
            }
            firing.subjects = self.subjects(name, &firing.payload);
            return Ok(vec![firing]);
        };
        let none = || TargetError {
            message: format!("the table of {} has no hook for the action `{kind}`", table.title),
            help: "leave this host out with --host, or with the `hosts` of the case".to_owned(),
        };
        let rows = table.actions.get(&kind).ok_or_else(none)?.iter().enumerate();
        rows.map(|(index, row)| {
            let mut real: Vec<_> =
                row.set.iter().map(|(path, template)| (path.clone(), action.fill(template, workspace))).collect();
            if let Action::Spawn(agent) = action {
                // The name of that tool depends on the target's conditions.
                let tool = table
                    .tools
                    .iter()
                    .find(|tool| tool.means == "spawn" && tool.same_as.is_none() && tool.mask.meets(self.profile));
                real.retain(|(_, value)| agent.is_some() || value != "");
                real.extend(
                    identity.tool.as_deref().map(FieldPath::key).zip(tool.map(|tool| json!(tool.name.sample()))),
                );
            }
            let subjects = row
                .matches
                .iter()
                .filter_map(|subject| Some(action.fill(&json!(subject), workspace).as_str()?.to_owned()))
                .collect();
            firing(index == 0, &row.event, real, subjects)
        })
        .collect()
    }

    /// The fields that describe the call of `trigger`, and what matchers are tested against.
    fn call_fields(&self, trigger: &Trigger, workspace: &Path) -> Result<(Fields, Vec<String>), TargetError> {
        let Action::Tool { name, input } = &trigger.action else {
            return self
                .firings(trigger, workspace)
                .map(|mut all| all.remove(0))
                .map(|first| (first.real, first.subjects));
        };
        let is_known = self.table.tools.iter().any(|tool| tool.mask.meets(self.profile) && tool.name.matches(name));
        if !is_known && !self.tool_names().contains(name) {
            let near = crate::text::closest(name, self.tool_names().iter().map(String::as_str))
                .map(|near| format!("did you mean `{near}`?"));
            return Err(TargetError {
                message: format!("the table of {} has no tool `{name}`", self.table.title),
                help: near.unwrap_or("leave this host out with --host, or with the `hosts` of the case".to_owned()),
            });
        }
        let described = self
            .table
            .tools
            .iter()
            .find(|tool| tool.name.matches(name))
            .and_then(|tool| tool.shape.member(self.input_field()?));
        let is_required = |member: &Shape| {
            member
                .field
                .iter()
                .flat_map(|field| &field.rows)
                .any(|(mask, row)| mask.meets(self.profile) && row.is_required() && row.only_if.0.is_empty())
        };
        let mut members = described.into_iter().flat_map(|shape| &shape.members).filter(|_| !input.is_null());
        if let Some((key, _)) = members.find(|(key, member)| is_required(member) && input.get(key).is_none()) {
            return Err(TargetError {
                message: format!(
                    "{} refuses a call of `{name}` whose input has no `{key}`, before any hook runs",
                    self.table.title
                ),
                help: "add it to the case's `input`".to_owned(),
            });
        }
        let mut real =
            Vec::from_iter(self.table.identity.tool.as_deref().map(|key| (FieldPath::key(key), json!(name))));
        real.extend(
            self.input_field()
                .filter(|_| !input.is_null())
                .map(|key| (FieldPath::key(key), self.with_whole_path(input, workspace))),
        );
        Ok((real, vec![name.clone()]))
    }

    /// A tool's `input`, in which the path of its file starts at the root, as a host sends it.
    pub(crate) fn with_whole_path(&self, input: &Value, workspace: &Path) -> Value {
        let mut input = input.clone();
        if let Some(Value::String(path)) = self.input_key(ActionKind::Edit, "{path}").and_then(|key| input.get_mut(key))
        {
            *path = workspace.join(&*path).to_string_lossy().into_owned();
        }
        input
    }

    /// The key of a tool's input that the action of that `kind` fills with `slot`.
    pub(crate) fn input_key(&self, kind: ActionKind, slot: &str) -> Option<String> {
        let (path, _) =
            self.table.actions.get(&kind)?.iter().flat_map(|row| &row.set).find(|(_, template)| *template == slot)?;
        path.pointer().rsplit('/').next().map(str::to_owned)
    }

    /// A bare command, installed for the first event of `trigger`.
    fn handler_for(
        &self,
        command: &str,
        timeout: Option<Duration>,
        trigger: &Trigger,
        folder: &Path,
    ) -> Result<Handler, TargetError> {
        let first = self.firings(trigger, folder)?.remove(0);
        // It is not to hear the calls that lead up to the action.
        let matcher = first.subjects.first().filter(|_| trigger.in_subagent && trigger.action.is_a_call()).cloned();
        let timeout = self.timeout_on(&first.event, timeout);
        let event =
            if first.is_verbatim { Some(&*first.event) } else { self.event_to_hook(&first.means) }.map(str::to_owned);
        let matcher = matcher
            .zip(event.as_ref().and_then(|event| self.event(event).ok()))
            .map(|(name, (_, event))| self.table.tool_name_on(event, &name));
        Ok(Handler { timeout, event, means: Some(first.means), matcher, ..Handler::new(command, folder) })
    }

    /// The same for each step of `case`, and each event once.
    pub(crate) fn handlers_for(
        &self,
        command: &str,
        timeout: Option<Duration>,
        case: &Case,
        folder: &Path,
    ) -> Result<Vec<Handler>, TargetError> {
        let mut handlers = Vec::<Handler>::new();
        for trigger in case.triggers() {
            let handler = self.handler_for(command, timeout, trigger, folder)?;
            if !handlers.iter().any(|earlier| earlier.means == handler.means) {
                handlers.push(handler);
            }
        }
        Ok(handlers)
    }

    /// What a file holds once the host has written `content`. A patch ends each line.
    pub(super) fn as_written(&self, content: &str) -> String {
        let mut templates = self
            .table
            .actions
            .get(&ActionKind::Edit)
            .into_iter()
            .flat_map(|rows| rows.iter())
            .flat_map(|row| row.set.values());
        let is_a_patch = templates.any(|template| template.as_str().is_some_and(|text| text.contains("{patch}")));
        if is_a_patch { content.lines().map(|line| format!("{line}\n")).collect() } else { content.to_owned() }
    }

    /// The field of a payload that holds a tool's input.
    pub(crate) fn input_field(&self) -> Option<&str> {
        let shell = self.table.actions.get(&ActionKind::Shell)?.first()?;
        shell.set.keys().filter_map(FieldPath::first_key).find(|key| Some(*key) != self.table.identity.tool.as_deref())
    }

    /// `action` with the name that this host gives its MCP tool.
    fn as_named(&self, action: &Action) -> Action {
        if let Action::After(call) = action {
            return Action::After(self.as_named(call).into());
        }
        let (Action::Mcp { server, tool, input }, Some(kept)) = (action, self.fact(|facts| &facts.mcp_name_keeps))
        else {
            return action.clone();
        };
        let named = |name: &str| {
            name.replace(|character: char| !character.is_ascii_alphanumeric() && !kept.contains(character), "_")
        };
        Action::Mcp { server: named(server), tool: named(tool), input: input.clone() }
    }

    /// `firing` as `handler` gets it, in the dialect that its config has chosen.
    pub(crate) fn as_heard_by(&self, firing: &Firing, handler: &Handler) -> Firing {
        let respelled = handler.event.as_ref().filter(|event| **event != firing.event).and_then(|event| {
            let payload =
                self.respelled(&firing.payload, self.event(&firing.event).ok()?.1, self.event(event).ok()?.1).ok()?;
            let is_real = |key: &&String| {
                firing.real.iter().filter_map(|(path, _)| path.first_key()).any(|usual| {
                    self.event(event).is_ok_and(|(_, event)| crate::text::same_but_for_casing(event.key(usual), key))
                })
            };
            let real = payload
                .as_object()?
                .iter()
                .filter(|(key, _)| is_real(key))
                .map(|(key, value)| (FieldPath::key(key), value.clone()))
                .collect();
            Some(Firing { event: event.clone(), payload, real, ..firing.clone() })
        });
        respelled.unwrap_or_else(|| firing.clone())
    }

    /// What matchers are tested against in `payload`.
    fn subjects(&self, event: &str, payload: &Value) -> Vec<String> {
        let subject = self.matched_field(event).and_then(|key| payload[key].as_str());
        let usual = self
            .table
            .tools
            .iter()
            .find(|tool| subject.is_some_and(|name| tool.name.matches(name)))
            .and_then(|tool| tool.same_as.as_deref());
        let subject = usual.or(subject);
        subject.into_iter().flat_map(|subject| [subject.to_owned()].into_iter().chain(self.aliases(subject))).collect()
    }

    /// False for a field that only other builds have in `event`.
    fn may_send(&self, event: &str, key: &str) -> bool {
        let field = self.event(event).ok().and_then(|(_, event)| event.shape.member(key)?.field.as_ref());
        field.is_none_or(|field| field.rows.iter().any(|(mask, _)| mask.meets(self.profile)))
    }

    /// `event` with the fields in `real`, as the agent of `trigger` fires it. `subjects` are for a table that does
    /// not say which field is matched.
    pub(super) fn firing(
        &self,
        trigger: &Trigger,
        event: &str,
        mut real: Vec<(FieldPath, Value)>,
        subjects: Vec<String>,
        workspace: &Path,
        choose: &dyn Fn(&str, usize) -> usize,
    ) -> Result<Firing, TargetError> {
        let row = self.event(event)?.1;
        let (means, is_sent) = (row.means.clone(), |key: &str| self.may_send(event, key));
        real.retain(|(path, _)| path.first_key().is_none_or(is_sent));
        let mut fixed = json!({});
        real.iter().for_each(|(path, value)| path.put(&mut fixed, Some(value)));
        if let Some(agent) = self.table.identity.agent.as_ref().filter(|key| trigger.in_subagent && is_sent(key)) {
            fixed[agent] = json!("a0000000000000001");
        }
        // The field that a subagent's start is matched by names its type in all its payloads.
        let start = self.event_that_means("agent.start").filter(|_| trigger.in_subagent || means == "agent.start");
        if let Some((key, start)) =
            start.and_then(|start| Some((self.matched_field(&start.name).filter(|key| is_sent(key))?, start)))
        {
            fixed[key] = trigger.agent.clone().map_or(self.example(&start.name)?[key].take(), Value::from);
        }
        let of_a_subagent =
            self.fact(|facts| &facts.subagent_fields).filter(|_| trigger.in_subagent).and_then(Value::as_object);
        for (key, value) in of_a_subagent.into_iter().flatten().filter(|(key, _)| is_sent(key)) {
            fixed.as_object_mut().into_iter().for_each(|fixed| _ = fixed.entry(key).or_insert(value.clone()));
        }
        if row.dialect.unnamed {
            fixed = self.respelled(&fixed, row, row)?;
        }
        let mut payload = self.payload_with(event, &fixed, choose)?;
        let sampled = payload
            .as_object_mut()
            .into_iter()
            .flatten()
            .filter(|(key, _)| fixed.get(key).is_none() || row.dialect.unnamed);
        sampled.for_each(|(_, value)| move_into(value, workspace));
        let is_named = trigger.agent.is_some() && means.starts_with("agent.");
        let aliases: Vec<String> = subjects.iter().flat_map(|subject| self.aliases(subject)).collect();
        let subjects =
            if subjects.is_empty() || is_named { self.subjects(event, &payload) } else { [subjects, aliases].concat() };
        Ok(Firing { event: event.to_owned(), means, payload, real, subjects, is_first: true, is_verbatim: false })
    }
}
