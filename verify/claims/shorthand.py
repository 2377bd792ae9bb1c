"""Abbreviations, such as eta for 1/variance, which keep a statement close to its printed form."""

from collections.abc import Mapping
from typing import cast

from ...model import Model, expressions
from ...model.expressions import Call, Node
from ...theory.language import FUNCTIONS
from ...theory.laws import law_of
from ...theory.quantities import CONSTANTS
from ..formulas import walk


class Shorthand:
    """`let` maps a name, or a function such as "L(k)", to a formula. Each may use the others."""

    def __init__(self, model: Model, let: Mapping[str, str]) -> None:
        self.given: dict[str, tuple[tuple[str, ...], str]] = {}
        for head, text in let.items():
            name, *arguments = head.replace("(", " ").replace(",", " ").rstrip(")").split()
            self.given[name] = tuple(arguments), text
        self.names = [*law_of(model).symbols, *CONSTANTS, *self.given]
        self.functions = FUNCTIONS | {x: len(each) for x, (each, _) in self.given.items() if each}

    def parse(self, text: str, relation: bool = True) -> Call:
        return cast(Call, expressions.parse(text, self.names, self.functions, relation))

    def _body(self, name: str) -> Node:
        arguments, text = self.given[name]
        return expressions.parse(text, [*self.names, *arguments], self.functions)

    def expand(self, node: Node, bound: Mapping[str, Node] | None = None) -> Node:
        """The formula in the quantity language alone."""
        if isinstance(node, str):
            if bound and node in bound:
                return bound[node]
            return self.expand(self._body(node)) if node in self.given else node
        if not isinstance(node, Call):
            return node
        arguments = tuple(self.expand(item, bound) for item in node.arguments)
        if node.name not in self.given:
            return Call(node.name, arguments)
        names = self.given[node.name][0]
        return self.expand(self._body(node.name), dict(zip(names, arguments, strict=True)))

    def definitions(self, node: Node) -> list[Call]:
        """Those that a formula needs, as equations."""
        found = []
        for item in walk(node):
            name = item.name if isinstance(item, Call) else item
            if isinstance(name, str) and name in self.given:
                arguments, body = self.given[name][0], self._body(name)
                head = Call(name, arguments) if arguments else name
                found += [Call("==", (head, body)), *self.definitions(body)]
        return list(dict.fromkeys(found))
