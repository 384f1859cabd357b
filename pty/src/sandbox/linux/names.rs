//! What the sandbox's resolver answers. It asks nobody: each name gets a made-up address, by which a later `connect` is known.

use std::cell::RefCell;
use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};

use crate::sandbox::{LOOPBACK, Target};

/// The addresses are from the range that is set aside for benchmarks, which no real host is in.
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);
const MAX_NAMES: usize = 60_000;
pub const SECOND_OWN_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 19, 255, 1);
const LIFETIME_SECONDS: u32 = 3600;

#[derive(Default)]
pub struct Names {
    in_order: RefCell<Vec<String>>,
    numbers: RefCell<HashMap<String, u32>>,
}

impl Names {
    fn address_of(&self, name: &str) -> Option<Ipv4Addr> {
        let target = Target::new(name, 0);
        if !target.is_plain() {
            return None;
        }
        let name = target.host;
        if name == LOOPBACK {
            return Some(Ipv4Addr::LOCALHOST);
        }
        if name.rsplit('.').next() == Some("invalid") {
            return None;
        }
        let mut in_order = self.in_order.borrow_mut();
        let mut numbers = self.numbers.borrow_mut();
        if !numbers.contains_key(&name) && in_order.len() < MAX_NAMES {
            numbers.insert(name.clone(), in_order.len() as u32);
            in_order.push(name.clone());
        }
        Some(Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + numbers.get(&name)?))
    }

    /// `None` for the sandbox's own second address.
    pub fn target_of(&self, address: SocketAddr) -> Option<Target> {
        let name = match address.ip().to_canonical() {
            IpAddr::V4(SECOND_OWN_ADDRESS) => return None,
            IpAddr::V4(ip) => {
                let number = ip.to_bits().wrapping_sub(FIRST_ADDRESS.to_bits());
                self.in_order.borrow().get(number as usize).cloned()
            }
            IpAddr::V6(_) => None,
        };
        Some(Target::new(&name.unwrap_or_else(|| address.ip().to_string()), address.port()))
    }

    pub fn answer(&self, query: &[u8]) -> Option<Vec<u8>> {
        let query = Packet::parse(query).ok().filter(|packet| !packet.has_flags(PacketFlag::RESPONSE))?;
        let question = query.questions.first()?.clone();
        let mut reply = Packet::new_reply(query.id());
        reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
        let is_reverse = question.qtype == QTYPE::TYPE(TYPE::PTR);
        let address = if is_reverse { None } else { self.address_of(&question.qname.to_string()) };
        match address {
            None => *reply.rcode_mut() = RCODE::NameError,
            Some(address) if question.qtype == QTYPE::TYPE(TYPE::A) => {
                let data = RData::A(address.into());
                reply.answers.push(ResourceRecord::new(question.qname.clone(), CLASS::IN, LIFETIME_SECONDS, data));
            }
            Some(_) => {}
        }
        reply.questions.push(question);
        // Written twice, a long name would not fit in the 512 bytes that a client may read.
        reply.build_bytes_vec_compressed().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_known_again_by_its_address_and_no_query_breaks_the_resolver() {
        let names = Names::default();
        let query = b"\0\x07\x01\0\0\x01\0\0\0\0\0\0\x03API\x07example\x03com\0\0\x01\0\x01";
        let reply = names.answer(query).unwrap();
        let address = Ipv4Addr::from(*reply.last_chunk::<4>().unwrap());
        for address in [IpAddr::from(address), address.to_ipv6_mapped().into()] {
            assert_eq!(names.target_of((address, 443).into()).unwrap().to_string(), "api.example.com:443");
        }
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut mangled = query.to_vec();
            mangled[random.usize(..query.len())] = random.u8(..);
            names.answer(&mangled[..random.usize(12..=query.len())]);
        }
        assert!(names.in_order.borrow().iter().all(|name| name.bytes().all(|byte| byte.is_ascii_graphic())));
    }

    #[test]
    fn the_longest_name_fits_in_a_reply_and_a_reply_gets_none() {
        let labels = [63, 63, 63, 61].map(|length| [vec![length], vec![b'a'; length.into()]].concat()).concat();
        let query = [b"\0\x07\x01\0\0\x01\0\0\0\0\0\0", &labels[..], b"\0\0\x01\0\x01"].concat();
        let names = Names::default();
        let reply = names.answer(&query).unwrap();
        assert!(reply.len() <= 512 && reply.ends_with(&FIRST_ADDRESS.octets()));
        assert_eq!(names.answer(&reply), None);
    }
}
