//! Request bodies that only a leader can send, and response bodies that cannot hang.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};
use tokio::time::{Instant, Sleep, sleep_until};
use tower::BoxError;

use super::{Error, REQUEST_TIMEOUT, Verb};
use crate::lease::Leadership;

/// The server sends a bookmark every minute, so a watch that is silent for longer is probably dead.
const WATCH_SILENCE: Duration = Duration::from_secs(90);

type Polled = Poll<Option<Result<Frame<Bytes>, BoxError>>>;

/// Checks the lease at the last moment, when the connection asks for the bytes. Connecting or fetching a
/// token can take long, and the process can be frozen meanwhile.
pub(super) struct Fenced {
    pub bytes: Option<Bytes>,
    pub fence: Option<Leadership>,
}

impl Body for Fenced {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Polled {
        Poll::Ready(self.bytes.take().map(|bytes| match &self.fence {
            Some(leadership) if !leadership.is_held() => Err(Error::NotLeader.into()),
            _ => Ok(Frame::data(bytes)),
        }))
    }

    fn is_end_stream(&self) -> bool {
        self.bytes.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.bytes.as_ref().map_or(0, |bytes| bytes.len() as u64))
    }
}

/// Gives up on a body that falls silent. A watch then ends as if by the server, so its reader resumes it.
pub(super) struct Timed<B> {
    body: B,
    verb: Verb,
    silent_since: Option<Instant>,
    /// Made on the first wait and moved only when it fires, so most frames touch no timer.
    timer: Option<Pin<Box<Sleep>>>,
}

impl<B> Timed<B> {
    pub(super) fn new(body: B, verb: Verb) -> Self {
        Self { body, verb, silent_since: None, timer: None }
    }
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>> + Unpin> Body for Timed<B> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Polled {
        let this = self.get_mut();
        if let Poll::Ready(frame) = Pin::new(&mut this.body).poll_frame(cx) {
            this.silent_since = None;
            return Poll::Ready(frame.map(|frame| frame.map_err(Into::into)));
        }
        let is_watch = this.verb == Verb::Watch;
        let limit = if is_watch { WATCH_SILENCE } else { REQUEST_TIMEOUT };
        let deadline = *this.silent_since.get_or_insert_with(Instant::now) + limit;
        let timer = this.timer.get_or_insert_with(|| Box::pin(sleep_until(deadline)));
        loop {
            ready!(timer.as_mut().poll(cx));
            if timer.deadline() >= deadline {
                return Poll::Ready((!is_watch).then(|| Err(Error::Timeout.into())));
            }
            timer.as_mut().reset(deadline);
        }
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

#[cfg(test)]
mod tests {
    use futures::{StreamExt, stream};
    use http_body_util::{BodyExt, StreamBody};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn silence_ends_a_watch_and_fails_a_list() {
        for (verb, expected, seconds) in [(Verb::Watch, Some("..."), 180 + 90), (Verb::Get, None, 180 + 70)] {
            let frames = stream::iter(0..3).then(|_| async {
                tokio::time::sleep(Duration::from_secs(60)).await;
                Ok::<_, BoxError>(Frame::data(Bytes::from(".")))
            });
            let started = Instant::now();
            let body = Timed::new(StreamBody::new(frames.chain(stream::pending()).boxed()), verb);
            assert_eq!(body.collect().await.ok().map(|all| all.to_bytes()), expected.map(Bytes::from));
            assert_eq!(started.elapsed().as_secs(), seconds);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_body_is_withheld_once_the_lease_has_run_out() {
        let leadership = Leadership::default();
        leadership.extend(Instant::now() + Duration::from_secs(10));
        let body = || Fenced { bytes: Some("{}".into()), fence: Some(leadership.clone()) };
        assert_eq!(body().collect().await.unwrap().to_bytes(), "{}");
        let made_in_time = body();
        tokio::time::advance(Duration::from_secs(10)).await;
        assert!(made_in_time.collect().await.is_err());
    }
}
