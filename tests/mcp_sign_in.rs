//! Signing in to an MCP server with OAuth.
