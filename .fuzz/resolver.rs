//! A query to the sandbox's resolver. The address that it gives has to lead back to the name that was asked for.

#![no_main]

use std::net::Ipv4Addr;

use simple_dns::rdata::RData;
use simple_dns::{Packet, PacketFlag};
use ws_pty::sandbox::{self, Target};

#[path = "../pty/src/sandbox/linux/names.rs"]
mod names;

/// A longer reply over UDP is cut by a client that has not asked for one.
const MAX_REPLY_BYTES: usize = 512;
const EARLIER_QUERY: &[u8] = b"\0\x07\x01\0\0\x01\0\0\0\0\0\0\x07earlier\x04test\0\0\x01\0\x01";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let names = names::Names::default();
    let earlier = names.answer(EARLIER_QUERY);
    let Some(answer) = names.answer(bytes) else { return };
    assert!(answer.len() <= MAX_REPLY_BYTES);
    assert_eq!(names.answer(bytes).as_ref(), Some(&answer), "a name has changed its address");
    assert_eq!(names.answer(EARLIER_QUERY), earlier);
    assert_eq!(names.answer(&answer), None, "two resolvers would answer each other for ever");

    let query = Packet::parse(bytes).unwrap();
    let reply = Packet::parse(&answer).unwrap();
    assert!(reply.id() == query.id() && reply.has_flags(PacketFlag::RESPONSE));
    let asked = &query.questions[0].qname;
    assert_eq!(reply.questions[0].qname, *asked);
    for record in &reply.answers {
        let RData::A(data) = &record.rdata else { panic!("{record:?}") };
        let address = Ipv4Addr::from_bits(data.address);
        assert!(address.is_loopback() || matches!(address.octets(), [198, 18, ..]), "{address} may be a real host's");
        let target = names.target_of((address, 443).into()).unwrap();
        assert_eq!(target, Target::new(&asked.to_string(), 443));
        assert!(target.host.bytes().all(|byte| byte.is_ascii_graphic()));
    }
});
