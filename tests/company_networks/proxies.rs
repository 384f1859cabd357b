//! Proxies and certificate authorities, which come from each session's own variables.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Child;

use crate::harness::*;

/// Answers SOCKS 5's greeting and its request, whatever that asks for.
fn greet(near: &mut TcpStream) -> std::io::Result<()> {
    let mut message = [0; 300];
    for answer in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
        assert!(near.read(&mut message)? > 0);
        near.write_all(answer)?;
    }
    Ok(())
}

/// A proxy for HTTP and SOCKS 5 that leads everything to the model. Gives its address.
fn proxy_to(model: &Model) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let target = model.url.split('/').nth(2).unwrap().to_owned();
    std::thread::spawn(move || {
        for mut near in listener.incoming().flatten() {
            let mut first = [0];
            if near.peek(&mut first).is_ok() && first == [5] {
                greet(&mut near).unwrap();
            }
            let far = TcpStream::connect(&target).unwrap();
            for (mut from, mut to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                std::thread::spawn(move || {
                    _ = std::io::copy(&mut from, &mut to);
                    _ = to.shutdown(Shutdown::Write);
                });
            }
        }
    });
    address
}

#[test]
fn each_session_goes_through_its_own_proxy_or_past_it() {
    let direct = Model::replying([vec![say("direct")]]);
    let proxy = proxy_to(&Model::replying([vec![say("proxied")]]));
    let world = World::new();
    // This address leads to the same server on loopback, which is otherwise never proxied.
    let url = direct.url.replace("127.0.0.1", "0.0.0.0");
    world.configure(&format!("model = 'mock/m'\n[providers.mock]\napi = 'chat'\nbase_url = '{url}'"));
    let [http, socks5, socks5h, socks] =
        ["http", "socks5", "socks5h", "socks"].map(|scheme| format!("{scheme}://{proxy}"));
    let cases: [(&[(&str, &str)], &str); 9] = [
        (&[("ALL_PROXY", &http)], "proxied"),
        (&[], "direct"),
        (&[("all_proxy", &socks5)], "proxied"),
        (&[("HTTP_PROXY", &socks5h), ("http_proxy", "")], "proxied"),
        (&[("ALL_PROXY", &socks)], "proxied"),
        (&[("http_proxy", &proxy), ("ALL_PROXY", "unused://x")], "proxied"),
        (&[("HTTPS_PROXY", &http)], "direct"),
        (&[("ALL_PROXY", &http), ("NO_PROXY", "*")], "direct"),
        (&[("ALL_PROXY", &socks5), ("no_proxy", "example.com, 0.0.0.0")], "direct"),
    ];
    for (variables, way) in cases {
        let run = world.command(&["run", "go"]).envs(variables.iter().copied()).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&run.stdout).trim(), way, "{variables:?}: {run:?}");
    }
    let run = world.command(&["run", "go"]).env("ALL_PROXY", format!("ftp://me:secret@{proxy}")).output().unwrap();
    assert_has(String::from_utf8_lossy(&run.stderr), "neither HTTP nor SOCKS");
    assert_lacks(String::from_utf8_lossy(&run.stderr), "secret");
}

const TLS_MODEL: &str = r#"
import http.server, ssl
class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_): pass
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'data: {"choices": [{"delta": {"content": "trusted"}, "finish_reason": "stop"}]}\n\ndata: [DONE]\n\n')
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("leaf.pem", "leaf.key")
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
"#;

struct TlsModel(Child);

impl Drop for TlsModel {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn a_private_authority_is_trusted_by_the_sessions_that_name_it_and_by_no_other() {
    let world = World::new();
    world.sh("mkdir authorities; key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
        openssl req -x509 $key -keyout ca.key -out authorities/ca.pem -subj /CN=test-ca
        openssl req -x509 $key -keyout leaf.key -out leaf.pem -subj /CN=leaf -CA authorities/ca.pem -CAkey ca.key \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE");
    world.write("windows.pem", format!("\u{feff}{}", world.read("authorities/ca.pem").replace('\n', "\r\n")));
    let mut server = TlsModel(world.program("python3", &["-c", TLS_MODEL]).spawn().unwrap());
    let port = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    world
        .configure(&format!("model = 'mock/m'\n[providers.mock]\napi = 'chat'\nbase_url = 'https://127.0.0.1:{port}'"));
    // The first of these starts the server, which must not keep its variables.
    for (variable, file, outcome) in [
        ("SSL_CERT_FILE", "authorities/ca.pem", "trusted"),
        ("UNRELATED", "authorities/ca.pem", "unknown authority. Set SSL_CERT_FILE"),
        ("NODE_EXTRA_CA_CERTS", "windows.pem", "trusted"),
        ("SSL_CERT_DIR", "authorities", "trusted"),
        ("SSL_CERT_FILE", "ca.key", "which SSL_CERT_FILE names: it has no certificate"),
    ] {
        let run = world.command(&["run", "go"]).env(variable, world.project.join(file)).output().unwrap();
        assert_has(String::from_utf8_lossy(&[run.stdout, run.stderr].concat()), outcome);
    }
}
