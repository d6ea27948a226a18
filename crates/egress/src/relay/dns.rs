//! DNS packets, as the jail's resolver answers them.

use std::net::{Ipv4Addr, Ipv6Addr};

use coldframe_floor::address::HostName;
use hickory_proto::op::{Message, MessageType, OpCode, Query, ResponseCode};
use hickory_proto::rr::{RData, Record, RecordType};

/// The reply to one packet. `look_up` gives a name's address, if it has one in the jail.
pub(super) fn reply(packet: &[u8], look_up: impl FnOnce(&HostName) -> Option<Ipv4Addr>) -> Option<Vec<u8>> {
    let request =
        Message::from_vec(packet).ok().filter(|it| it.metadata.message_type == MessageType::Query)?;
    let mut reply = Message::response(request.metadata.id, request.metadata.op_code);
    reply.metadata.recursion_desired = request.metadata.recursion_desired;
    reply.metadata.recursion_available = true;
    let answer = match &request.queries[..] {
        [query] if request.metadata.op_code == OpCode::Query => {
            reply.add_query(query.clone());
            answer(query, look_up)
        }
        _ => Err(ResponseCode::NotImp),
    };
    match answer {
        Ok(record) => reply.answers.extend(record),
        Err(code) => reply.metadata.response_code = code,
    }
    reply.to_vec().ok()
}

fn answer(
    query: &Query,
    look_up: impl FnOnce(&HostName) -> Option<Ipv4Addr>,
) -> Result<Option<Record>, ResponseCode> {
    // Servers make reverse look-ups of their own accord, and ignore the failure.
    let forward = query.query_type != RecordType::PTR;
    let name: HostName =
        query.name.to_ascii().parse().ok().filter(|_| forward).ok_or(ResponseCode::NXDomain)?;
    let address = look_up(&name).ok_or(ResponseCode::NXDomain)?;
    let data = match query.query_type {
        RecordType::A => RData::A(address.into()),
        RecordType::AAAA if name.is_localhost() => RData::AAAA(Ipv6Addr::LOCALHOST.into()),
        _ => return Ok(None),
    };
    // No lifetime, so that no cache outlasts a change of policy.
    Ok(Some(Record::from_rdata(query.name.clone(), 0, data)))
}

#[cfg(test)]
mod tests {
    use hickory_proto::rr::Name;
    use proptest::prelude::*;

    use super::*;
    use crate::relay::seeded;

    const ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 1);

    fn query(name: &str, kind: RecordType) -> Vec<u8> {
        let mut message = Message::new(7, MessageType::Query, OpCode::Query);
        message.add_query(Query::query(Name::from_ascii(name).unwrap(), kind));
        message.to_vec().unwrap()
    }

    fn ask(name: &str, kind: RecordType) -> (ResponseCode, Vec<RData>) {
        let packet = reply(&query(name, kind), |name| (name.as_str() == "known.test").then_some(ADDRESS));
        let message = Message::from_vec(&packet.unwrap()).unwrap();
        (message.metadata.response_code, message.answers.into_iter().map(|record| record.data).collect())
    }

    #[test]
    fn a_known_name_has_one_address_and_nothing_else() {
        assert_eq!(
            ask("KNOWN.test.", RecordType::A),
            (ResponseCode::NoError, vec![RData::A(ADDRESS.into())])
        );
        assert_eq!(ask("known.test.", RecordType::AAAA), (ResponseCode::NoError, vec![]));
        assert_eq!(ask("known.test.", RecordType::TXT), (ResponseCode::NoError, vec![]));
        assert_eq!(ask("other.test.", RecordType::A), (ResponseCode::NXDomain, vec![]));
    }

    #[test]
    fn a_reverse_look_up_is_not_put_to_the_policy() {
        let packet = query("1.0.77.127.in-addr.arpa.", RecordType::PTR);
        assert!(reply(&packet, |name| panic!("{name} was looked up")).is_some());
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_damaged_query_gets_a_well_formed_reply_or_none(damage: Vec<(u8, u8)>, length in 0..40usize) {
            let mut packet = query("known.test.", RecordType::A);
            for (at, byte) in damage.into_iter().take(3) {
                let at = usize::from(at) % packet.len();
                packet[at] = byte;
            }
            packet.truncate(length);
            if let Some(reply) = reply(&packet, |_| Some(ADDRESS)) {
                prop_assert_eq!(&reply[..2], &packet[..2]);
                prop_assert_eq!(Message::from_vec(&reply).unwrap().metadata.message_type, MessageType::Response);
            }
        }
    }
}
