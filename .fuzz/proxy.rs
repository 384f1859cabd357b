//! The head of a request to the sandbox's proxy. Whoever reads what is sent on must find the one request that was judged.

#![no_main]

use ws_pty::sandbox::{self, Target};

#[path = "../pty/src/sandbox/holder/proxy_request.rs"]
mod proxy_request;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(request) = proxy_request::parse(bytes) else { return };
    let target = &request.target;
    assert!(!target.host.is_empty() && target.to_string().bytes().all(|byte| byte.is_ascii_graphic()));
    assert_eq!(Target::new(&target.host, target.port), *target);

    let Some(path) = &request.path else {
        let tunnel = proxy_request::parse(format!("CONNECT {target} HTTP/1.1\r\n\r\n").as_bytes()).unwrap();
        return assert_eq!(tunnel.target, *target);
    };
    let head = request.head(&request.whole_address(path), "");
    let mut room = [httparse::EMPTY_HEADER; 256];
    let mut sent = httparse::Request::new(&mut room);
    assert_eq!(sent.parse(&head), Ok(httparse::Status::Complete(head.len())));
    let url = url::Url::parse(sent.path.unwrap()).unwrap();
    assert_eq!(Target::new(url.host_str().unwrap(), url.port_or_known_default().unwrap()), *target);

    let values = |name: &str| {
        let named = sent.headers.iter().filter(|header| header.name.eq_ignore_ascii_case(name));
        named.map(|header| String::from_utf8_lossy(header.value).into_owned()).collect::<Vec<_>>()
    };
    assert_eq!(values("connection"), ["close"]);
    assert!(values("proxy-authorization").is_empty());
    // If the body could be taken to end sooner, its rest would be read as a request to any host.
    let lengths = values("content-length");
    match (request.body_bytes, &lengths[..]) {
        (None, lengths) => assert!(lengths.is_empty()),
        (Some(bytes), []) => assert_eq!(bytes, 0),
        (Some(bytes), [length]) => assert!(length.bytes().all(|it| it.is_ascii_digit()) && length.parse() == Ok(bytes)),
        _ => panic!("the body has several lengths: {lengths:?}"),
    }
    assert_eq!(values("transfer-encoding").is_empty(), request.body_bytes.is_some());
});
