# The rules that mcpcap ships with. Yours go in ~/.mitmproxy/mcpcap/rules.yaml, or one file per host in rules.d/
# beside it, and override these key by key. `mcpcap check URL` shows what applies. Reference: docs/rules.md.

defaults:
  max_tool_result_bytes: 128KB  # or off; at least 1024
  # max_tool_result_tokens: 8k  # an estimate; there are also _chars and _lines
  # max_turn_bytes: 256KB       # all the results of one turn
  # max_error_bytes: 10000      # a lower cap for errors
  # cut_to: 16KB                # once over the cap, keep only this much
  head_ratio: 0.75              # the rest goes to the tail
  max_media_bytes: 5MB          # images, audio and blobs in one result
  notable_lines: true           # also show what the middle holds: errors, an outline, rare rows
  # retrieval: tool             # how the model gets what was cut: tool, file, both or off
  # cut_resources: false        # also cut the text of a resource that is read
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

# By the name that a client reports. Each limit is the client's own, beyond which its cut would drop the marker.
clients:
  claude-code:
    max_tool_result_chars: 50000  # reached first: for its limit of 25,000 tokens it counts four characters as one
    max_error_bytes: 11000
    cut_to: 16KB
    shows_one_copy: true
    obeys_declared_size: true
    retrieval: both
    script_env: CLAUDE_CODE_EXPERIMENTAL_CODE_MODE
  codex-mcp-client:
    max_tool_result_bytes: 47950  # 48,000, less its heading
    cut_to: 11900                 # with a model outside its catalogue, it cuts at 12,000
    shows_one_copy: true
    script_meta: callId=exec-*
  gemini-cli-mcp-client:
    max_tool_result_chars: 39959  # 40,000 and 64 KB, less the tags that it puts around each block
    max_tool_result_bytes: 65400
    shows_one_copy: true
  opencode:
    max_tool_result_bytes: 51150  # 50 KB and 2,000 lines, less the blank line that it puts between blocks
    max_tool_result_lines: 1995
    shows_one_copy: true
    script_env: OPENCODE_EXPERIMENTAL_CODE_MODE OPENCODE_EXPERIMENTAL
  copilot-cli: {max_tool_result_bytes: 20400, retrieval: both}
  "qwen-cli-mcp-client*":
    max_tool_result_chars: 27950  # 28,000 for both copies together
    max_error_bytes: 11000        # it writes an error twice, as JSON, within those 28,000
    cut_to: 16KB                  # so that a dozen cuts fit its 200,000 for a turn
    script_option: tools.codeModeOnly ~/.qwen/settings.json $QWEN_HOME/settings.json .qwen/settings.json
  "goose*":                       # its own limit, of 200,000 characters, lies above the cap
    shows_one_copy: true
    hides_widget_data: true
    script_option: >-
      extensions.code_execution.enabled
      ~/.config/goose/config.yaml $XDG_CONFIG_HOME/goose/config.yaml $APPDATA/Block/goose/config/config.yaml
  "visual studio code*": {max_tool_result_chars: 8192, shows_one_copy: true, retrieval: both}
  cline: {max_json_chars: 8000}          # in VS Code
  "@cline/core": {max_json_chars: 8000}  # its CLI
  claude-ai:                      # Claude Desktop, which refuses a result over 1 MB
    max_json_chars: 1048576
    max_media_bytes: 1020KB
    hides_widget_data: true
  pi:
    always_scripts: true          # by default its model calls tools only from scripts, and no call says so
    max_tool_result_bytes: 20400  # 20 KB, for those who turn that off
    shows_one_copy: true
  # These have no cut of their own, and hand every result to the model.
  crush: {max_turn_bytes: 256KB, cut_resources: true, shows_one_copy: true}
  roo code: {max_turn_bytes: 256KB, cut_resources: true}
  zed: {max_turn_bytes: 256KB, cut_resources: true}

store:                          # the originals of what was cut
  ttl: 24h
  max_bytes: 2GB
