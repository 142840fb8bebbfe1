"""The `rig` command. Command modules import the heavy libraries only when a command runs."""

import importlib
import pkgutil

import typer

from rig.cli.console import exit_on_refusal

app = typer.Typer(
    help="Light fields and depth from an LCD programmable-aperture camera.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for found in pkgutil.iter_modules(__path__):
    if found.name != "__main__":
        module = importlib.import_module(f"{__name__}.{found.name}")
        if hasattr(module, "commands"):
            app.add_typer(module.commands)


def main() -> None:
    with exit_on_refusal():
        app(prog_name="rig")
