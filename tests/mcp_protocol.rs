//! What MCP servers do beside offering a fixed list of tools.
