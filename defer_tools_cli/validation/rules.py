"""Every rule: the one source of findings' wording, `dtm explain` and docs/rules.md. Ids never change."""

from typing import Literal, NamedTuple, cast

from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.reporting.spelling import did_you_mean

Severity = Literal["error", "warning", "note"]


class Rule(NamedTuple):
    id: str
    severity: Severity
    group: str
    finds: str
    effect: str
    fix: str
    fixable: bool


# Each rule is four lines: id and severity (and whether --fix repairs it), what it finds, what
# happens to users, and the usual fix.
_GROUPS = {
    "Files": """
        file-unreadable error
        A file or folder that cannot be read: binary, special, forbidden or over a limit.
        Claude Code cannot load it.
        Replace it with a readable UTF-8 text file.

        json-syntax error
        JSON with comments, trailing commas, NaN or another syntax error.
        Nothing in the file loads.
        Write strict JSON.

        json-bom error fixable
        A byte order mark in a hooks or MCP file. The other files may have one.
        Nothing in the file loads.
        Save the file as UTF-8 without a BOM.

        invalid-utf8 warning
        Bytes that are not UTF-8.
        They load as replacement characters.
        Save the file as UTF-8.

        unknown-key warning
        A key that Claude Code does not know, or a near miss of one that it does.
        The key is ignored.
        Correct or remove it. If it is new, add it to `known.keys` in dtm.toml.

        ignored-key warning
        A known key in a place where it has no effect.
        The key is ignored.
        Remove it.

        unknown-tool warning
        A near miss of a tool's name in a matcher or a list of tools.
        The name matches no tool.
        Correct it. If it is new, add it to `known.tools` in dtm.toml.

        link-broken error
        A component that is a dangling link, or a link out of the marketplace.
        It is dropped silently on install.
        Put the real files there.

        file-dropped warning
        A dangling link, a link out of the marketplace or a special file that is no component.
        It is missing from an installed copy.
        Put the real file there, or remove it.

        link-copied note
        A link to elsewhere in the marketplace.
        An install from git replaces it with a copy.
        Nothing, if that is meant.

        file-ignored error
        A file that the plugin needs, which .gitignore names and git does not track.
        It works from this folder, and is missing when installed from git.
        Take it out of .gitignore.

        file-not-served warning
        A file that the plugin needs, which git tracks although it is ignored or private.
        `dtm serve-marketplace` and `dtm add` leave it out.
        Take it out of .gitignore.

        config-invalid error
        A dtm.toml that cannot be read.
        Its settings do not apply, and commands that need it stop.
        Correct dtm.toml.

        config-unknown warning
        A key or a rule in dtm.toml that dtm does not know.
        The setting has no effect.
        Correct or remove it.
    """,
    "Catalog": """
        catalog-location error fixable
        A marketplace.json at the top, with none in .claude-plugin/.
        Claude Code cannot add the marketplace.
        Move it to .claude-plugin/marketplace.json.

        catalog-link warning
        A .claude-plugin/marketplace.json that is a link.
        Where git has links turned off, Claude Code cannot add the marketplace.
        Keep the real file in .claude-plugin/, and the link elsewhere.

        catalog-field error
        A field of the catalog that is missing or of the wrong type.
        Claude Code refuses the marketplace.
        Correct the field.

        catalog-incomplete warning
        A catalog with no description or no plugins.
        Users cannot tell what it offers.
        Add what is missing.

        marketplace-name error
        A marketplace name that is malformed, reserved, or imitates Anthropic's.
        Claude Code refuses to add the marketplace.
        Choose another name.

        marketplace-name-desktop warning
        A marketplace name that the desktop app reserves.
        It works on the command line only.
        Choose another name.

        entry-field error
        A field of an entry that is missing or of the wrong type.
        The plugin does not install.
        Correct the field.

        entry-duplicate error
        Two entries with one name.
        Only one of them can be installed.
        Rename or remove one.

        name-case-clash warning
        Plugin names that differ only by letter case.
        Their installed copies collide on macOS and Windows.
        Rename one with `dtm rename`.

        entry-mismatch warning
        An entry whose name or version differs from plugin.json's.
        Users see the entry's value, and get plugin.json's.
        Make the two agree.

        entry-conflict error
        An entry with `strict: false` and components, beside a plugin.json.
        The plugin does not load.
        Remove `strict: false`, or declare the components in one place.

        entry-component-ignored error
        Servers in an entry beside a plugin.json, or an entry's hooks given as paths.
        They are dropped silently.
        Move them to plugin.json.

        rename-broken error
        A chain of `renames` that ends at no plugin, or runs in a circle.
        Installed copies under the old name stop loading.
        Point it at a listed plugin, or at null for a removal.

        plugin-unlisted warning
        A plugin's folder that no entry names.
        Nobody can install it.
        Register it with `dtm add FOLDER`.
    """,
    "Sources": """
        source-invalid error
        A source of an unknown type, or with a missing or malformed field.
        The plugin does not install.
        Correct the source.

        source-prefix error fixable
        A relative source that does not start with ./
        The plugin does not install.
        Start the path with ./

        source-missing error
        A relative source that is not a folder in the marketplace.
        The plugin does not install.
        Give the folder's path from the marketplace's root.

        source-unpinned note
        A git or archive source with no commit or digest.
        Users get whatever its owner publishes next.
        Add `sha` or `sha256`; `dtm add --link` does.

        source-credentials warning
        A password or token in a source's address.
        Everyone who adds the marketplace can read it.
        Remove it, and let users' own git credentials apply.

        source-unreachable error
        With --online: a remote source, ref, commit or version that is not there.
        The plugin does not install.
        Correct the address, or remove the entry.
    """,
    "Manifests": """
        manifest-field error
        A field of plugin.json that is missing or of the wrong type.
        Claude Code's validator rejects the plugin; it fails to load, or loses the field.
        Correct the field.

        manifest-incomplete warning
        A plugin.json with no version, description or author.
        It loads, but Claude Code's validator warns.
        Add what is missing.

        plugin-name error
        A plugin name that is malformed or reserved for Anthropic.
        Claude Code's validator rejects it, and a malformed one does not install.
        Choose another name; `dtm rename` migrates users.

        plugin-name-style warning
        A plugin name that is not kebab-case, is very long, or has claude or anthropic in it.
        It loads, but Claude Code's validator warns.
        Use lower-case words joined by hyphens.

        path-prefix error fixable
        A component's path that does not start with ./
        The plugin does not load.
        Start the path with ./

        path-invalid error
        A component's path that is missing, leaves the plugin, or is of the wrong kind.
        The component does not load, and the plugin may not.
        Give a path inside the plugin, from its root.

        default-overridden warning
        A declared path that switches off a default folder with components in it.
        The components in that folder do not load.
        List them too, or remove the key.

        dependency-missing error
        A dependency that is not in the marketplace, or in another that is not allowed.
        The plugin installs and does not load.
        Add the dependency to the marketplace, or remove it.

        dependency-version error
        A dependency's range that is malformed or unmet.
        The plugin installs and does not load.
        Change the range, or the dependency's version.

        dependency-range-unenforced warning
        An unmet range in a dependency written as `name@^range`.
        It loads with a version that the author did not expect.
        Change the range; only the object form enforces one.

        option-invalid error
        A malformed option in `userConfig`.
        The plugin does not load.
        Correct the option.

        option-reference error
        `${user_config.x}` that is undeclared, or in a shell-form hook.
        The hook or server fails.
        Declare the option in `userConfig`.

        option-unset warning
        A hook that uses an option which is not required.
        The hook fails until the user sets the option, even if it has a default.
        Set `required` to true.

        version-not-bumped error
        With --since: a plugin whose files changed while its version did not.
        Those who have it installed never get the change.
        Run `dtm bump --changed`.
    """,
    "Layout and frontmatter": """
        component-misplaced error
        A component or manifest where Claude Code does not look.
        It is not loaded, and nothing says so.
        Move it to its default place, or declare it in plugin.json.

        file-not-loaded warning
        A plugin's CLAUDE.md, a loose Markdown file among skills, or a near miss of a component folder.
        Claude never sees it.
        Put instructions in a skill.

        plugin-empty note
        A plugin with no component and no dependency.
        Installing it changes nothing.
        Add one with `dtm scaffold`.

        agent-duplicate error
        Two agents with one name.
        Only one of them loads.
        Rename one.

        frontmatter-syntax error
        Frontmatter that does not parse, starts late or is never closed.
        All its fields are lost.
        Start it on the first line, close it, and quote values that hold `: `.

        frontmatter-field error
        A frontmatter field of the wrong type.
        The field is dropped, or the component is.
        Correct the field; quote text that starts with a bracket.

        description-missing warning
        A skill, command or agent with no frontmatter or no description.
        Claude has little to tell when to use it.
        Add a `description` to the frontmatter.
    """,
    "Hooks and mods": """
        hooks-file error
        A hooks file without a `hooks` map or a `modules` list.
        Nothing in the file loads.
        Put the events inside {"hooks": {...}}.

        hook-event error fixable
        An unknown hook event. --fix corrects letter case alone.
        Its hooks never run.
        Correct it. If it is new, add it to `known.events` in dtm.toml.

        hook-invalid error
        A malformed hook group or handler.
        It is dropped; under PreToolUse or PermissionRequest, so is the whole file.
        Write it as {"matcher": ..., "hooks": [{"type": "command", "command": ...}]}.

        hook-matcher error
        A matcher that is an invalid regular expression, or written as `Tool(pattern)`.
        The hook never fires.
        Give names joined by |, or a regular expression.

        root-unquoted warning fixable
        A folder variable such as CLAUDE_PLUGIN_ROOT, unquoted in a shell command.
        The hook fails for users whose path has a space.
        Put double quotes around the variable.

        script-missing error
        A script that is not in the plugin.
        The hook or server fails whenever it starts.
        Put the script in the plugin, or correct the path.

        script-skipped warning
        A script that is not in the plugin, in a command that goes on with ||.
        That part of the hook never runs.
        Put the script in the plugin, or correct the path.

        script-path error
        A script named relative to the project, by this machine's path, with backslashes or an unexpanded root.
        The script is not found when the hook or server starts.
        Start the path with ${CLAUDE_PLUGIN_ROOT}/, in double quotes for a shell.

        script-not-executable error fixable
        A script that is run directly and has no run bit.
        It fails with "permission denied".
        Run `chmod +x` on it, and commit that.

        script-crlf error fixable
        Windows line ends in a script that cannot run with them.
        It fails on Linux and macOS.
        Save it with LF line ends.

        script-bom error fixable
        A byte order mark before the #! of a script that is run directly.
        The #! line is not recognised, so the script fails.
        Save it as UTF-8 without a BOM.

        variable-unknown warning
        A CLAUDE_PLUGIN_ variable that Claude Code does not set.
        It is empty when the hook runs.
        The plugin's folder is CLAUDE_PLUGIN_ROOT.

        mod-module error
        A `modules` list that does not name one existing TypeScript or JavaScript file.
        The mod does not load.
        List one file, relative to the hooks file.

        mod-code error
        A mod with a syntax error, no `register`, a bad import, or `$` used as a value.
        The mod does not load, and `claude plugin list` shows no error.
        Correct the code.

        mod-event error
        An event in a mod that is unknown, not a literal, or registered twice.
        The mod does not load.
        Correct it. If it is new, add it to `known.events` in dtm.toml.

        mod-event-unheard warning
        A near miss of an event, which Claude Code takes for another plugin's.
        The mod loads, and that hook never runs.
        Correct the name.

        tool-list-invalid error
        ToolSearch in a list of defer-tools.
        Claude needs it to load any deferred tool, so it cannot be moved.
        Run `dtm remove-tool ToolSearch`.

        tool-list-name warning
        An unknown or repeated name in a list of defer-tools, or a list that dtm cannot manage.
        That part of the list does nothing, or cannot be edited with dtm.
        Correct or remove it. If it is new, add it to `known.tools` in dtm.toml.
    """,
    "Servers": """
        mcp-invalid error
        A malformed MCP server, or a malformed map of them.
        The server is dropped.
        Give a `command`, or a `type` and a `url`.

        mcp-insecure warning
        An MCP server on plain http off loopback, or a header that looks like a secret.
        Others can read the traffic or the secret.
        Use https, and take secrets from ${VARIABLE} or an option.

        lsp-invalid error
        A malformed LSP server.
        Every LSP server in the file is dropped.
        Give each server a `command` and an `extensionToLanguage` map.
    """,
}


def _read(group: str, paragraph: str) -> Rule:
    head, finds, effect, fix = (line.strip() for line in paragraph.strip().splitlines())
    name, severity, *fixable = head.split()
    return Rule(name, cast(Severity, severity), group, finds, effect, fix, bool(fixable))


RULES = {
    rule.id: rule
    for group, text in _GROUPS.items()
    for rule in (_read(group, paragraph) for paragraph in text.split("\n\n"))
}


def rule_named(name: str) -> Rule:
    if name not in RULES:
        raise DtmError(f"There is no rule {name}.", did_you_mean(name, RULES, "`dtm explain` lists them."))
    return RULES[name]
