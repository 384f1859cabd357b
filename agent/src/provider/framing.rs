//! Cutting a response's bytes into events: server-sent ones, lines of JSON, or AWS's binary frames.

use std::io;

use aws_smithy_eventstream::frame::{DecodedFrame, MessageFrameDecoder};
use aws_smithy_eventstream::smithy::parse_response_headers;
use base64::Engine;
use bytes::{Bytes, BytesMut};
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt};
use serde_json::{Value, json};
use tokio_util::codec::{Decoder, FramedRead, LinesCodec};
use tokio_util::io::StreamReader;

pub enum Framing {
    ServerSent,
    Lines,
    Aws,
}

impl Framing {
    /// Each item is an event's JSON, or `None` where the stream broke.
    pub fn events<'a>(
        self,
        chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'a,
    ) -> BoxStream<'a, Option<String>> {
        match self {
            Self::ServerSent => {
                sse_stream::SseByteStream::new(chunks).map(|event| Some(event.ok()?.data.unwrap_or_default())).boxed()
            }
            Self::Lines => FramedRead::new(StreamReader::new(chunks), LinesCodec::new()).map(Result::ok).boxed(),
            Self::Aws => FramedRead::new(StreamReader::new(chunks), AwsFrames::default()).map(Result::ok).boxed(),
        }
    }
}

#[derive(Default)]
struct AwsFrames(MessageFrameDecoder);

impl Decoder for AwsFrames {
    type Item = String;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<String>> {
        let DecodedFrame::Complete(frame) = self.0.decode_frame(buffer).map_err(io::Error::other)? else {
            return Ok(None);
        };
        let payload: Value = serde_json::from_slice(frame.payload()).unwrap_or_default();
        if let Some(encoded) = payload["bytes"].as_str() {
            let event = base64::prelude::BASE64_STANDARD.decode(encoded).map_err(io::Error::other)?;
            return Ok(Some(String::from_utf8_lossy(&event).into_owned()));
        }
        let headers = parse_response_headers(&frame).map_err(io::Error::other)?;
        if headers.message_type.as_str() == "event" {
            return Ok(Some(String::new()));
        }
        let error = json!({"type": headers.smithy_type.as_str(), "message": payload["message"]});
        Ok(Some(json!({"type": "error", "error": error}).to_string()))
    }
}
