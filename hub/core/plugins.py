"""Discovery of what installed packages add through entry points."""

from importlib.metadata import entry_points
from typing import Literal, TypeVar

from hub.core.errors import PluginError

Group = Literal["backends", "families", "reasoning_parsers", "tool_parsers", "pre_tokenizers"]
T = TypeVar("T")


def plugin_names(group: Group) -> list[str]:
    """The names offered in `lenshub.<group>`. Nothing is imported."""
    return sorted(entry_points(group=f"lenshub.{group}").names)


def load_plugin(group: Group, name: str, kind: type[T]) -> T | None:
    """The plugin of that name, if there is one. It alone is imported, so a broken one hurts no other."""
    for entry in entry_points(group=f"lenshub.{group}", name=name):
        origin = f"The plugin {name!r} ({entry.value})"
        try:
            plugin = entry.load()
        except Exception as error:
            raise PluginError(f"{origin} failed to load: {error!r}. Mend or uninstall its package.") from error
        if not isinstance(plugin, kind):
            raise PluginError(f"{origin} must be a {kind.__name__}, not a {type(plugin).__name__}.")
        return plugin
    return None
