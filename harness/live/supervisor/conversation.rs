//! Plays both the model and the client of a host in a user's project, one exchange at a time.

use crate::adapter::{ModelVerdict, Reply};
use crate::live::drivers::{Connection, News, Said};
use crate::live::protocol::Plan;
use crate::live::standin::{Asked, ModelApi, RequestKind};
use serde_json::{Value, json};
use std::io;
use std::time::{Duration, Instant};
use tokio::sync::mpsc::UnboundedReceiver;

/// A host may ask its client while hooks still run, and withdraw the question a moment after they have answered it.
const GRACE: Duration = Duration::from_millis(300);
/// A terminal does not report on hooks, so one that answers later than this loses to the user.
const DIALOG_GRACE: Duration = Duration::from_secs(2);
/// While a hook runs, the host keeps the time. This is only for a host that does not.
const LONGEST_HOOK: Duration = Duration::from_secs(3600);

pub(super) struct Conversation<'a> {
    plan: &'a Plan,
    model_api: &'static dyn ModelApi,
    host: Connection,
    requests: UnboundedReceiver<Asked>,
    /// The event of each hook that has not ended.
    running: Vec<String>,
    open_question: Option<Value>,
    /// Whether every question is answered with yes.
    pub approves: bool,
    /// Whether a question was left to the client, which refused it.
    pub was_asked: bool,
    /// Whether a hook asked the model, and the case has no answer for it.
    pub lacks_a_verdict: bool,
    pub hooks: Vec<Report>,
    /// What the step in hand has a model answer a hook.
    pub model_verdict: Option<ModelVerdict>,
    /// Whether that step is about a request for permission.
    pub seeks_permission: bool,
    /// Since when hooks have been running without a pause, and for how long they ran before.
    delay: (Option<Instant>, Duration),
}

/// What the host says of one of the user's hooks.
pub(super) struct Report {
    pub event: String,
    pub reply: Reply,
    pub said: Said,
}

impl<'a> Conversation<'a> {
    pub fn new(
        plan: &'a Plan,

        model_api: &'static dyn ModelApi,
        host: Connection,
        requests: UnboundedReceiver<Asked>,
    ) -> Self {
        let (
            running,
            open_question,
            approves,
            was_asked,
            lacks_a_verdict,
            hooks,
            model_verdict,
            seeks_permission,
            delay,
        ) = Default::default();
        Self {
            plan,
            model_verdict,
            seeks_permission,
            delay,
            model_api,
            host,
            requests,
            running,
            open_question,
            approves,
            was_asked,
            lacks_a_verdict,
            hooks,
        }
    }

    /// Starts a turn, and gives its first request. `None` if the turn ends without one.
    pub async fn prompt(&mut self, text: &str) -> io::Result<Option<Asked>> {
        tokio::time::timeout(self.plan.turn_timeout, self.host.prompt(self.plan, text)).await??;
        self.next().await
    }

    pub async fn clear(&mut self) -> io::Result<()> {
        tokio::time::timeout(self.plan.turn_timeout, self.host.clear()).await??;
        self.next().await.map(drop)
    }

    pub fn session(&self) -> String {
        self.host.session(self.plan)
    }

    /// What the user is shown, by a host that does not say which hook each text is from. With `always`, by any host.
    pub fn shown(&self, always: bool) -> Option<String> {
        let told = self.hooks.iter().flat_map(|report| report.said.reasons.iter().chain(&report.said.messages));
        self.host.screen().or_else(|| (always || !self.host.reports_each_hook()).then(|| crate::text::join(told, "\n")))
    }

    pub fn reports_only_failures(&self) -> bool {
        !self.host.reports_each_hook()
    }

    /// Goes on with another process of the host.
    pub fn reopen(&mut self, host: Connection) {
        self.host = host;
    }

    /// How long hooks have run since this was last asked.
    pub fn take_delay(&mut self) -> Duration {
        std::mem::take(&mut self.delay.1)
    }

    /// The next request to the model. `None` once the turn has ended.
    pub async fn next(&mut self) -> io::Result<Option<Asked>> {
        loop {
            let is_being_answered =
                self.running.iter().any(|event| Some(event.as_str()) == self.plan.event_name("permission.request"));
            let is_for_the_client = self.open_question.is_some() && !is_being_answered;
            let patience = if is_for_the_client {
                if self.plan.is_in_a_terminal() && !self.approves { DIALOG_GRACE } else { GRACE }
            } else if self.running.is_empty() {
                self.plan.turn_timeout
            } else {
                LONGEST_HOOK
            };
            // The host's output comes first, so that the reports on the hooks before a request are in.
            tokio::select! {
                biased;
                news = self.host.next(self.plan) => {
                    let news = news?.ok_or_else(|| io::Error::other("it ended in the middle of the session"))?;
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
                    let id = self.open_question.take().filter(|_| is_for_the_client).ok_or(io::ErrorKind::TimedOut)?;
                    self.was_asked = true;
                    self.answer(&id, false).await?;
                }
            }
        }
    }

    async fn answer(&mut self, id: &Value, is_allowed: bool) -> io::Result<()> {
        tokio::time::timeout(self.plan.turn_timeout, self.host.answer(id, is_allowed)).await?
    }

    fn give_verdict(&mut self, asked: Asked) {
        self.lacks_a_verdict |= self.model_verdict.is_none();
        let verdict = self.model_verdict.as_ref().map_or(json!({ "ok": true, "reason": "" }), |verdict| json!(verdict));
        let block = self.model_api.verdict(&asked.request.body, verdict);
        asked.answer(block, false);
    }

    /// Says whether the turn has ended.
    async fn hear(&mut self, news: News) -> io::Result<bool> {
        match news {
            News::HookStarted(event) => {
                self.delay.0.get_or_insert_with(Instant::now);
                self.running.push(event);
            }
            News::HookEnded(event, reply) => {
                if let Some(place) = self.running.iter().position(|running| *running == event) {
                    self.running.remove(place);
                }
                self.delay.1 +=
                    self.delay.0.take_if(|_| self.running.is_empty()).map(|since| since.elapsed()).unwrap_or_default();
                self.hooks.extend(reply.map(|(reply, said)| Report { event, reply, said }));
            }
            News::Question { id, is_its_own } if self.approves || is_its_own && !self.seeks_permission => {
                self.answer(&id, true).await?;
            }
            News::Question { id, .. } => self.open_question = Some(id),
            News::QuestionWithdrawn => self.open_question = None,
            News::Other(refusal) => self.host.decline(&refusal).await,
            News::TurnEnded => return Ok(true),
        }
        Ok(false)
    }

    /// Takes in the reports on hooks that come within `patience`.
    pub async fn settle(&mut self, patience: Duration) {
        while !self.running.is_empty()
            && let Ok(Ok(Some(news))) = tokio::time::timeout(patience.max(GRACE), self.host.next(self.plan)).await
        {
            let _ = self.hear(news).await;
        }
    }

    /// Has the host end its session, and waits for that.
    pub async fn close(&mut self) -> io::Result<()> {
        tokio::time::timeout(2 * self.plan.turn_timeout, self.host.leave()).await??;
        while let Some(news) = tokio::time::timeout(2 * self.plan.turn_timeout, self.host.next(self.plan)).await?? {
            self.hear(news).await?;
        }
        let failures = self.host.failures(self.plan)?.into_iter();
        self.hooks.extend(failures.map(|(event, reply)| Report { event, reply, said: Said::default() }));
        Ok(())
    }
}
