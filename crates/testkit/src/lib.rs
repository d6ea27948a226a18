//! Loopback model servers and fixtures for coldframe's tests.
