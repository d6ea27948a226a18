//! The socket through which a jailed program asks coldframe for something.
