use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::AddressClass::{CarrierNat, LinkLocal, Loopback, Metadata, Multicast, Private, Public, Reserved};
use super::*;

fn pattern(text: &str) -> HostPattern {
    text.parse().unwrap()
}

#[test]
fn special_addresses_have_their_class() {
    for (class, addresses) in [
        (Loopback, "127.0.0.1 127.255.255.255 ::1 ::ffff:127.0.0.1"),
        (Private, "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.1.1 198.19.0.1 fc00::1 fdff::1"),
        (CarrierNat, "100.64.0.0 100.127.255.255"),
        (LinkLocal, "169.254.0.1 169.254.170.2 fe80::1 febf::1"),
        (Metadata, "169.254.169.254 100.100.100.200 168.63.129.16 192.0.0.192 fd00:ec2::254 fd20:ce::254"),
        (Metadata, "::ffff:169.254.169.254 64:ff9b::a9fe:a9fe"),
        (Multicast, "224.0.0.1 239.255.255.255 ff02::1"),
        (Reserved, "0.0.0.0 0.1.2.3 192.0.2.1 198.51.100.1 203.0.113.1 240.0.0.1 255.255.255.255"),
        (Reserved, ":: ::10.0.0.1 ::ffff:0:10.0.0.1 64:ff9b:1::1 100::1 2001::1 2001:db8::1 2002:a00:1::"),
        (Public, "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0"),
        (Public, "223.255.255.255 2001:200::1 2a00::1 64:ff9b::b00:1"),
    ] {
        for address in addresses.split(' ') {
            assert_eq!(classify(address.parse().unwrap()), class, "{address}");
        }
    }
}

#[test]
fn a_pattern_matches_whole_labels_in_any_case() {
    assert!(pattern("Example.COM.").matches("eXample.com"));
    assert!(!pattern("example.com").matches("www.example.com"));
    assert!(pattern("*.example.com").matches("a.B.example.com."));
    for other in
        ["example.com", "badexample.com", "a.example.com.evil.test", ".example.com", "a/.example.com"]
    {
        assert!(!pattern("*.example.com").matches(other), "{other}");
    }
    assert!(pattern("*.example.com").covers(&pattern("*.example.com")));
    assert!(pattern("*.example.com").covers(&pattern("*.a.example.com")));
    assert!(!pattern("example.com").covers(&pattern("*.example.com")));
}

#[test]
fn a_bad_pattern_names_its_problem() {
    for (problem, texts) in [
        ("URL", &["https://example.com", "10.0.0.0/8"][..]),
        ("is an address", &["127.0.0.1", "127.1", "2130706433", "0x7f000001", "::1", "[::1]", "*.0.1"]),
        ("has a port", &["example.com:443", "127.0.0.1:80"]),
        ("misplaced *", &["*", "a.*.com", "*example.com", "*.*.com"]),
        ("xn--", &["bücher.example"]),
        ("not a host name", &["", ".", "a..b", "a b", "-rf", "a\n"]),
    ] {
        for text in texts {
            let error = text.parse::<HostPattern>().unwrap_err().to_string();
            assert!(error.contains(problem), "{error}");
        }
    }
}

#[test]
fn a_service_is_one_name_and_port() {
    for (text, shown) in [
        ("DB.internal:5432", "db.internal:5432"),
        ("db:5432=127.0.0.1:15432", "db:5432=127.0.0.1:15432"),
        ("db:1=[::1]:2", "db:1=[::1]:2"),
        ("db:1=LOCALHOST:2", "db:1=localhost:2"),
        ("127.0.0.1:6379", "localhost:6379=127.0.0.1:6379"),
    ] {
        assert_eq!(text.parse::<Service>().unwrap().to_string(), shown);
    }
    for (text, problem) in [
        ("db", "NAME:PORT"),
        ("db:0", "one port"),
        ("db:80-90", "one port"),
        ("*.internal:80", "misplaced *"),
        ("10.0.0.5:80", "needs a name"),
        ("db:80=10.0.0.0/8:80", "NAME:PORT"),
        ("db:80=169.254.169.254:80", "metadata"),
        ("db:80=[::ffff:169.254.1.1]:80", "link-local"),
        ("db:80=2852039166:80", "is an address"),
    ] {
        let error = text.parse::<Service>().unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}

#[test]
fn a_published_port_puts_the_host_first() {
    assert_eq!("8080:80".parse(), Ok(Publish { host_port: 8080, jail_port: 80 }));
    assert_eq!("3000".parse(), Ok(Publish { host_port: 3000, jail_port: 3000 }));
    assert!("0.0.0.0:80:80".parse::<Publish>().is_err());
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..Default::default()
    })]

    #[test]
    fn no_ipv6_form_makes_an_address_public(bits: u32) {
        let address = Ipv4Addr::from_bits(bits);
        let class = classify(address.into());
        let nat64 = Ipv6Addr::from_bits(0x64_ff9b << 96 | u128::from(bits));
        let six_to_four = Ipv6Addr::from_bits(0x2002 << 112 | u128::from(bits) << 80);
        prop_assert_eq!(classify(address.to_ipv6_mapped().into()), class);
        prop_assert_eq!(classify(nat64.into()), class);
        prop_assert_ne!(classify(six_to_four.into()), Public);
        prop_assert_ne!(classify(address.to_ipv6_compatible().into()), Public);
        let special = address.is_private() || address.is_loopback() || address.is_link_local()
            || address.is_multicast() || address.is_documentation();
        prop_assert!(!special || class != Public);
    }

    #[test]
    fn what_parses_prints_as_itself(text in r"(\*\.)?[aB0.é\[:-]{0,5}(:[0-9]{1,5}(=[a1.]{1,4}:[0-9]{1,2})?)?") {
        if let Ok(parsed) = text.parse::<HostPattern>() {
            prop_assert!(parsed.to_string().parse::<IpAddr>().is_err());
            prop_assert_eq!(parsed.to_string().parse(), Ok(parsed));
        }
        if let Ok(parsed) = text.parse::<Service>() {
            prop_assert_eq!(parsed.to_string().parse(), Ok(parsed));
        }
        if let Ok(parsed) = text.parse::<Publish>() {
            prop_assert_eq!(parsed.to_string().parse(), Ok(parsed));
        }
    }
}
