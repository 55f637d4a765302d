//! An HTTP connection that is kept open, so that a call's time does not include a handshake.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    time::{Duration, Instant},
};

use url::{Position, Url};
use xtask::Outcome;

use super::report::milliseconds;

/// SLayer's server closes a connection after five idle seconds, which another contender's turn can take.
const MAX_IDLE: Duration = Duration::from_secs(4);

pub(super) struct Connection {
    stream: BufReader<TcpStream>,
    host: String,
    used: Instant,
}

pub(super) struct Reply {
    pub(super) text: String,
    /// From sending the request to having the last byte of the answer.
    pub(super) ms: f64,
}

impl Connection {
    pub(super) fn open(url: &str) -> Outcome<Self> {
        let host = Url::parse(url)?[Position::BeforeHost..Position::AfterPort].to_owned();
        let stream = TcpStream::connect(&host)?;
        stream.set_nodelay(true)?;
        Ok(Self {
            stream: BufReader::new(stream),
            host,
            used: Instant::now(),
        })
    }

    /// Each of `headers` ends with a line break.
    pub(super) fn post(&mut self, path: &str, headers: &str, body: &str) -> Outcome<Reply> {
        if self.used.elapsed() > MAX_IDLE {
            *self = Self::open(&format!("http://{}", self.host))?;
        }
        let request = format!(
            "POST {path} HTTP/1.1\r\nHost: {}\r\n{headers}Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            self.host,
            body.len()
        );
        let began = Instant::now();
        self.stream.get_mut().write_all(request.as_bytes())?;
        let head = self.read_head()?;
        let mut answer = vec![0; content_length(&head)?];
        self.stream.read_exact(&mut answer)?;
        let ms = milliseconds(began.elapsed());
        self.used = Instant::now();
        if !head.starts_with("HTTP/1.1 2") {
            return Err(format!("{head}{}", String::from_utf8_lossy(&answer)).into());
        }
        Ok(Reply {
            text: String::from_utf8(answer)?,
            ms,
        })
    }

    /// Reads the status line and the headers, up to the empty line that ends them.
    fn read_head(&mut self) -> Outcome<String> {
        let mut head = String::new();
        loop {
            let length = self.stream.read_line(&mut head)?;
            if length <= "\r\n".len() {
                return Ok(head);
            }
        }
    }
}

fn content_length(head: &str) -> Outcome<usize> {
    for line in head.lines() {
        if let Some((name, value)) = line.split_once(": ")
            && name.eq_ignore_ascii_case("content-length")
        {
            return Ok(value.parse()?);
        }
    }
    Err(format!("an answer without a length: {head}").into())
}
