# The rules that mcpcap ships with. Yours go in ~/.mitmproxy/mcpcap/rules.yaml, or one file per host in rules.d/
# beside it, and override these key by key. `mcpcap check URL` shows what applies. Reference: docs/rules.md.

defaults:
  max_tool_result_bytes: 128KB  # or off; at least 1024
  # max_error_bytes: 10000      # a lower cap for errors
  # cut_to: 16KB                # once over the cap, keep only this much
  head_ratio: 0.75              # the rest goes to the tail
  max_media_bytes: 5MB          # images, audio and blobs in one result
  notable_lines: true           # also keep the errors from the middle of a log
  retrieval: tool               # how the model gets what was cut: tool, file or off
  write_guard: true             # refuse calls that would write a cut copy back
  dry_run: false                # log what would be cut, change nothing

# TLS is decrypted only for the hosts named here. Plain HTTP, reverse mode and stdio need no entry.
servers:                        # host, glob, host:port, host:port/path, or stdio:NAME
  "mcp.*": {}
  "*.mcp.*": {}
  "*-mcp.*": {}
  # ci.example.com:
  #   max_tool_result_bytes: 32KB
  #   hint: Pass tail_lines to get less.
  #   tools:                    # name or glob
  #     read_file: {max_tool_result_bytes: off}

# Ceilings, by the name that a client reports. Each is just under that client's own cut, which would drop the marker.
clients:
  claude-code: {max_tool_result_bytes: 48000, max_error_bytes: 10000, cut_to: 16KB}
  codex-mcp-client: {max_tool_result_bytes: 36000}
  gemini-cli-mcp-client: {max_tool_result_bytes: 38000}
  opencode: {max_tool_result_bytes: 48000}

store:                          # the originals of what was cut
  ttl: 24h
  max_bytes: 2GB
