//! `acp` and `mcp`, driven by the official TypeScript clients.

mod acp;
mod client;
mod mcp;
