//! Plays both the model and the client of a host in a user's project, one exchange at a time.

use crate::drivers::{Connection, News, Told};
use crate::mock_model::{Asked, ModelApi, RequestKind};
use crate::protocol::Plan;
use hostcontract_cases::ModelVerdict;
use hostcontract_predict::simulated_host::By;
use hostcontract_tables::Meaning;
use serde_json::{Value, json};
use std::io;
use std::time::{Duration, SystemTime};
use tokio::sync::mpsc::UnboundedReceiver;

/// A host may ask its client while hooks still run, and withdraw the question a moment after they have answered it.
const GRACE: Duration = Duration::from_millis(300);
/// A terminal does not report on hooks, so one that answers later than this loses to the user.
const DIALOG_GRACE: Duration = Duration::from_secs(2);
/// While a hook runs, the host keeps the time. This is only for a host that does not.
const LONGEST_HOOK: Duration = Duration::from_secs(3600);

/// A host does not say that a function has started, and gives up on one before this.
const LONGEST_FUNCTION: Duration = Duration::from_secs(60);

pub(super) struct Conversation<'a> {
    plan: &'a Plan,
    model_api: &'static dyn ModelApi,
    host: Connection,
    requests: UnboundedReceiver<Asked>,
    /// Whether a hook may answer a request for permission before the client does.
    hooks_requests: bool,
    running: Vec<Running>,
    /// With who has made the host ask.
    open_question: Option<(Value, Option<By>)>,
    /// Whether every question is answered with yes.
    pub approves: bool,
    /// Who was behind a question that was left to the client, which refused it. The inner `None` is the host.
    pub refused_question: Option<Option<By>>,
    /// Whether the host has asked of its own accord, and was answered with yes.
    pub has_asked: bool,
    /// Who has refused the call, if the host has told its client.
    pub refused_by: Option<By>,
    /// Whether a hook asked the model, and the case has no answer for it.
    pub has_asked_the_model: bool,
    pub hooks: Vec<Report>,
    /// How many hooks have started.
    pub started: usize,
    /// What the step in hand has a model answer a hook.
    pub model_verdict: Option<ModelVerdict>,
    /// Whether that step is about a request for permission.
    pub seeks_permission: bool,
    /// Since when hooks have been running without a pause, and for how long they ran before.
    delay: (Option<SystemTime>, Duration),
}

/// A hook that has not ended.
struct Running {
    id: String,
    report: Report,
    /// Whether an earlier step has given it up to the background.
    is_in_background: bool,
}

/// What the host says of one of the user's hooks.
#[derive(Clone)]
pub(super) struct Report {
    pub event: String,
    /// How many hooks had started before it.
    pub place: usize,
    /// `None` if it has not ended.
    pub told: Option<Told>,
    pub started: SystemTime,
    pub ended: SystemTime,
}

impl<'a> Conversation<'a> {
    pub(super) fn new(
        plan: &'a Plan,
        model_api: &'static dyn ModelApi,
        host: Connection,
        requests: UnboundedReceiver<Asked>,
        hooks_requests: bool,
    ) -> Self {
        Self {
            plan,
            model_api,
            host,
            requests,
            hooks_requests,
            running: Vec::new(),
            open_question: None,
            approves: false,
            refused_question: None,
            has_asked: false,
            refused_by: None,
            has_asked_the_model: false,
            hooks: Vec::new(),
            started: 0,
            model_verdict: None,
            seeks_permission: false,
            delay: Default::default(),
        }
    }

    pub(crate) fn forget_the_call(&mut self) {
        (self.refused_question, self.has_asked, self.refused_by) = Default::default();
    }

    /// Ends the turn that waits for an answer to `asked`, and starts a session like the first.
    pub(super) async fn renew(&mut self, asked: Option<Asked>) -> io::Result<()> {
        if asked.is_some() && self.host.send(|client| client.interrupt()).await {
            while self.next().await?.is_some() {}
        }
        drop(asked);
        self.host.send(|client| client.renew()).await;
        while self.next().await?.is_some() {}
        self.hooks.clear();
        self.forget_the_call();
        self.take_delay();
        Ok(())
    }

    /// The reports since the last call, and one on each hook that goes on in the background.
    pub(crate) fn take_reports(&mut self) -> Vec<Report> {
        let mut reports = std::mem::take(&mut self.hooks);
        for running in self.running.iter_mut().filter(|running| !running.is_in_background) {
            running.is_in_background = true;
            reports.push(running.report.clone());
        }
        reports.sort_by_key(|report| report.place);
        reports
    }

    /// Starts a turn, and gives its first request. `None` if the turn ends without one.
    pub(super) async fn prompt(&mut self, text: &str) -> io::Result<Option<Asked>> {
        tokio::time::timeout(self.plan.turn_timeout, self.host.prompt(self.plan, text)).await??;
        self.next().await
    }

    pub(super) async fn clear(&mut self) -> io::Result<()> {
        tokio::time::timeout(self.plan.turn_timeout, self.host.clear()).await??;
        self.next().await.map(drop)
    }

    pub(super) fn session(&self) -> String {
        self.host.session(self.plan)
    }

    /// What the user is shown, by a host that does not say which hook each text is from. With `always`, by any host.
    pub(super) fn shown(&self, always: bool) -> Option<String> {
        let said = self.hooks.iter().flat_map(|report| &report.told).map(|told| &told.said);
        let texts = said.flat_map(|said| said.reasons.iter().chain(&said.messages));
        self.host
            .screen()
            .or_else(|| (always || !self.host.tells_all_texts()).then(|| hostcontract_base::text::join(texts, "\n")))
    }

    /// Goes on with another process of the host.
    pub(super) fn reopen(&mut self, host: Connection) {
        self.host = host;
    }

    /// How long hooks have run since this was last asked.
    pub(crate) fn take_delay(&mut self) -> Duration {
        std::mem::take(&mut self.delay.1)
    }

    /// Whether a request to the model is waiting.
    pub(super) fn has_a_request(&self) -> bool {
        !self.requests.is_empty()
    }

    /// The next request to the model. `None` once the turn has ended.
    pub(super) async fn next(&mut self) -> io::Result<Option<Asked>> {
        loop {
            let is_being_answered = self
                .running
                .iter()
                .any(|hook| Some(&*hook.report.event) == self.plan.event_name(Meaning::PermissionRequest));
            let is_for_the_client = self.open_question.is_some() && !is_being_answered;
            let patience = if is_for_the_client {
                if self.plan.is_in_a_terminal() && !self.approves { DIALOG_GRACE } else { GRACE }
            } else if self.running.is_empty() && self.plan.project.as_ref().is_some_and(|own| own.has_functions) {
                self.plan.turn_timeout + LONGEST_FUNCTION
            } else if self.running.is_empty() {
                self.plan.turn_timeout
            } else {
                LONGEST_HOOK
            };
            // The host's output comes first, so that the reports on the hooks before a request are in.
            tokio::select! {
                biased;
                news = self.host.next(self.plan) => {
                    let news = news?.ok_or_else(|| io::Error::other("it has exited"))?;
                    if self.hear(news).await? {
                        return Ok(None);
                    }
                }
                Some(asked) = self.requests.recv() => match asked.request.kind {
                    RequestKind::Verdict => self.give_verdict(asked),
                    _ => {
                        self.host.note_request();
                        return Ok(Some(asked));
                    }
                },
                () = tokio::time::sleep(patience) => {
                    let (id, by) = self.open_question.take().filter(|_| is_for_the_client).ok_or(io::ErrorKind::TimedOut)?;
                    self.decide(&id, by).await?;
                }
            }
        }
    }

    /// A question that the host asks of its own accord is answered with yes, and any other with no.
    async fn decide(&mut self, id: &Value, by: Option<By>) -> io::Result<()> {
        let is_allowed = self.approves || by.is_none() && !self.seeks_permission;
        self.has_asked |= is_allowed;
        self.refused_question = self.refused_question.or((!is_allowed).then_some(by));
        self.answer(id, is_allowed).await
    }

    async fn answer(&mut self, id: &Value, is_allowed: bool) -> io::Result<()> {
        tokio::time::timeout(self.plan.turn_timeout, self.host.answer(id, is_allowed)).await?
    }

    fn give_verdict(&mut self, asked: Asked) {
        self.has_asked_the_model = true;
        let verdict = self.model_verdict.as_ref().map_or(json!({ "ok": true, "reason": "" }), |verdict| json!(verdict));
        let block = self.model_api.verdict(&asked.request.body, verdict);
        asked.answer(block, false);
    }

    fn new_report(&mut self, event: String) -> Report {
        self.started += 1;
        let now = self.host.heard_at();
        Report { event, place: self.started - 1, told: None, started: now, ended: now }
    }

    /// Says whether the turn has ended.
    async fn hear(&mut self, news: News) -> io::Result<bool> {
        let now = self.host.heard_at();
        match news {
            News::HookStarted { id, event } => {
                self.delay.0.get_or_insert(now);
                let report = self.new_report(event);
                self.running.push(Running { id, report, is_in_background: false });
            }
            News::HookEnded { id, event, told } => {
                let place = self.running.iter().position(|running| running.id == id);
                let report = place.map(|place| self.running.remove(place).report);
                let report = Report { ended: now, ..report.unwrap_or_else(|| self.new_report(event)) };
                let since = self.delay.0.take_if(|_| self.running.is_empty());
                self.delay.1 += since.and_then(|since| now.duration_since(since).ok()).unwrap_or_default();
                self.hooks.extend(told.into_iter().map(|told| Report { told: Some(told), ..report.clone() }));
            }
            // Only a hook could answer sooner.
            News::Question { id, by } if self.approves || !self.hooks_requests && !self.plan.is_in_a_terminal() => {
                self.decide(&id, by).await?;
            }
            News::Question { id, by } => self.open_question = Some((id, by)),
            News::Refused(by) => self.refused_by = Some(by),
            News::QuestionWithdrawn => self.open_question = None,
            News::Other(refusal) => self.host.decline(&refusal).await,
            News::TurnEnded => return Ok(true),
        }
        Ok(false)
    }

    /// Takes in the reports on hooks that come within `patience`.
    pub(super) async fn settle(&mut self, patience: Duration) {
        while !self.running.is_empty()
            && let Ok(Ok(Some(news))) = tokio::time::timeout(patience.max(GRACE), self.host.next(self.plan)).await
        {
            let _ = self.hear(news).await;
        }
    }

    /// Has the host end its session, and waits for that.
    pub(super) async fn close(&mut self) -> io::Result<()> {
        tokio::time::timeout(2 * self.plan.turn_timeout, self.host.leave()).await??;
        while let Some(news) = tokio::time::timeout(2 * self.plan.turn_timeout, self.host.next(self.plan)).await?? {
            self.hear(news).await?;
        }
        for (event, reply) in self.host.failures(self.plan)? {
            let report = self.new_report(event);
            self.hooks.push(Report { told: Some(Told::of(reply)), ..report });
        }
        Ok(())
    }
}
