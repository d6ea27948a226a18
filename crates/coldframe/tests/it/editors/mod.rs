//! MCP and ACP against their official clients.
