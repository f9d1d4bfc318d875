"""The text of `recsim-resr list`."""

from recsim_resr.experiments import plugins
from recsim_resr.settings import unknown

_KINDS: tuple[plugins.Kind, ...] = ("scenario", "agent")


def overview() -> str:
    lines = []
    for kind in _KINDS:
        lines.append(f"{kind.title()}s:")
        for name in plugins.built_in(kind):
            lines.append(f"  {name:20} {plugins.find(kind, name).description}")
    return "\n".join([*lines, "", "`recsim-resr list NAME` shows the settings of one."])


def settings_of(name: str) -> str:
    known = {each: kind for kind in _KINDS for each in plugins.built_in(kind)}
    if name not in known and not name.endswith(".py"):
        raise unknown("scenario or agent", name, known)
    plugin = plugins.find(known.get(name, "scenario"), name)
    schema = getattr(plugin.module, "Settings", None)
    lines = [f"{plugin.name}: {plugin.description}"]
    for key, field in (schema.model_fields if schema else {}).items():
        # A subclass that only changes a default keeps its parent's description.
        inherited = (getattr(c, "model_fields", {}).get(key) for c in schema.__mro__)  # type: ignore[union-attr]
        text = next((each.description for each in inherited if each and each.description), "")
        lines.append(f"  {f'{key}={field.default}':30} {' '.join(text.split())}".rstrip())
    return "\n".join(lines)
