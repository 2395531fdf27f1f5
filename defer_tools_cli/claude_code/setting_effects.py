"""What each of Claude Code's settings and variables means for a probe of the user's set-up.

The lists follow the settings of Claude Code 2.1.358 and its documented variables. A name that is in none of them
is "unknown": the probe leaves it out, and the report says so. Managed settings cannot be left out, so
there it stops the probe: see guard.py.
"""

import re
from typing import Literal

from defer_tools_cli.claude_code.names import words

# "carried": it can shape a request, and is safe. "code": the same, but it runs the user's code.
# "dangerous": it names a credential, an endpoint or a program, or sends content away, and leaves the request as it is.
# "none": it is safe, and has no effect on a first request, or dtm reproduces that effect by other means.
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
        allowedHttpHookUrls httpHookAllowedEnvVars crossSessionInbound disableDirectMcpSkills disableMcpEvents
    """),
    "code": words("hooks pluginConfigs"),
    "dangerous": words("""
        apiKeyHelper customHeadersHelper proxyAuthHelper otelHeadersHelper awsCredentialExport awsAuthRefresh
        gcpAuthRefresh processWrapper policyHelper policyHelpers forceLoginMethod forceLoginGatewayUrl
        forceLoginOrgUUID inferenceIdpOidc remoteControlAtStartup autoUploadSessions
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
        syncClaudeAiPlugins attributionProject axScreenReader autoConnectIde autoInstallIdeExtension diffTool
        awaySummaryEnabled externalEditorContext permissionExplainerEnabled teammateDefaultModel
        browserExternalPageTools disableBrowserExternalNavigation disableMobileSimulatorTools $comment _comment //
    """)
    # These name a program or a host, but only for the terminal, Claude Desktop, signing in or updating.
    | words("""
        fileSuggestion statusLine subagentStatusLine sshConfigs sshHostCommands sshHostAllowlist remote
        gatewayInternalNetworks downloadsMirrorUrl
    """)
    # Claude Code heeds these only in managed settings, which the probe reads as they are.
    | words("""
        allowManagedHooksOnly allowManagedPermissionRulesOnly allowManagedMcpServersOnly allowAllClaudeAiMcps
        allowClaudeInChromeWithManagedMcp allowedChannelPlugins allowedMarketplaces allowedProviders
        allowNestedModelAccessUnderForceLogin attributionProjectPolicy blockedMarketplaces channelsEnabled claudeMd
        desktopMcpServersListScope disableCommandPluginSources disableSideloadFlags forceRemoteSettingsRefresh
        managedMcpServers managedSourcesBehavior parentSettingsBehavior pluginSuggestionMarketplaces
        pluginTrustMessage requiredMaximumVersion requiredMinimumVersion strictKnownMarketplaces
        strictPluginOnlyCustomization wslInheritsWindowsSettings prependPlugins appendPlugins
    """),
}

PROVIDER_VARIABLE = re.compile(r"CLAUDE_CODE_USE_(?:BEDROCK|VERTEX|FOUNDRY|MANTLE|GATEWAY\w*|ANTHROPIC\w*)")
# The first pattern that matches decides.
_VARIABLES: list[tuple[Effect, str]] = [
    # A provider, an account or a host changes the request, and no probe may use one.
    (
        "unknown",
        rf"""{PROVIDER_VARIABLE.pattern} | CLAUDE_CODE_(?:OAUTH_TOKEN|PROVIDER_MANAGED_BY_HOST|REMOTE|SYNC_SKILLS)
        | CLAUDE_CODE_(?:PLUGIN_(?:CACHE|SEED)_DIR|PROJECT_DIR_NAME|RESUME_PROMPT|RESUME_INTERRUPTED_TURN)""",
    ),
    # Telemetry of counts and events, and whom to trust. These would otherwise match the next pattern.
    (
        "none",
        r"""CLAUDE_CODE_(?:ENABLE_TELEMETRY|ENHANCED_TELEMETRY_BETA|PROPAGATE_TRACEPARENT|ENABLE_FEEDBACK_SURVEY_FOR_OTEL)
        | CLAUDE_CODE_OTEL_(?:\w+_MS|CONTENT_MAX_LENGTH|DIAG_STDERR) | ENABLE_ENHANCED_TELEMETRY_BETA
        | OTEL_(?:EXPORTER_\w+|(?:METRICS|LOGS|TRACES)_EXPORTER|\w+_EXPORT_(?:INTERVAL|TIMEOUT)|METRICS_INCLUDE_\w+)
        | OTEL_(?:RESOURCE_ATTRIBUTES|SERVICE_NAME|\w+_LIMIT|TRACES_SAMPLER\w*|PROPAGATORS|SDK_DISABLED|LOG_LEVEL)
        | NO_PROXY | NODE_EXTRA_CA_CERTS | SSL_CERT_(?:FILE|DIR) | CLAUDE_CODE_(?:CERT_STORE|GIT_BASH_PATH)
        | CLAUDE_CODE_DISABLE_(?:NONESSENTIAL_TRAFFIC|ADMIN_ENV_UNION|OFFICIAL_MARKETPLACE_AUTOINSTALL)""",
    ),
    (
        "dangerous",
        r"""\w*(?:_URL|_PROXY|_SOCKET|_KEY|_TOKEN|_SECRET|_PASSWORD|_PASSPHRASE|_HEADERS|_CERT|_CERTS|_AWS_REGION)
        | ANTHROPIC_(?:PROFILE|\w+_ID|(?:AWS|BEDROCK|FOUNDRY|VERTEX)_\w+) | (?:AWS|VERTEX_REGION|CLOUD_ML|OTEL)_\w+
        | CLAUDE_(?:CONFIG_DIR|ENV_FILE) | CLAUDE_CODE_(?:OAUTH_\w+|SKIP_\w+_AUTH|OTEL_\w+|TMPDIR)
        | CLAUDE_CODE_(?:SHELL|SHELL_PREFIX|PROCESS_WRAPPER|DEBUG_LOGS_DIR) | \w*BETA_TRACING\w*""",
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
        | DISABLE_(?:INTERLEAVED_THINKING|COMPACT|AUTO_COMPACT) | CLAUDE_AUTO_BACKGROUND_TASKS
        | MCP_(?:PROTOCOL_NEGOTIATION|SDK_GENERATION) | CLAUDE_CODE_MCP_ALLOWLIST_ENV""",
    ),
    (
        "none",
        r"""\w+_(?:MS|TIMEOUT|TIMEOUT_SECONDS|WATCHDOG\w*) | CLAUDECODE | DEBUG | DO_NOT_TRACK | USE_BUILTIN_RIPGREP
        | DISABLE_(?:\w+_COMMAND|AUTOUPDATER|UPDATES|TELEMETRY|ERROR_REPORTING|COST_WARNINGS|INSTALLATION_CHECKS)
        | CLAUDE_(?:PID|EFFORT|PROJECT_DIR|AX_\w+|AUTOCOMPACT_PCT_OVERRIDE|BASH_MAINTAIN_PROJECT_WORKING_DIR)
        | CLAUDE_CODE_(?:ENTRYPOINT|EXECPATH|SSE_PORT|CHILD_SESSION|\w*SESSION_ID|TASK_LIST_ID|SKIP_PROMPT_HISTORY)
        | CLAUDE_CODE_(?:IDE_\w+|AUTO_CONNECT_IDE|GLOB_\w+|PLUGIN_PREFER_HTTPS|SUBPROCESS_ENV_SCRUB|ACCESSIBILITY)
        | CLAUDE_CODE_(?:NO_FLICKER|HIDE_CWD|SCROLL_SPEED|SYNTAX_HIGHLIGHT|NATIVE_CURSOR|TMUX_TRUECOLOR)
        | CLAUDE_CODE_ENABLE_(?:PROMPT_SUGGESTION|AWAY_SUMMARY) | FORCE_(?:HYPERLINK|AUTOUPDATE_PLUGINS)
        | CLAUDE_CODE_ENABLE_(?:APPEND_SUBAGENT_PROMPT|BACKGROUND_PLUGIN_REFRESH|GATEWAY_MODEL_DISCOVERY)
        | CLAUDE_CODE_(?:ALT_SCREEN_FULL_REPAINT|ARTIFACT_(?:AUTO_OPEN|COMMENTS|COMMENTS_AUTOREACT)|BS_AS_CTRL_BACKSPACE)
        | CLAUDE_CODE_(?:FORCE_(?:SESSION_PERSISTENCE|STRIKETHROUGH|SYNC_OUTPUT)|FORWARD_SUBAGENT_TEXT|DEBUG_LOG_LEVEL)
        | CLAUDE_CODE_(?:EXIT_AFTER_STOP_DELAY|GOAL_CHECKIN_MINUTES|SCRIPT_CAPS|STOP_HOOK_BLOCK_CAP|TOOL_MEMORY_LIMIT)
        | CLAUDE_CODE_(?:PACKAGE_MANAGER_AUTO_UPDATE|PLUGIN_KEEP_MARKETPLACE_ON_FAILURE|SYNC_PLUGIN_INSTALL)
        | CLAUDE_CODE_(?:POWERSHELL_RESPECT_EXECUTION_POLICY|PROXY_RESOLVES_HOSTS|USE_NATIVE_FILE_SEARCH)
        | CLAUDE_CODE_(?:SKIP_(?:AWS_CRED_CACHE|FAST_MODE_NETWORK_ERRORS|FAST_MODE_ORG_CHECK)|\w+_FAST_MODE_OVERRIDE)
        | CLAUDE_(?:CLIENT_PRESENCE_FILE|DISABLE_ADOPT|REMOTE_CONTROL_SESSION_NAME_PREFIX) | CCR_FORCE_BUNDLE
        | MCP_(?:DISCOVERY_CACHE\w*|OAUTH_CALLBACK_PORT|\w*CONNECTION_BATCH_SIZE) | ENABLE_CLAUDEAI_MCP_SERVERS
        | DISABLE_GROWTHBOOK | FALLBACK_FOR_ALL_PRIMARY_MODELS | IS_DEMO | MAX_STRUCTURED_OUTPUT_RETRIES
        | TASK_MAX_OUTPUT_LENGTH | TZ | LANG | LC_ALL | NO_COLOR""",
    ),
]


def effect_of_key(key: str) -> Effect:
    return next((effect for effect, keys in _KEYS.items() if key in keys), "unknown")


def effect_of_variable(name: str) -> Effect:
    matching = (effect for effect, pattern in _VARIABLES if re.fullmatch(pattern, name.upper(), re.VERBOSE))
    return next(matching, "unknown")
