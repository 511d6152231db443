"""YAML that `yaml_reader` reads back as it was, and that people can paste into a config."""

from typing import Any

import yaml

from hierrl.config.yaml_reader import is_plain_text


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: Any) -> bool:
        is_map = isinstance(data, str) and "\n" in data
        return not is_map  # a map that several settings share is written once


def _represent_text(dumper: Any, text: str) -> Any:
    style = "|" if "\n" in text else None if is_plain_text(text) else "'"
    return dumper.represent_scalar("tag:yaml.org,2002:str", str(text), style=style)


def _represent_mapping(dumper: Any, mapping: dict[str, Any]) -> Any:
    on_one_line = True if list(mapping) == ["cells"] else None
    return dumper.represent_mapping("tag:yaml.org,2002:map", mapping, flow_style=on_one_line)


_Dumper.add_multi_representer(str, _represent_text)
_Dumper.add_representer(str, _represent_text)
_Dumper.add_representer(dict, _represent_mapping)


def dump_yaml(value: Any) -> str:
    return yaml.dump(
        value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None
    )
