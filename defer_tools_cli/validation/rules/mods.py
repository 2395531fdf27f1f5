"""Mods: what Claude Code checks in a module before it runs it."""

import posixpath
from collections.abc import Iterator
from typing import TYPE_CHECKING

from defer_tools_cli.claude_code import names
from defer_tools_cli.components.json_kinds import Mods
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats import typescript
from defer_tools_cli.formats.document import Document
from defer_tools_cli.formats.shapes import shown
from defer_tools_cli.formats.syntax import descendants
from defer_tools_cli.formats.typescript import parts, text_of
from defer_tools_cli.reporting import did_you_mean, near_miss
from defer_tools_cli.system.files import encode
from defer_tools_cli.system.paths import contains_path
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Group, Rule
from defer_tools_cli.validation.rules.files import check_readable

if TYPE_CHECKING:
    from tree_sitter import Node as Syntax

MOD_MODULE = Rule(
    "mod-module",
    "error",
    Group.HOOKS,
    finds="A `modules` list that does not name one existing TypeScript or JavaScript file.",
    effect="The mod does not load.",
    fix="List one file, relative to the hooks file.",
)
MOD_CODE = Rule(
    "mod-code",
    "error",
    Group.HOOKS,
    finds="A mod with a syntax error, no `register`, a bad import, or `$` used as a value.",
    effect="The mod does not load, and `claude plugin list` shows no error.",
    fix="Correct the code.",
)
MOD_EVENT = Rule(
    "mod-event",
    "error",
    Group.HOOKS,
    finds="An event in a mod that is unknown, not a literal, or registered twice.",
    effect="The mod does not load.",
    fix="Correct it. If it is new, add it to `known.events` in dtm.toml.",
)
MOD_EVENT_UNHEARD = Rule(
    "mod-event-unheard",
    "warning",
    Group.HOOKS,
    finds="A likely misspelling of an event, which Claude Code treats as another plugin's event.",
    effect="The mod loads, and that hook never runs.",
    fix="Correct the name.",
)


_FUNCTIONS = ("arrow_function", "function_expression", "function_declaration")
_NAMESPACES = frozenset(event.partition(".")[0] for event in names.MOD_EVENTS)
_CLASSIC_EVENTS = frozenset(f"classic.{event}" for event in names.HOOK_EVENTS)


def check_modules(checker: Checker, plugin: Plugin) -> None:
    modules = Mods.of(plugin).modules
    for extra in modules[1:]:
        checker.at_value(MOD_MODULE, extra, "A plugin can have only one module.", "Import it from the first.")
    for module in modules:
        if not isinstance(module.value, str):
            continue
        path = _beside(module.document.path, module.value)
        if not module.value.endswith(names.MOD_SUFFIXES):
            checker.at_value(MOD_MODULE, module, f"{shown(module.value)} is not a .ts or .js file.")
        elif not _is_file_of(plugin, path):
            checker.at_value(MOD_MODULE, module, f"The plugin has no file {path}.")
        else:
            _check_with_imports(checker, plugin, path)


def _beside(file: str, relative: str) -> str:
    """The path `relative`, resolved from the folder that holds `file`."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(file), relative))


def _is_file_of(plugin: Plugin, path: str) -> bool:
    return contains_path(plugin.folder or "", path) and plugin.tree.kind(path) not in (None, "folder")


def _check_with_imports(checker: Checker, plugin: Plugin, entry: str) -> None:
    """Check the module `entry` and every file that it imports, directly or not."""
    pending, seen, modules = [entry], set(), []
    while pending:
        path = pending.pop()
        if path in seen:
            continue
        seen.add(path)
        document = Document(plugin.tree, path)
        if not check_readable(checker, document):
            continue
        module = _Module(checker, plugin, document)
        if error := typescript.first_error(module.root):
            module.report(MOD_CODE, error, "The module has a syntax error.")
            continue
        pending += module.check_imports()
        modules.append(module)
    if modules:
        modules[0].imported = modules[1:]
        modules[0].check_register()


class _Module:
    """One parsed source file of a mod, with the checks on it."""

    def __init__(self, checker: Checker, plugin: Plugin, document: Document) -> None:
        self.checker, self.plugin, self.document = checker, plugin, document
        self.followed: set[tuple[int, int]] = set()
        self.imported: list[_Module] = []
        self.source = encode(document.text)
        self.root = typescript.parse(self.source, jsx=not document.path.endswith("ts"))

    def report(self, rule: Rule, place: "Syntax", message: str, fix: str = "") -> None:
        self.checker.in_text(rule, self.document, typescript.offset_of(self.source, place), message, fix)

    def check_imports(self) -> list[str]:
        """Report bad imports, and return the paths of the files that the valid ones import."""
        found = []
        for statement in parts(self.root):
            source = statement.child_by_field_name("source")
            if not source or _imports_only_types(statement):
                continue
            name = typescript.literal(source) or ""
            if name.startswith("."):
                found.append(self._imported_file(source, name))
            elif name.partition("/")[0] != "claude-code":
                fix = "A mod has no Node and no packages: use `$`, or import a file of the plugin."
                self.report(MOD_CODE, source, f"A mod cannot import {shown(name)}.", fix)
        for call in typescript.calls_of(self.root, "import"):
            if not typescript.is_in_type(call):
                self.report(MOD_CODE, call, "A mod cannot use import().", "Import it at the top.")
        return [path for path in found if path]

    def _imported_file(self, source: "Syntax", name: str) -> str | None:
        """The path that a relative import resolves to. If there is none, report that and return None."""
        path = _beside(self.document.path, name)
        stems = (path, path.removesuffix("js").removesuffix("."), f"{path}/index")
        candidates = [path, *(stem + suffix for stem in stems for suffix in names.MOD_SUFFIXES)]
        found = next((candidate for candidate in candidates if _is_file_of(self.plugin, candidate)), None)
        if found and found.endswith(names.MOD_SUFFIXES):
            return found
        self.report(MOD_CODE, source, f"{shown(name)} is not a TypeScript or JavaScript file of the plugin.")
        return None

    def check_register(self) -> None:
        """Check that the module exports a `register` function, and check the hooks that it registers."""
        register = typescript.top_level_value(self.root, self._exported_as_register() or "")
        if not register or register.type not in _FUNCTIONS:
            fix = "Write `export const register: Register = (on) => {...}`."
            self.report(MOD_CODE, self.root, "The module exports no function called register.", fix)
            return
        self._check_registrations(register, 0, set())

    def _check_registrations(self, function: "Syntax", position: int, unmatched: set[str]) -> None:
        """Check the calls of `on`, the function's parameter at `position`, also in helpers that receive it.

        `unmatched` collects the events that have been registered with no matcher.
        """
        on = typescript.parameter(function, position)
        if not on or (function.id, position) in self.followed:
            return
        self.followed.add((function.id, position))
        for call in (node for node in descendants(function) if node.type == "call_expression"):
            given = [text_of(argument) for argument in parts(call.child_by_field_name("arguments"))]
            name = text_of(call.child_by_field_name("function"))
            for module in (self, *self.imported):
                if on in given and (helper := typescript.top_level_value(module.root, name)):
                    module._check_registrations(helper, given.index(on), unmatched)
        for call in typescript.calls_of(function, on):
            arguments = parts(call.child_by_field_name("arguments"))
            event = self._checked_event(arguments[0]) if arguments else None
            if event and len(arguments) == 2:
                if event in unmatched:
                    message = f"{event} is registered twice with no matcher."
                    self.report(MOD_EVENT, call, message, "Merge the two hooks.")
                unmatched.add(event)
            hook = typescript.unwrapped(arguments[-1]) if arguments else None
            if hook and hook.type == "identifier":
                hook = typescript.top_level_value(self.root, text_of(hook))
            if hook and hook.type in _FUNCTIONS:
                for use in misuses_of_engine(self.root, hook):
                    fix = "Write each call in full, as $.session.usage(...)."
                    self.report(MOD_CODE, use, f"{text_of(use)[:60]} is used as a value.", fix)

    def _exported_as_register(self) -> str | None:
        """The local name of what the module exports as `register`, if anything."""
        for statement in parts(self.root):
            is_own = statement.type == "export_statement" and not statement.child_by_field_name("source")
            if not is_own or any(child.type == "default" for child in statement.children):
                continue
            for node in (node for outer in parts(statement) for node in (outer, *parts(outer))):
                name = node.child_by_field_name("name")
                if text_of(node.child_by_field_name("alias") or name) == "register":
                    return text_of(name)
        return None

    def _checked_event(self, argument: "Syntax") -> str | None:
        """The event name in `argument`, or None if it is not a literal. A bad event is reported."""
        event = typescript.literal(typescript.unwrapped(argument) or argument)
        if event is None:
            self.report(MOD_EVENT, argument, "The event is not a string literal.", "Write the name out.")
            return None
        name = event.removeprefix("!")
        known = names.MOD_EVENTS | _CLASSIC_EVENTS | self.checker.config.known_events
        if name in known or "*" in name:
            return event
        namespace, dot, _ = name.partition(".")
        if not dot or namespace in _NAMESPACES:
            self.report(MOD_EVENT, argument, f"{shown(name)} is not an event.", did_you_mean(name, known))
        elif namespace == "classic" or near_miss(name, known, 0.9):
            self.report(MOD_EVENT_UNHEARD, argument, f"Nothing raises {name}.", did_you_mean(name, known))
        return event


def _imports_only_types(statement: "Syntax") -> bool:
    names = [node for node in descendants(statement) if node.type in ("import_specifier", "export_specifier")]
    has_type = [any(text_of(child) == "type" for child in node.children[:2]) for node in (statement, *names)]
    return has_type[0] or (bool(names) and all(has_type[1:]))


_NAMES = ("identifier", "shorthand_property_identifier")
# Types and casts vanish in compiling, as does `void $`.
_PASSED_OVER = (
    "type_query",
    "unary_expression",
    "as_expression",
    "non_null_expression",
    "instantiation_expression",
)


def misuses_of_engine(module: "Syntax", hook: "Syntax") -> Iterator["Syntax"]:
    """The places that use `$` as a value, in `hook` and in the functions of `module` that it passes `$` to.

    Claude Code lists a mod's calls from its source text, so `$` may only be called, or passed to a top-level
    function.
    """
    # Each function, with the position of the parameter that holds `$`. The list grows as it is read.
    holders = [(hook, 0)]
    for function, position in holders:
        for use in _uses_of_parameter(function, position):
            steps = _member_chain(use)
            call = use.parent.parent if use.parent and use.parent.type == "arguments" else None
            callee = call.child_by_field_name("function") if call else None
            if callee and callee.type == "identifier":
                helper = typescript.top_level_value(module, text_of(callee))
                if helper and (holder := (helper, parts(use.parent).index(use))) not in holders:
                    holders.append(holder)
                elif not helper and not _is_imported(module, text_of(callee)):
                    yield use
            elif not _is_proper_use(steps):
                yield steps[-1]


def _is_imported(module: "Syntax", name: str) -> bool:
    imports = (statement for statement in parts(module) if statement.type == "import_statement")
    return any(text_of(node) == name for statement in imports for node in descendants(statement))


def _uses_of_parameter(function: "Syntax", position: int) -> list["Syntax"]:
    name, body = typescript.parameter(function, position), function.child_by_field_name("body")
    uses = (
        [node for node in descendants(body) if node.type in _NAMES and text_of(node) == name] if body else []
    )
    # Where the name is declared again, telling which one is meant would need scope analysis.
    return [] if any(map(_is_declaration, uses)) else uses


def _is_declaration(name: "Syntax") -> bool:
    parent = name.parent
    fields = ("name", "pattern", "parameter")
    return parent is not None and any(parent.child_by_field_name(field) == name for field in fields)


def _member_chain(name: "Syntax") -> list["Syntax"]:
    """The nodes for `$`, `$.a`, `$.a.b` and so on, as far as they are written with plain dots."""
    steps = [name]
    while (parent := steps[-1].parent) and parent.type == "member_expression":
        if parent.child_by_field_name("optional_chain"):
            break
        steps.append(parent)
    return steps


def _is_proper_use(steps: list["Syntax"]) -> bool:
    """Whether a member chain is an allowed use of `$`: a call `$.a.b()`, under `$.plugin`, or a type."""
    parent = steps[-1].parent
    if not parent or parent.type in _PASSED_OVER:
        return True
    if len(steps) < 3:
        return False
    return text_of(steps[1]).endswith("plugin") or (len(steps) == 3 and parent.type == "call_expression")
