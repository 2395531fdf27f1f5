"""Where Typer's own ways cost time or confuse. These lean on its insides, so its version is pinned."""

from functools import partial
from typing import Any

import typer

HELP_FLAGS = ["-h", "--help"]


def adjust(command: Any) -> None:
    for parameter in command.get_params(typer.Context(command, help_option_names=HELP_FLAGS)):
        parameter.process_value = partial(_process_value, parameter)
        # Typer would print <bool> beside every flag, as if it took a value.
        if parameter.param_type_name == "argument" or parameter.is_flag:
            parameter.display_type_rich = lambda ctx: ""


def _process_value(parameter: Any, context: Any, value: Any) -> Any:
    """Spare text and absent values Typer's conversion, which loads pydantic and doubles a command's time."""
    is_text = parameter.type_descriptor.validation_annotation in (str, list[str])
    if (is_text or value is None) and not (parameter.required and parameter.value_is_missing(value)):
        return list(value) if isinstance(value, tuple) else value
    return type(parameter).process_value(parameter, context, value)
