"""What evlog knows of the clients' hooks. Every hook call imports this, so it imports nothing."""

CALLED = "hook.called.v1"

_SHARED = (
    "SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse PreCompact PostCompact Stop SessionEnd"
)
EVENTS = {
    "claude": f"{_SHARED} PostToolUseFailure StopFailure SubagentStop".split(),
    "codex": f"{_SHARED} Interrupt".split(),
    "gemini": ["SessionStart", "BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent", "PreCompress", "SessionEnd"],
}
CAPTURING = (
    "Stop",
    "StopFailure",
    "SubagentStop",
    "Interrupt",
    "AfterAgent",
    "SessionEnd",
    "PreCompact",
    "PreCompress",
)
"""The ends of turns and sessions, and the moment before a compaction."""
