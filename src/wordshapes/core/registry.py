"""Finds the class of a kind by its module's name, so that adding a kind means adding a file."""

from importlib import import_module
from pathlib import Path
from typing import Any

from wordshapes.core.errors import UserError, suggest_choice


class Registry:
    """The kinds of one component, such as trainers. A kind is imported only when it is loaded.

    Each of `templates` is `MODULE:CLASS`, with `{kind}` in both parts. For the kind `my_kind`,
    "wordshapes.trainers.{kind}.trainer:{kind}Trainer" is MyKindTrainer in my_kind/trainer.py.
    Write a template as one string literal, so that `storage/code_digest.py` can follow it.
    """

    def __init__(self, component_name: str, *templates: str) -> None:
        self._component_name, self._templates = component_name, templates

    def list_kinds(self) -> list[str]:
        """Return the sorted kinds. A module whose name starts with `_` is not one."""
        return sorted(self._find_templates())

    def load_class(self, kind: str) -> Any:
        """Import and return the class of `kind`, or raise UserError if there is none."""
        if kind not in (templates := self._find_templates()):
            hint = suggest_choice(kind, sorted(templates))
            raise UserError(f"{kind!r} is not a {self._component_name}. {hint}")
        module_name, _, class_name = templates[kind].partition(":")
        module = import_module(module_name.format(kind=kind))
        class_name = class_name.format(kind=kind.title().replace("_", ""))
        for name, member in vars(module).items():
            if name.lower() == class_name.lower() and isinstance(member, type):
                return member
        raise UserError(
            f"{module.__file__} has no class {class_name}. If it is not a {self._component_name}, "
            "start its name with `_`."
        )

    def _find_templates(self) -> dict[str, str]:
        templates = {}
        for template in self._templates:
            package_name, _, submodule = template.partition(":")[0].partition(".{kind}")
            pattern = f"[a-z]*{submodule.replace('.', '/')}.py"
            for directory in import_module(package_name).__path__:
                for path in Path(directory).glob(pattern):
                    templates[path.parent.name if submodule else path.stem] = template
        return templates
