//! A stand-in that has no script of its own. It hands each request to its caller, who answers it.

use super::model_api::{Block, Message, ModelApi, Request, RequestKind};
use crate::live::protocol::Plan;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::IntoResponse;
use axum::serve::ListenerExt;
use std::io;
use std::sync::Arc;
use tokio::sync::{mpsc, oneshot};

/// A request that waits for its answer. Dropping it refuses it.
pub(in crate::live) struct Asked {
    pub request: Request,
    answer: oneshot::Sender<Message>,
}

impl Asked {
    pub fn answer(self, block: Block, fills_context: bool) {
        let id = format!("msg_{}", uuid::Uuid::new_v4().simple());
        // A host that has gone shows that in its output.
        let _ = self.answer.send(Message { id, blocks: vec![block], fills_context, tokens: None });
    }
}

/// Gives the stand-in's URL, and the requests as they come.
pub(in crate::live) async fn serve_directed(
    model_api: &'static dyn ModelApi,
    plan: Arc<Plan>,
) -> io::Result<(String, mpsc::UnboundedReceiver<Asked>)> {
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", 0)).await?;
    let (url, (sender, requests)) = (format!("http://{}", listener.local_addr()?), mpsc::unbounded_channel());
    let answer = move |uri: Uri, headers: HeaderMap, bytes: Bytes| async move {
        let answered = async {
            let (body, text) = (serde_json::from_slice(&bytes).ok()?, String::from_utf8_lossy(&bytes).into_owned());
            let request =
                model_api.read(uri.path(), &headers, body, text).filter(|request| request.kind != RequestKind::Side)?;
            let (body, (answer, answered)) = (request.body.clone(), oneshot::channel());
            sender.send(Asked { request, answer }).ok()?;
            Some((model_api.content_type(&body), model_api.write(&plan, &body, &answered.await.ok()?).concat()))
        };
        match answered.await {
            Some((media_type, body)) => ([(header::CONTENT_TYPE, media_type)], body).into_response(),
            None => (StatusCode::BAD_REQUEST, model_api.error("the case scripts no answer to this").to_string())
                .into_response(),
        }
    };
    let router = axum::Router::new().fallback(answer).layer(DefaultBodyLimit::disable());
    tokio::spawn(axum::serve(listener.tap_io(|connection| _ = connection.set_nodelay(true)), router).into_future());
    Ok((url, requests))
}
