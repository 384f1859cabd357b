use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};

use super::request::Request;
use super::wires::{self, Api};
use super::{Value, Visit, eventually, json, patience};

/// One thing that the model's server does while it answers.
#[derive(Clone)]
pub enum Step {
    Text(String),
    Thinking(String),
    /// A tool's name and its arguments, which need not be JSON.
    Call(String, String),
    /// An event exactly as given. A reply that has any gets no ending of ours.
    Raw(Value),
    Wait(Gate),
    /// Drops the connection.
    Cut,
    Status(u16, Value),
}

pub fn say(text: impl Into<String>) -> Step {
    Step::Text(text.into())
}

pub fn call(tool: &str, arguments: Value) -> Step {
    Step::Call(tool.into(), arguments.to_string())
}

pub fn shell(command: &str) -> Step {
    call("shell", json!({"command": command}))
}

/// Holds a stream until the test opens it.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    pub fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    pub fn step(&self) -> Step {
        Step::Wait(self.clone())
    }
}

/// A model's server on loopback. Each reply that it ends itself counts 100 tokens in, 40 of them cached, and 20 out.
pub struct Model {
    pub api: Api,
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    pub(super) orders: Orders,
}

type Orders = Arc<Mutex<Vec<Step>>>;

impl Model {
    pub fn new(api: Api, script: impl Fn(&Request) -> Vec<Step> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let (requests, script) = (Arc::<Mutex<Vec<Request>>>::default(), Arc::new(script));
        let log = requests.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (log, script) = (log.clone(), script.clone());
                std::thread::spawn(move || serve(stream, &log, &*script));
            }
        });
        Self { api, url, requests, orders: Orders::default() }
    }

    /// Makes the calls that [`super::World::attempt`] gives it.
    pub fn obeying() -> Self {
        let orders = Orders::default();
        let given = orders.clone();
        Self {
            orders,
            ..Self::new(Api::Chat, move |it| {
                let orders = given.lock().unwrap().clone();
                if it.replies() == 0 && !orders.is_empty() { orders } else { vec![say("Done.")] }
            })
        }
    }

    /// Gives these replies in turn in each conversation, and then says "Done."
    pub fn replying(replies: impl Into<Vec<Vec<Step>>>) -> Self {
        Self::replying_on(Api::Chat, replies)
    }

    pub fn replying_on(api: Api, replies: impl Into<Vec<Vec<Step>>>) -> Self {
        let replies = replies.into();
        Self::new(api, move |request| replies.get(request.replies()).cloned().unwrap_or_else(|| vec![say("Done.")]))
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn last(&self) -> Request {
        self.requests().pop().unwrap()
    }

    #[track_caller]
    pub fn await_request(&self, number: usize) -> Request {
        eventually("a request to the model", || self.requests().get(number).cloned().ok_or_else(String::new))
    }
}

fn serve(
    mut stream: TcpStream,
    log: &Mutex<Vec<Request>>,
    script: &dyn Fn(&Request) -> Vec<Step>,
) -> std::io::Result<()> {
    let visit = Visit::read(&stream)?;
    let mut respond = |status: u16, body: &Value| {
        let delay = if status == 402 { "" } else { "retry-after-ms: 5\r\n" };
        write!(stream, "HTTP/1.1 {status} X\r\nconnection: close\r\n{delay}\r\n{body}")
    };
    if visit.head.contains("wrong-key") {
        return respond(401, &json!({"error": {"message": "Incorrect API key provided: wrong-key"}}));
    }
    let Some(api) = Api::at(visit.path()) else { return respond(200, &wires::description(visit.path())) };
    let is_bedrock = visit.path().ends_with(wires::BEDROCK_PATH);
    let request = {
        let mut log = log.lock().unwrap();
        let request = Request { number: log.len(), api, headers: visit.head, body: serde_json::from_str(&visit.body)? };
        log.push(request.clone());
        request
    };
    if !request.is_paired() {
        return respond(400, &json!({"error": {"message": "a tool call has no result"}}));
    }
    let steps = script(&request);
    if let [Step::Status(status, body)] = &steps[..] {
        return respond(*status, body);
    }
    let kind = if is_bedrock { "application/vnd.amazon.eventstream" } else { "text/event-stream" };
    stream.write_all(format!("HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\nconnection: close\r\n\r\n").as_bytes())?;
    let frame = |event: &Value| match event {
        _ if is_bedrock => wires::aws_frame(event),
        Value::String(bare) => format!("data: {bare}\n\n").into_bytes(),
        _ => api.frame(event).into_bytes(),
    };
    let mut send = |events: Vec<Value>| events.iter().try_for_each(|event| stream.write_all(&frame(event)));
    let is_raw = steps.iter().any(|step| matches!(step, Step::Raw(_)));
    if !is_raw {
        send(api.opening(request.number))?;
    }
    let mut sent = Vec::new();
    for step in &steps {
        match step {
            Step::Raw(event) => send(vec![event.clone()])?,
            Step::Wait(gate) => {
                drop(gate.0.1.wait_timeout_while(gate.0.0.lock().unwrap(), patience() * 2, |is_open| !*is_open))
            }
            Step::Cut => return Ok(()),
            step => {
                send(api.events(step, &sent, request.number))?;
                sent.push(step);
            }
        }
    }
    if is_raw { Ok(()) } else { send(api.closing(&sent, request.number)) }
}
