//! One request on each connection, within limits on its size, its time and how many there are at once.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

const MOST_CONNECTIONS: usize = 64;
const LONGEST_HEAD: usize = 16 << 10;
/// For the whole request, so that sending it a byte at a time buys nothing.
const TIME_TO_ASK: Duration = Duration::from_secs(5);
const TIME_TO_ANSWER: Duration = Duration::from_secs(30);
const TEXT: &str = "text/plain; charset=utf-8";

pub struct Request {
    pub method: String,
    pub path: String,
    query: String,
    headers: Vec<(String, String)>,
}

pub struct Response {
    pub status: &'static str,
    pub kind: &'static str,
    pub header: Option<String>,
    pub body: String,
}

impl Response {
    pub fn ok(kind: &'static str, body: String) -> Self {
        Self { status: "200 OK", kind, header: None, body }
    }

    pub fn refusal(status: &'static str, why: &str) -> Self {
        Self { status, kind: TEXT, header: None, body: format!("{why}\n") }
    }

    pub fn with(self, header: String) -> Self {
        Self { header: Some(header), ..self }
    }
}

impl Request {
    pub fn headers(&self, name: &str) -> impl Iterator<Item = &str> {
        self.headers.iter().filter(move |(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        let value = self.query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
        Some(percent_encoding::percent_decode_str(value).decode_utf8_lossy().into())
    }
}

fn left(deadline: Instant) -> io::Result<Option<Duration>> {
    deadline
        .checked_duration_since(Instant::now())
        .filter(|left| !left.is_zero())
        .map(Some)
        .ok_or(ErrorKind::TimedOut.into())
}

fn read(stream: &mut TcpStream) -> Result<Request, Response> {
    let (deadline, mut head, mut length) = (Instant::now() + TIME_TO_ASK, vec![0; LONGEST_HEAD], 0);
    let too_large = || Response::refusal("431 Request Header Fields Too Large", "the request is too large");
    while length < head.len() {
        let more = left(deadline)
            .and_then(|left| stream.set_read_timeout(left))
            .and_then(|()| stream.read(&mut head[length..]));
        length += more
            .ok()
            .filter(|more| *more > 0)
            .ok_or_else(|| Response::refusal("408 Request Timeout", "no whole request came"))?;
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut parsed = httparse::Request::new(&mut headers);
        match parsed.parse(&head[..length]) {
            Ok(httparse::Status::Partial) => continue,
            Ok(httparse::Status::Complete(_)) => {}
            Err(httparse::Error::TooManyHeaders) => break,
            Err(error) => return Err(Response::refusal("400 Bad Request", &error.to_string())),
        }
        let target = parsed.path.unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let headers =
            parsed.headers.iter().map(|header| (header.name.into(), String::from_utf8_lossy(header.value).into()));
        let method = parsed.method.unwrap_or_default().into();
        return Ok(Request { method, path: path.into(), query: query.into(), headers: headers.collect() });
    }
    Err(too_large())
}

fn write(stream: &mut TcpStream, response: &Response, with_body: bool) -> io::Result<()> {
    let Response { status, kind, header, body } = response;
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {}\r\nConnection: close\r\nCache-Control: no-store\r\n\
         X-Content-Type-Options: nosniff\r\nReferrer-Policy: no-referrer\r\n\
         Content-Security-Policy: default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'self'; \
         connect-src 'self'; frame-ancestors 'none'\r\n{}\r\n",
        body.len(),
        header.as_ref().map(|header| format!("{header}\r\n")).unwrap_or_default()
    );
    let (deadline, bytes) = (Instant::now() + TIME_TO_ANSWER, head + if with_body { body } else { "" });
    let mut rest = bytes.as_bytes();
    while !rest.is_empty() {
        stream.set_write_timeout(left(deadline)?)?;
        rest = &rest[stream.write(rest)?..];
    }
    stream.shutdown(Shutdown::Write)
}

fn converse(mut stream: TcpStream, answer: &impl Fn(&Request) -> Response) -> io::Result<()> {
    match read(&mut stream) {
        Ok(request) => write(&mut stream, &answer(&request), request.method != "HEAD")?,
        Err(refusal) => write(&mut stream, &refusal, true)?,
    }
    // Closing with input unread would reset the connection, and the client might never see the answer.
    let deadline = Instant::now() + Duration::from_millis(500);
    while stream.set_read_timeout(left(deadline)?).and_then(|()| stream.read(&mut [0; 4096]))? > 0 {}
    Ok(())
}

pub fn serve(listener: &TcpListener, answer: &(impl Fn(&Request) -> Response + Sync)) {
    struct Seat<'a>(&'a AtomicUsize);
    impl Drop for Seat<'_> {
        fn drop(&mut self) {
            self.0.fetch_sub(1, Ordering::Relaxed);
        }
    }
    let open = AtomicUsize::new(0);
    thread::scope(|scope| {
        for stream in listener.incoming() {
            let (others, seat) = (open.fetch_add(1, Ordering::Relaxed), Seat(&open));
            match stream {
                // So little fits into any socket's buffer.
                Ok(mut stream) if others >= MOST_CONNECTIONS => {
                    let _ =
                        write(&mut stream, &Response::refusal("503 Service Unavailable", "too many connections"), true);
                }
                Ok(stream) => {
                    drop(thread::Builder::new().spawn_scoped(scope, move || drop((converse(stream, answer), seat))))
                }
                // Out of descriptors, most likely.
                Err(_) => thread::sleep(Duration::from_millis(100)),
            }
        }
    });
}
