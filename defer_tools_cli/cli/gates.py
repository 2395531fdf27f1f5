"""The commands that give a verdict or publish, which must not do so for a marketplace that nobody meant."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from defer_tools_cli.marketplace import locate

# `validate` also takes a lone plugin, and so asks `locate` itself.
_ALWAYS = ("audit", "test", "bump", "export", "serve-marketplace", "settings")
_WITH_OPTIONS = {"update": ("check",), "measure": ("plugins", "every")}
# Nobody gives these to have a look at their own plugins.
_OPTIONS_OF_A_JOB = ("strict", "since", "policy")


def guarded(name: str, run: Callable[..., None]) -> Callable[..., None]:
    """The command `run`, which as a gate first makes sure that it has the right marketplace."""

    @wraps(run)
    def guarded_run(**options: Any) -> None:
        if name in _ALWAYS or any(options[option] for option in _WITH_OPTIONS.get(name, ())):
            is_job = any(options.get(option) for option in _OPTIONS_OF_A_JOB)
            locate.root_to_check(options["marketplace"], may_fall_back=not is_job)
        run(**options)

    return guarded_run
