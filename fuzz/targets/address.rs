#![no_main]

use std::fmt::{Debug, Display};
use std::str::FromStr;

use coldframe_floor::address::{AddressError, HostPattern, Publish, Service};

fn prints_as_itself<T: FromStr<Err = AddressError> + Display + Debug + PartialEq>(text: &str) {
    if let Ok(parsed) = text.parse::<T>() {
        assert_eq!(parsed.to_string().parse(), Ok(parsed));
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    prints_as_itself::<HostPattern>(text);
    prints_as_itself::<Service>(text);
    prints_as_itself::<Publish>(text);
});
