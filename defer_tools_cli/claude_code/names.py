"""The names that Claude Code knows. They change with its releases: see docs/architecture.md."""

SEEN_ON = "2.1.358"
OLDEST_TRIED = "2.1.308"


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


TOOL_SEARCH = "ToolSearch"
EVERYDAY_TOOLS = words("Bash Read Edit Write")
DEFERRED_BY_CLAUDE_CODE = words("""
    CronCreate CronDelete CronList EnterPlanMode EnterWorktree ExitPlanMode ExitWorktree Monitor
    NotebookEdit SendMessage TaskStop WebFetch WebSearch
""")
TOOL_PURPOSES = {
    "Agent": "Handing work to a subagent",
    "AskUserQuestion": "Asking you a multiple-choice question",
    "Bash": "Running shell commands",
    "CronCreate": "/loop on an interval: scheduling a prompt",
    "CronDelete": "/loop on an interval: cancelling a prompt",
    "CronList": "/loop on an interval: listing prompts",
    "Edit": "Changing part of a file",
    "EnterPlanMode": "Switching to plan mode",
    "EnterWorktree": "Working in a separate git worktree",
    "ExitPlanMode": "Presenting a plan for approval",
    "ExitWorktree": "Leaving a git worktree",
    "Glob": "Finding files by name",
    "Grep": "Searching the text of files",
    "LSP": "Asking a language server about code",
    "ListAgents": "Finding conversations to message",
    "Monitor": "Watching a background command's output",
    "NotebookEdit": "Editing Jupyter notebooks",
    "PowerShell": "Running PowerShell commands",
    "Read": "Reading a file",
    "ReportFindings": "Reporting code-review findings",
    "ScheduleWakeup": "Self-paced /loop",
    "SendMessage": "Messaging another agent",
    "Skill": "Running a skill",
    "TaskCreate": "Adding to the task list",
    "TaskGet": "Reading a task",
    "TaskList": "Showing the task list",
    "TaskStop": "Stopping a background task",
    "TaskUpdate": "Changing a task",
    "TodoWrite": "Keeping a to-do list",
    "ToolSearch": "Loading deferred tools",
    "WebFetch": "Reading a web page",
    "WebSearch": "Searching the web",
    "Workflow": "Multi-agent orchestration",
    "Write": "Writing a whole file",
}
# Which of these a conversation has depends on sign-in, platform and mode.
TOOLS = frozenset(TOOL_PURPOSES) | words("""
    Artifact ArtifactCheck ArtifactComments ArtifactData CodeHost DesignSync EndConversation
    FetchInboxMessage GetGoal GetTask GitStatusCheck ListConnectors ListMcpResourcesTool ListPlugins
    ListSkills MarkChapter McpEvents McpTaskCheck McpTaskResumePolling McpTaskShowQuestion NoReplyNeeded
    OfferChromeSetup OtherAgentsCheck PauseGoal Poll Projects PublishPlugin PushNotification
    ReadMcpResourceDirTool ReadMcpResourceTool ReadNotifications ReadWidgetContext RemoteTrigger SavePlugin
    SearchMcpRegistry SearchPlugins SearchSkills SendFile SendToProject SendToProjectContext SendUserFile
    SendUserMessage SetGoal ShareOnboardingGuide ShowOnboardingRolePicker SuggestConnectors
    SuggestPluginInstall SuggestSkills SwitchModel ThreadsReadMessages ThreadsSendMessage WaitForMcpServers
    WrapUp Yield memory_list memory_read memory_write propose_skills read_app_message request_computer wait
""")
BUILT_IN_SKILLS = words("""
    claude-api code-review dataviz fewer-permission-prompts init keybindings-help loop plugin-authoring run
    security-review simplify update-config workflow-authoring
""")
BUILT_IN_AGENTS = words("claude claude-code-guide Explore general-purpose Plan statusline-setup")

# Earlier names, which plugins still list for the sake of earlier releases.
FORMER_TOOLS = words(
    "BashOutput KillBash KillShell LS MultiEdit NotebookRead SlashCommand Task TaskOutput TeamCreate TeamDelete TodoRead"
)

HOOK_EVENTS = words("""
    PreToolUse PostToolUse PostToolUseFailure PostToolBatch PermissionRequest PermissionDenied Notification
    UserPromptSubmit UserPromptExpansion Stop StopFailure SubagentStart SubagentStop PreCompact PostCompact
    Elicitation ElicitationResult TeammateIdle TaskCreated TaskCompleted Setup InstructionsLoaded CwdChanged
    FileChanged ConfigChange WorktreeCreate WorktreeRemove SessionStart SessionEnd PreModelSwitch
    PostModelSwitch MessageDisplay DirectoryAdded
""")
# The events whose matcher is compared with a tool's name.
TOOL_EVENTS = words("PreToolUse PostToolUse PostToolUseFailure PermissionRequest PermissionDenied")

MOD_EVENTS = words("""
    agent.call agent.limits agent.list agent.offer agent.register agent.report agent.spawn attribution.text
    audio.play audio.speak clock.after clock.every clock.now clock.sleep command.describe command.list
    command.register command.run config.describe config.list config.set engine.create env.get env.set
    fs.ancestors fs.copy fs.exists fs.list fs.read fs.remove fs.rename fs.stat fs.write http.fetch mcp.call
    mcp.connect model.classify model.complete model.fork plugin.register process.close process.end
    process.hookEnv process.open process.read process.run process.send process.signal process.spawn
    prompt.attachment prompt.autocomplete prompt.change prompt.compose prompt.context prompt.edit
    prompt.fill prompt.mention prompt.paint prompt.read prompt.section prompt.submit prompt.suggest
    session.append session.attach session.authorize session.compact session.cwd session.detach session.end
    session.id session.identity session.info session.load session.machine session.measure session.messages
    session.model session.receive session.redact session.repo session.root session.send session.start
    session.state session.stop session.surface session.surfaces session.turns session.usage session.version
    session.waitUntil settings.read skill.prompt state.get state.set store.delete store.get store.keys
    store.set telemetry.log telemetry.mark theme.clear theme.set tool.call tool.check tool.describe
    tool.judge tool.list tool.offer tool.register tool.run turn.abort turn.complete turn.start turn.step
    ui.blit ui.cancelNotify ui.close ui.copy ui.fault ui.focus ui.input ui.invalidate ui.key ui.log
    ui.message ui.notice ui.notify ui.offer ui.open ui.panes ui.place ui.pointer ui.press ui.render
    ui.resolve ui.scroll ui.select ui.selection ui.status ui.tip ui.toast ui.view vcs.detect vcs.diff
    vcs.isolate vcs.list vcs.release vcs.status wasm.compile
""")
MOD_SUFFIXES = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts")

SKILL_KEYS = words("""
    name description when_to_use argument-hint arguments allowed-tools disallowed-tools model effort context
    agent hooks paths shell metadata license version compatibility disable-model-invocation user-invocable
""")
AGENT_KEYS = words("""
    name description tools disallowedTools model effort color maxTurns skills memory background isolation
    initialPrompt
""")
IGNORED_AGENT_KEYS = words("permissionMode hooks mcpServers allowed-tools")
STYLE_KEYS = words("name description keep-coding-instructions force-for-plugin")

TRANSCRIPT_ROW_TYPES = words("""
    assistant user system attachment summary progress api-request api-request-blob api-request-route
    api-request-shape atis-latch cost-state last-prompt mode permission-mode queue-operation
    file-history-snapshot custom-title ai-title agent-name tools-used call-started
""")
