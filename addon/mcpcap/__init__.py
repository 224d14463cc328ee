"""Caps oversized MCP tool results in flight."""
