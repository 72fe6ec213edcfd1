//! Cuts a stream of PPM pictures, or of multipart JPEG, into frames.

use anyhow::{Result, ensure};
use bytes::BytesMut;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

use crate::proto::identify_stream_request::Frame;
use crate::proto::{Color, RawFrame};
use crate::vision::MAX_IMAGE_BYTES;

/// `None` at the end, which may come in the middle of a frame.
pub async fn read(stream: &mut (impl AsyncBufRead + Unpin)) -> Result<Option<Frame>> {
    let (mut length, mut size) = (None, None);
    let length = loop {
        let mut line = String::new();
        if stream.read_line(&mut line).await? == 0 {
            return Ok(None);
        }
        // A PPM's header is "P6", "WIDTH HEIGHT" and "255". A part's header ends with an empty line.
        match line.trim().to_lowercase().split_once(' ') {
            Some(("content-length:", bytes)) => length = bytes.parse::<usize>().ok(),
            Some((width, height))
                if let (Ok(width), Ok(height)) = (width.parse::<u32>(), height.parse::<u32>()) =>
            {
                length = Some((width as usize).saturating_mul(height as usize).saturating_mul(3));
                size = Some((width, height));
            }
            None if let Some(length) = length => break length,
            _ => {}
        }
    };
    ensure!(
        length <= MAX_IMAGE_BYTES,
        "a frame has {length} bytes, and the limit is {MAX_IMAGE_BYTES}; try --jpeg"
    );

    let (mut bytes, mut rest) = (BytesMut::with_capacity(length), stream.take(length as u64));
    while bytes.len() < length && rest.read_buf(&mut bytes).await? > 0 {}
    Ok((bytes.len() == length).then(|| match size {
        Some((width, height)) => {
            Frame::Raw(RawFrame { width, height, color: Color::Rgb.into(), pixels: bytes.freeze() })
        }
        None => Frame::Image(bytes.freeze()),
    }))
}
