use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::eventually;

/// An HTTP request, as it arrived.
#[derive(Clone, Debug)]
pub struct Visit {
    pub head: String,
    pub body: String,
}

impl Visit {
    pub fn read(stream: &TcpStream) -> std::io::Result<Self> {
        let (mut reader, mut head) = (BufReader::new(stream), String::new());
        while reader.read_line(&mut head)? > 2 {}
        let length = head.lines().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut body = String::new();
        reader.take(length.unwrap_or(0)).read_to_string(&mut body)?;
        Ok(Self { head, body })
    }

    pub fn path(&self) -> &str {
        self.head.split([' ', '?']).nth(1).unwrap_or_default()
    }
}

/// A web server on loopback.
pub struct Site {
    pub url: String,
    visits: Arc<Mutex<Vec<Visit>>>,
}

impl Site {
    /// `answer` gives the status with any headers, and the body.
    pub fn new(answer: impl Fn(&Visit) -> (String, String) + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { url: format!("http://{}", listener.local_addr().unwrap()), visits: Arc::default() };
        let visits = site.visits.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Ok(visit) = Visit::read(&stream) else { continue };
                let (head, body) = answer(&visit);
                visits.lock().unwrap().push(visit);
                _ = write!(stream, "HTTP/1.1 {head}\r\nconnection: close\r\n\r\n{body}");
            }
        });
        site
    }

    pub fn saying(text: &'static str) -> Self {
        Self::new(move |_| ("200 OK".into(), text.into()))
    }

    pub fn port(&self) -> &str {
        self.url.rsplit(':').next().unwrap()
    }

    pub fn visits(&self) -> Vec<Visit> {
        self.visits.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn await_visit(&self, number: usize) -> Visit {
        eventually("a request to the site", || self.visits().get(number).cloned().ok_or_else(String::new))
    }
}
