"""The pages of the site, by their path from its top."""

import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple

from defer_tools_cli.audit.engine import NO_PROOF
from defer_tools_cli.audit.inventory import Fact
from defer_tools_cli.claude_code.claude import as_typed
from defer_tools_cli.components.plugin import CATALOG, TOP_LEVEL_CATALOG
from defer_tools_cli.components.registry import KINDS_BY_NAME
from defer_tools_cli.context.measure import BYTES_PER_TOKEN
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.formats.secrets import fit_to_show, with_addresses_masked, without_secrets
from defer_tools_cli.publishing.listing import Listing
from defer_tools_cli.publishing.site.assets import asset_at, assets_of, bundled_assets, index_asset
from defer_tools_cli.publishing.site.markup import MOST_CHARACTERS, heading_ids, highlighted
from defer_tools_cli.publishing.site.plugin_files import PluginFiles, flat_name, plugin_path
from defer_tools_cli.publishing.site.refusals import against_adding, against_installing
from defer_tools_cli.publishing.snapshot import Snapshot
from defer_tools_cli.setup.team_settings import (
    TEAMMATE_STEPS,
    source_at,
    team_settings,
    teammate_commands,
    warning_about,
)
from defer_tools_cli.system.paths import contains_path, relative_path

if TYPE_CHECKING:
    from jinja2 import Environment

_ERROR_STYLE = (
    "body{font:1.1rem/1.5 system-ui,sans-serif;max-width:36rem;margin:12vh auto;padding:0 1rem}"
    ":root{color-scheme:light dark}"
)
CONTENT_POLICY = (
    f"default-src 'none'; style-src 'self' 'sha256-{b64encode(sha256(_ERROR_STYLE.encode()).digest()).decode()}'; "
    "script-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'"
)
WAS_REMOVED = "That plugin was removed from the marketplace."


class Page(NamedTuple):
    """A page or file of the site."""

    body: bytes
    type: str


@dataclass(frozen=True)
class Site:
    """Renders the pages for one snapshot.

    `url` is what users give Claude Code. `suffix` ends the path of a page, for a host that has only files.
    """

    snapshot: Snapshot
    url: str
    suffix: str = ""
    needs_token: bool = False
    problem: str = ""
    footer: str = ""

    def shared_pages(self) -> Iterator[tuple[str, Page]]:
        """The pages and files that belong to no one plugin, by their paths on a static host."""
        yield "index.html", self._catalog_page()
        for path, asset in assets_of(self.snapshot).items():
            yield path, Page(asset.body, asset.type)
        yield from self._pages_for_absent_addresses()

    def files_of(self, listing: Listing, base: str = "../../../") -> PluginFiles:
        """A plugin's files, as the page at `base` links to them: by default, one of their own."""
        return PluginFiles(self.snapshot, listing, base, self.suffix)

    def pages_of(self, listing: Listing, links_out: set[str]) -> Iterator[tuple[str, Page]]:
        """A plugin's page, those of its files and folders, and its pictures, by their paths on a static host.

        The paths outside the plugin that they link to are added to `links_out`.
        """
        top = f"plugins/{listing.name}"
        files, from_top = self.files_of(listing), self.files_of(listing, "../")
        yield top + self.suffix, self._plugin_page(listing, from_top)
        for path in sorted(files.paths):
            yield f"{top}/files/{flat_name(path)}{self.suffix}", self._file_page(listing, files, path)
            if picture := _picture(files, path):
                yield f"{top}/pictures/{flat_name(path)}.{files.picture_type(path)}", picture
        links_out |= files.links_out | from_top.links_out

    def _pages_for_absent_addresses(self) -> Iterator[tuple[str, Page]]:
        """What a static host shows in place of the server's redirects and refusals."""
        # A host shows its 404.html at any depth, so no relative link would hold.
        catalog = {f"{self.url.rpartition('/')[0]}/": f"All plugins of {self.snapshot.name}"}
        yield "404.html", error_page("Not found", "There is nothing at this address.", catalog)
        for old, new in self.snapshot.renames.items():
            if old in self.snapshot.by_name or not re.fullmatch(r"\w[\w.-]{0,127}", old):
                continue
            if not new:
                yield f"plugins/{old}{self.suffix}", error_page("Not found", WAS_REMOVED, catalog)
            if not new or new not in self.snapshot.by_name:
                continue
            paths = sorted(self.files_of(self.snapshot.by_name[new]).paths)
            for rest in ("", *(f"/files/{flat_name(path)}" for path in paths)):
                address = f"{'../' * rest.count('/')}../{plugin_path(new)}{rest}{self.suffix}"
                page = error_page("It was replaced", f"{old} was replaced by {new}.", {address: new}, address)
                yield f"plugins/{old}{rest}{self.suffix}", page

    def page(self, path: str) -> Page | None:
        if not path:
            return self._catalog_page()
        match path.split("/"):
            case ["static", _] if asset := asset_at(self.snapshot, path):
                return Page(asset.body, asset.type)
            case ["plugins", name] if listing := self.snapshot.by_name.get(name.removesuffix(self.suffix)):
                return self._plugin_page(listing, self.files_of(listing, "../"))
            case ["plugins", name, "files" | "pictures" as group, last] if (
                listing := self.snapshot.by_name.get(name)
            ):
                files = self.files_of(listing)
                inner = files.path_called(last)
                if inner is not None:
                    return (
                        self._file_page(listing, files, inner) if group == "files" else _picture(files, inner)
                    )
        return None

    def _catalog_page(self) -> Page:
        listings = self.snapshot.listings
        present = {kind for listing in listings for kind in listing.kinds}
        kinds = [kind for kind in KINDS_BY_NAME if kind in present]
        categories = sorted({listing.summary.category for listing in listings} - {""})
        return self._render(
            "catalog.html", "", kinds=kinds, categories=categories, **self._install_instructions([])
        )

    def page_without_readme(self, listing: Listing) -> Page:
        """The part of a plugin's page that is quick to make."""
        return self._plugin_page(listing, self.files_of(listing, "../"), with_readme=False)

    def _plugin_page(self, listing: Listing, files: PluginFiles, with_readme: bool = True) -> Page:
        def page_of(fact: Fact) -> str | None:
            if fact.file in (CATALOG, TOP_LEVEL_CATALOG):
                return "#entry"
            folder = listing.folder or ""
            page = (
                files.page_of(relative_path(folder, fact.file))
                if listing.folder is not None and contains_path(folder, fact.file)
                else None
            )
            return f"{page}#L{fact.line}" if page and fact.line > 1 else page

        readme = files.rendered(files.readme) if files.readme and with_readme else ""
        audit = listing.inventory
        facts = (*audit.runs, *audit.hosts, *audit.approved_tools, *audit.unknown_keys)
        has_entry_facts = any(fact.file in (CATALOG, TOP_LEVEL_CATALOG) for fact in facts)
        entry = (
            without_secrets(CATALOG, with_addresses_masked(jsonedit.dump(listing.entry)))
            if has_entry_facts
            else ""
        )
        values = {
            "entry": entry and highlighted(entry, language="json"),
            "plugin": listing,
            "files": files,
            "page_of": page_of,
            "readme": readme,
            "tokens": listing.listed_bytes // BYTES_PER_TOKEN,
        }
        return self._render("plugin.html", "../", **values, **self._install_instructions([listing.name]))

    def _file_page(self, listing: Listing, files: PluginFiles, path: str) -> Page:
        text = files.text(path)
        # What Claude reads is shown as it is written, comments and all.
        is_prose = path.lower().endswith(".md") and path not in files.component_files
        values = {
            "inside": files.children.get(path, []),
            "picture": files.picture_of(path),
            "prose": files.rendered(path) if is_prose else "",
            "lines": highlighted(text, path).removesuffix("\n").split("\n")
            if text is not None and not is_prose
            else [],
            "is_cut": len(text or "") == MOST_CHARACTERS,
        }
        return self._render("file.html", "../../../", plugin=listing, files=files, path=path, **values)

    def names_replaced_by(self, name: str) -> list[str]:
        """The retired plugins whose addresses lead to the plugin `name`."""
        return [old for old, new in self.snapshot.renames.items() if new == name != old]

    def _install_instructions(self, plugins: list[str]) -> dict[str, Any]:
        """The commands and settings with which to get `plugins`."""
        name, source = self.snapshot.name, source_at(self.url)
        adding = self.url.replace("://", "://dtm:TOKEN@", 1) if self.needs_token else self.url
        installs = [as_typed(["install", f"{plugin}@{name}"]) for plugin in plugins]
        return {
            "commands": "\n".join([as_typed(["marketplace", "add", adding]), *installs]),
            "commands_without_token": "\n".join([as_typed(["marketplace", "add", self.url]), *installs]),
            "settings": jsonedit.dump(team_settings(name, source, plugins)).rstrip(),
            "settings_warning": warning_about(source),
            "teammate_steps": TEAMMATE_STEPS,
            "teammate_commands": "\n".join(teammate_commands(name, source, plugins)),
        }

    def _render(self, template: str, base: str, **values: Any) -> Page:
        """Render a page's template. `base` is the relative address of the site's top."""
        return _html(
            template,
            site=self,
            marketplace=self.snapshot,
            base=base,
            policy=CONTENT_POLICY,
            no_proof=NO_PROOF,
            **values,
        )


def error_page(title: str, advice: str, links: Mapping[str, str], moved_to: str = "") -> Page:
    """An error page with its style inline, since whoever has no token gets no stylesheet.

    A browser goes on to `moved_to`, if that is given.
    """
    return _html("error.html", title=title, advice=advice, links=links, moved_to=moved_to, style=_ERROR_STYLE)


def _picture(files: PluginFiles, path: str) -> Page | None:
    kind, content = files.picture_type(path), files.content(path)
    return Page(b"".join(content.chunks()), f"image/{kind}") if kind and content else None


def _html(template: str, **values: Any) -> Page:
    return Page(
        _templates().get_template(template).render(values).encode(errors="replace"),
        "text/html; charset=utf-8",
    )


def _without_secrets(value: object) -> object:
    """A value as a template shows it. Markup is made of text that has no secrets any more."""
    return value if hasattr(value, "__html__") else fit_to_show(str(value))


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader(str(__package__), "web")
    templates = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_without_secrets,
    )
    templates.globals.update(assets=bundled_assets(), index_asset=index_asset)
    templates.globals.update(against_adding=against_adding, against_installing=against_installing)
    templates.filters["plugin_path"] = plugin_path
    templates.filters["heading_ids"] = heading_ids
    templates.tests["web_address"] = lambda text: text.startswith(("https://", "http://"))
    return templates
