"""YAML in which every value stays text, so that the answer `off` is not read as False."""

from typing import Any

from nextbest.core.errors import InputError, show
from nextbest.core.files import PathLike
from nextbest.diagnosis.limits import MODEL_CHARACTERS


def read_yaml(path: PathLike) -> dict[str, Any]:
    """The file's mapping. A key given twice is an error."""
    import yaml

    from nextbest.tables import read_text

    class Loader(yaml.BaseLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            mapping, seen = super().construct_mapping(node, deep), set()
            for key, _ in node.value:
                if key.value in seen:
                    line = key.start_mark.line + 1
                    raise InputError(f"{path}, line {line}: {show(key.value)} is given twice")
                seen.add(key.value)
            return mapping

    text = read_text(path)
    MODEL_CHARACTERS.check(len(text), str(path))
    try:
        content = yaml.load(text, Loader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {str(error)[:400]}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold a mapping of names to values")
    return content
