"""How an export is refused."""

from collections.abc import Iterable

from torch import fx


class ExportError(RuntimeError):
    """The file would not train as the module does. `problems` has every reason that was found."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*dict.fromkeys(problems))
        self.problems: tuple[str, ...] = self.args

    def __str__(self) -> str:
        return "cannot export the model:" + "".join(f"\n  {problem}" for problem in self.problems)


class UnsupportedError(Exception):
    """Raised by a lowering, with the variant of its op that it cannot write."""


def refuse(problems: Iterable[str]) -> None:
    if found := list(problems):
        raise ExportError(*found)


def layer_of(node: fx.Node) -> tuple[str, str]:
    """The path and the class of the innermost module that made a node. The root's path is empty."""
    stack = list(node.meta.get("nn_module_stack", {}).values())
    path, kind = stack[-1] if stack else ("", "")
    # Tracing wraps the user's module in one of ours.
    return path.partition(".")[2], kind.rpartition(".")[2]


def place_of(node: fx.Node) -> str:
    path, kind = layer_of(node)
    return f"layer '{path}' ({kind})" if path else "forward"
