"""What each of Claude Code's settings and variables means for a probe that stands in for the user's set-up.

The lists follow the settings of Claude Code 2.1.358 and its documented variables. A name that is in none of them
is "unknown": the probe leaves it out, and the report says so.
"""

import re
from typing import Literal

from defer_tools_cli.claude_code.names import words

# "carried": it can shape a request, and is safe. "code": the same, but it runs the user's code.
# "dangerous": it names a credential, an endpoint or a program, and leaves the request as it is.
# "none": it has no effect on a first request, or dtm reproduces that effect by other means.
Effect = Literal["carried", "code", "dangerous", "none", "unknown"]

_KEYS: dict[Effect, frozenset[str]] = {
    "carried": words("""
        model fallbackModel availableModels availableModelsMatch enforceAvailableModels deniedModels modelOverrides
        modelSettings advisorModel effortLevel lockedEffortLevel maxEffortLevel alwaysThinkingEnabled
        showThinkingSummaries fastMode fastModePerSessionOptIn ultracode promptCacheTtl autoCompactWindow
        agent outputStyle language permissions disableAutoMode autoMode useAutoModeDuringPlan plansDirectory
        attribution includeCoAuthoredBy includeGitInstructions claudeMdExcludes autoMemoryEnabled
        skillOverrides skillListingBudgetFraction skillListingMaxDescChars disableBundledSkills
        disableAllHooks disableSkillShellExecution disableWorkflows enableWorkflows workflowSizeGuideline
        workflowKeywordTriggerEnabled disableArtifact enableArtifact disableAgentView todoFeatureEnabled
        bashOutputMaxChars bashEditDiffEnabled defaultShell defaultView allowedMcpServers deniedMcpServers
        allowedHttpHookUrls httpHookAllowedEnvVars crossSessionInbound
    """),
    "code": words("hooks pluginConfigs"),
    "dangerous": words("""
        apiKeyHelper customHeadersHelper proxyAuthHelper otelHeadersHelper awsCredentialExport awsAuthRefresh
        gcpAuthRefresh processWrapper policyHelper fileSuggestion statusLine subagentStatusLine forceLoginMethod
        forceLoginGatewayUrl forceLoginOrgUUID gatewayInternalNetworks inferenceIdpOidc sshConfigs sshHostCommands
        remote remoteControlAtStartup autoUploadSessions downloadsMirrorUrl
    """),
    "none": words("""
        env autoMemoryDirectory enabledPlugins extraKnownMarketplaces additionalMarketplaces
        enableAllProjectMcpServers enabledMcpjsonServers disabledMcpjsonServers
        $schema respectGitignore cleanupPeriodDays desktopSessionCleanupPeriodDays modelPicker modelPricing worktree
        disableRemoteControl disableReplyCheck taskOutputMaxChars respondToBashCommands prUrlTemplate
        footerLinksRegexes viewMode skipWebFetchPreflight feedbackSurveyRate feedbackDrafts feedbackSurveyState
        spinnerTipsEnabled spinnerVerbs spinnerTipsOverride syntaxHighlightingDisabled maxProseWidth spellcheck
        terminalTitleFromRename subagentPromptCacheTtl promptSuggestionEnabled emojiCompletionEnabled
        showClearContextOnPlanAccept askUserQuestionTimeout dialogExpiry companyAnnouncements autoUpdatesChannel
        minimumVersion tui voice voiceEnabled prefersReducedMotion timeFormat timeZone autoDreamEnabled
        skipDangerousModePermissionPrompt skipAutoPermissionPrompt theme editorMode keybindingFlavor
        vimInsertModeRemaps verbose preferredNotifChannel autoCompactEnabled precomputeCompactionEnabled
        idleCompaction switchModelsOnFlag autoContinueAtUsageLimit autoScrollEnabled wheelScrollAccelerationEnabled
        fileCheckpointingEnabled showTurnDuration showMessageTimestamps terminalProgressBarEnabled teammateMode
        isolatePeerMachines daemonColdStart inputNeededNotifEnabled agentPushNotifEnabled
        disableDeepLinkRegistration disableWindowsBashCommandSplit disableClaudeAiConnectors syncClaudeAiSkills
        syncClaudeAiPlugins attributionProject
    """)
    # Claude Code heeds these only in managed settings, which the probe reads as they are.
    | words("""
        allowManagedHooksOnly allowManagedPermissionRulesOnly allowManagedMcpServersOnly allowAllClaudeAiMcps
        allowClaudeInChromeWithManagedMcp allowedChannelPlugins allowedMarketplaces allowedProviders
        allowNestedModelAccessUnderForceLogin attributionProjectPolicy blockedMarketplaces channelsEnabled claudeMd
        desktopMcpServersListScope disableCommandPluginSources disableSideloadFlags forceRemoteSettingsRefresh
        managedMcpServers managedSourcesBehavior parentSettingsBehavior pluginSuggestionMarketplaces
        pluginTrustMessage requiredMaximumVersion requiredMinimumVersion strictKnownMarketplaces
        strictPluginOnlyCustomization wslInheritsWindowsSettings
    """),
}

PROVIDER_VARIABLE = re.compile(r"CLAUDE_CODE_USE_(?:BEDROCK|VERTEX|FOUNDRY|MANTLE|GATEWAY\w*|ANTHROPIC\w*)")
# The first pattern that matches decides.
_VARIABLES: list[tuple[Effect, str]] = [
    # A provider or an account changes the request, and no probe may use either.
    ("unknown", rf"{PROVIDER_VARIABLE.pattern} | CLAUDE_CODE_OAUTH_TOKEN"),
    (
        "dangerous",
        r"""\w*(?:_URL|_PROXY|_SOCKET|_KEY|_TOKEN|_SECRET|_PASSWORD|_PASSPHRASE|_HEADERS|_CERT|_CERTS)
        | ANTHROPIC_(?:PROFILE|\w+_ID|(?:AWS|BEDROCK|FOUNDRY|VERTEX)_\w+) | (?:AWS|VERTEX_REGION|CLOUD_ML|OTEL)_\w+
        | CLAUDE_(?:CONFIG_DIR|ENV_FILE) | CLAUDE_CODE_(?:OAUTH_\w+|CERT_STORE|SKIP_\w+_AUTH|OTEL_\w+|TMPDIR)
        | CLAUDE_CODE_(?:SHELL|SHELL_PREFIX|PROCESS_WRAPPER|GIT_BASH_PATH|DEBUG_\w+|ENABLE_TELEMETRY)
        | CLAUDE_CODE_DISABLE_(?:NONESSENTIAL_TRAFFIC|ADMIN_ENV_UNION|OFFICIAL_MARKETPLACE_AUTOINSTALL)""",
    ),
    (
        "carried",
        r"""ANTHROPIC_(?:BETAS|MODEL|SMALL_FAST_MODEL|DEFAULT_\w*MODEL\w*|CUSTOM_MODEL_OPTION\w*)
        | CLAUDE_CODE_DISABLE_\w+ | CLAUDE_AGENT_SDK_(?:DISABLE_BUILTIN_AGENTS|MCP_NO_PREFIX)
        | CLAUDE_CODE_ENABLE_(?:TASKS|TODO_TOOLS|AUTO_MODE|FINE_GRAINED_TOOL_STREAMING|\w*FAST_MODE)
        | CLAUDE_CODE_(?:SIMPLE|SIMPLE_SYSTEM_PROMPT|SAFE_MODE|EFFORT_LEVEL|ALWAYS_ENABLE_EFFORT|ATTRIBUTION_HEADER)
        | CLAUDE_CODE_(?:EXPERIMENTAL_AGENT_TEAMS|FORK_SUBAGENT|SUBAGENT_MODEL|EXTRA_BODY|NEW_INIT|PERFORCE_MODE)
        | CLAUDE_CODE_(?:ADDITIONAL_DIRECTORIES_CLAUDE_MD|AUTO_COMPACT_WINDOW|USE_POWERSHELL_TOOL)
        | CLAUDE_CODE_(?:MAX_\w+|FILE_READ_MAX_OUTPUT_TOKENS) | MAX_(?:THINKING|MCP_OUTPUT)_TOKENS
        | BASH_(?:DEFAULT_TIMEOUT_MS|MAX_TIMEOUT_MS|MAX_OUTPUT_LENGTH) | MCP_(?:TIMEOUT|CONNECT\w+)
        | ENABLE_TOOL_SEARCH | SLASH_COMMAND_TOOL_CHAR_BUDGET | (?:DISABLE|ENABLE|FORCE)_PROMPT_CACHING\w*
        | DISABLE_(?:INTERLEAVED_THINKING|COMPACT|AUTO_COMPACT)""",
    ),
    (
        "none",
        r"""\w+_(?:MS|TIMEOUT|TIMEOUT_SECONDS|WATCHDOG\w*) | CLAUDECODE | DEBUG | DO_NOT_TRACK | USE_BUILTIN_RIPGREP
        | DISABLE_(?:\w+_COMMAND|AUTOUPDATER|UPDATES|TELEMETRY|ERROR_REPORTING|COST_WARNINGS|INSTALLATION_CHECKS)
        | CLAUDE_(?:PID|EFFORT|PROJECT_DIR|AX_\w+|AUTOCOMPACT_PCT_OVERRIDE|BASH_MAINTAIN_PROJECT_WORKING_DIR)
        | CLAUDE_CODE_(?:ENTRYPOINT|EXECPATH|SSE_PORT|CHILD_SESSION|\w*SESSION_ID|TASK_LIST_ID|SKIP_PROMPT_HISTORY)
        | CLAUDE_CODE_(?:IDE_\w+|AUTO_CONNECT_IDE|GLOB_\w+|PLUGIN_PREFER_HTTPS|SUBPROCESS_ENV_SCRUB|ACCESSIBILITY)
        | CLAUDE_CODE_(?:NO_FLICKER|HIDE_CWD|SCROLL_SPEED|SYNTAX_HIGHLIGHT|NATIVE_CURSOR|TMUX_TRUECOLOR)
        | CLAUDE_CODE_ENABLE_(?:PROMPT_SUGGESTION|AWAY_SUMMARY) | FORCE_(?:HYPERLINK|AUTOUPDATE_PLUGINS)""",
    ),
]


def effect_of_key(key: str) -> Effect:
    return next((effect for effect, keys in _KEYS.items() if key in keys), "unknown")


def effect_of_variable(name: str) -> Effect:
    matching = (effect for effect, pattern in _VARIABLES if re.fullmatch(pattern, name.upper(), re.VERBOSE))
    return next(matching, "unknown")
