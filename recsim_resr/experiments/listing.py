"""The text of `recsim-resr list`."""

from recsim_resr.experiments import plugins
from recsim_resr.settings import unknown

_KINDS: tuple[plugins.Kind, ...] = ("scenario", "agent", "ranker")


def overview() -> str:
    lines = []
    for kind in _KINDS:
        lines.append(f"{kind.title()}s:")
        for name in plugins.built_in(kind):
            lines.append(f"  {name:20} {plugins.find(kind, name).description}")
    return "\n".join([*lines, "", "`recsim-resr list NAME` shows the settings of one."])


def settings_of(name: str) -> str:
    kinds = [kind for kind in _KINDS if name in plugins.built_in(kind)]
    if not kinds and not name.endswith(".py"):
        known = {each for kind in _KINDS for each in plugins.built_in(kind)}
        raise unknown("scenario, agent or ranker", name, known)
    found = [plugins.find(kind, name) for kind in kinds or _KINDS[:1]]
    return "\n\n".join(_described(plugin, say_kind=len(found) > 1) for plugin in found)


def _described(plugin: plugins.Plugin, say_kind: bool) -> str:
    schema = getattr(plugin.module, "Settings", None)
    lines = [f"{plugin.name}{f', the {plugin.kind}' * say_kind}: {plugin.description}"]
    for key, field in (schema.model_fields if schema else {}).items():
        # A subclass that only changes a default keeps its parent's description.
        inherited = (getattr(c, "model_fields", {}).get(key) for c in schema.__mro__)  # type: ignore[union-attr]
        text = next((each.description for each in inherited if each and each.description), "")
        lines.append(f"  {f'{key}={field.default}':30} {' '.join(text.split())}".rstrip())
    return "\n".join(lines)
