"""Checks the types of an expression, and translates it into bytecode."""

import difflib
import functools
import json
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lark import Token, Tree

from fleetward.models.block import MAX_PORTS
from fleetward.models.expressions import syntax
from fleetward.models.expressions.functions import CONSTANTS, FUNCTIONS, A, B, F, N, S, Type
from fleetward.models.expressions.machine import MAX_STEPS, Op
from fleetward.models.steps import as_text
from fleetward.models.wires import ANY, BOOLEAN, FLOAT, PULSE, STRING, Wire

_ARITHMETIC = {"+": Op.ADD, "-": Op.SUBTRACT, "*": Op.MULTIPLY, "/": Op.DIVIDE, "%": Op.FMOD}
_BITWISE = {"and": Op.BIT_AND, "or": Op.BIT_OR, "xor": Op.BIT_XOR, "<<": Op.SHIFT_LEFT, ">>": Op.SHIFT_RIGHT}
_COMPARISONS = {
    "<": (Op.LESS, operator.lt),
    "<=": (Op.AT_MOST, operator.le),
    "=": (Op.EQUAL, operator.eq),
    "!=": (Op.UNEQUAL, operator.ne),
}


@dataclass
class Program:
    code: list[list[int]] = field(default_factory=list)
    registers: list[Any] = field(default_factory=lambda: [0.0] * MAX_PORTS)
    calls: list[tuple[Callable[..., Any], list[int]]] = field(default_factory=list)  # from Op.TEXT up
    needed: set[int] = field(default_factory=set)  # the inputs that must have a value
    has_text: bool = False
    result: int = 0
    type: Wire = ANY


class _Term(NamedTuple):
    register: int
    type: Type


def translate(text: str, inputs: Mapping[str, Wire]) -> Program:
    """Raises ValueError, with the position at fault. The program is shared, and must not be changed."""
    return _translate(text, tuple(inputs.items())[:MAX_PORTS])


@functools.lru_cache(1024)
def _translate(text: str, inputs: tuple[tuple[str, Wire], ...]) -> Program:
    translator = _Translator(dict(inputs))
    program, term = translator.program, translator.term(syntax.parse(text))
    program.result, program.type = term.register, {B: BOOLEAN, S: STRING, A: ANY}.get(term.type, FLOAT)
    return program


class _Translator:
    """Each rule of the grammar has a method. An input of type any is taken for what its use asks of it."""

    def __init__(self, inputs: Mapping[str, Wire]) -> None:
        self.program = Program()
        self._inputs = inputs
        self._path: list[Tree[Token]] = []

    def term(self, tree: Tree[Token]) -> _Term:
        self._path.append(tree)
        if len(self._path) > syntax.DEPTH.value:
            raise ValueError(syntax.DEPTH.exceeded().message)
        term: _Term = getattr(self, f"_{tree.data}")(*tree.children)
        self.program.has_text |= term.type is S
        self._path.pop()
        return term

    def _wrong(self, problem: str, at: Token | None = None) -> ValueError:
        position = at.start_pos if at is not None else self._path[-1].meta.start_pos
        return ValueError(f"character {(position or 0) + 1}: {problem}")

    def _hold(self, value: Any, kind: Type) -> _Term:
        self.program.registers.append(value)
        return _Term(len(self.program.registers) - 1, kind)

    def _emit(self, op: int, target: int, a: _Term | None = None, b: _Term | None = None) -> list[int]:
        if len(self.program.code) == MAX_STEPS:
            raise ValueError(f"has over {MAX_STEPS} steps; split it between two blocks")
        self.program.code.append([op, target, a.register if a else 0, (b or a).register if a else 0])
        return self.program.code[-1]

    def _op(self, op: int, kind: Type, a: _Term, b: _Term | None = None) -> _Term:
        result = self._hold(0.0, kind)
        self._emit(op, result.register, a, b)
        return result

    def _call(self, function: Callable[..., Any], kind: Type, *arguments: _Term) -> _Term:
        self.program.has_text = True
        self.program.calls.append((function, [argument.register for argument in arguments]))
        return self._op(Op.TEXT + len(self.program.calls) - 1, kind, arguments[0])

    def _as(self, kind: Type, term: _Term, at: Token | None = None) -> _Term:
        if term.type is kind or (kind is F and term.type is N):
            return term
        if kind is A:
            return self._op(Op.BOX, A, term) if term.type is B else _Term(term.register, A)
        if term.type is A:
            return (
                self._call(as_text, S, term)
                if kind is S
                else self._op(Op.TRUTH if kind is B else Op.NUMBER, kind, term)
            )
        raise self._wrong(f"{at or 'this'} takes {_a(kind)}, not {_a(term.type)}", at)

    def _text(self, term: _Term) -> _Term:
        return term if term.type is S else self._call(as_text, S, self._as(A, term))

    def _number(self, token: Token) -> _Term:
        return self._hold(float(token), F)

    def _string(self, token: Token) -> _Term:
        return self._hold(json.loads(token, strict=False), S)

    def _boolean(self, token: Token) -> _Term:
        return self._hold(float(token.lower() == "true"), B)

    def _constant(self, name: Token) -> _Term:
        if name not in CONSTANTS:
            raise self._wrong(f"the constants are {', '.join(CONSTANTS)}", name)
        return self._hold(CONSTANTS[name], F)

    def _name(self, name: Token) -> _Term:
        if name not in self._inputs:
            raise self._wrong(
                f"{name} is not a wired input; those are {', '.join(self._inputs) or 'none'}", name
            )
        port, wire = list(self._inputs).index(name), self._inputs[name]
        if wire is PULSE:
            return self._op(Op.FIRED, B, _Term(port, A))
        self.program.needed.add(port)
        term = _Term(port, {FLOAT: F, STRING: S}.get(wire, A))
        return self._as(B, term) if wire is BOOLEAN else term

    def _method(self, subject: Tree[Token], name: Token, *trees: Tree[Token]) -> _Term:
        return self._function(name, subject, *trees)

    def _function(self, name: Token, *trees: Tree[Token]) -> _Term:
        if name not in FUNCTIONS:
            close = difflib.get_close_matches(name, FUNCTIONS, 1)
            raise self._wrong(
                f"there is no function {name}" + "".join(f"; did you mean {each}?" for each in close), name
            )
        takes, gives, does, second = FUNCTIONS[name]
        if len(trees) != len(takes):
            raise self._wrong(f"{name} works on {len(takes)} value(s), not {len(trees)}", name)
        terms = [self.term(tree) for tree in trees]
        if name == "toFloat" and terms[0].type in (F, N, B):
            return _Term(terms[0].register, F)
        terms = [self._as(kind, term, name) for kind, term in zip(takes, terms, strict=True)]
        if not isinstance(does, Op):
            return self._call(does, gives, *terms)
        if len(terms) == 1 and second:
            terms.append(self._hold(second, F))
        return self._op(does, gives, *terms)

    def _unary(self, sign: Token, tree: Tree[Token]) -> _Term:
        term = self.term(tree)
        if sign.type == "SIGN":
            term = self._as(F, term, sign)
            return self._op(Op.MULTIPLY, term.type, term, self._hold(-1.0, F)) if sign == "-" else term
        if term.type is N:
            return self._op(Op.SUBTRACT, N, self._hold(-1.0, N), term)
        return self._op(Op.EQUAL, B, self._as(B, term, sign), self._hold(0.0, B))

    def _binary(self, first: Tree[Token], sign: Token, second: Tree[Token]) -> _Term:
        name, a = sign.lower().replace("==", "="), self.term(first)
        if name in ("and", "or") and a.type is not N:
            return self._short_circuit(self._as(B, a, sign), sign, second)
        b = self.term(second)
        if name == "xor" and a.type is not N:
            return self._op(Op.UNEQUAL, B, self._as(B, a, sign), self._as(B, b, sign))
        if sign.type == "COMPARE":
            return self._compare(name.replace(">", "<"), sign, *((b, a) if ">" in name else (a, b)))
        if name == "+" and S in (a.type, b.type):
            return self._call(operator.add, S, self._text(a), self._text(b))
        a, b = self._as(F, a, sign), self._as(F, b, sign)
        if name in _BITWISE:
            return self._op(_BITWISE[name], N, a, b)
        result = self._op(_ARITHMETIC[name], F, a, b)
        return self._op(Op.TRUNCATE, N, result) if a.type is N and b.type is N else result

    def _compare(self, name: str, sign: Token, a: _Term, b: _Term) -> _Term:
        op, on_text = _COMPARISONS[name]
        types, equality = {a.type, b.type}, "<" not in name
        if types == {A} and equality:
            return self._op(op, B, self._op(Op.SAME, B, a, b), self._hold(1.0, B))
        if S in types:
            return self._call(on_text, B, self._as(S, a, sign), self._as(S, b, sign))
        kind = B if B in types and equality else F
        return self._op(op, B, self._as(kind, a, sign), self._as(kind, b, sign))

    def _short_circuit(self, a: _Term, sign: Token, second: Tree[Token]) -> _Term:
        result = self._op(Op.MOVE, B, a)
        go_on = a if sign.type == "AND" else self._op(Op.EQUAL, B, a, self._hold(0.0, B))
        skip = self._emit(Op.JUMP_UNLESS, 0, go_on)
        self._emit(Op.MOVE, result.register, self._as(B, self.term(second), sign))
        skip[1] = len(self.program.code)
        return result

    def _choice(self, condition: Tree[Token], first: Tree[Token], second: Tree[Token]) -> _Term:
        """Each branch is converted once both types are known, so the first one's conversion comes last."""
        code, mark = self.program.code, Token("", "?", start_pos=condition.meta.end_pos)
        to_second = self._emit(Op.JUMP_UNLESS, 0, self._as(B, self.term(condition), mark))
        a = self.term(first)
        to_finish = self._emit(Op.JUMP, 0)
        to_second[1] = len(code)
        b = self.term(second)
        types = {a.type, b.type} - {A} or {A}
        if len(types) > 1 and types != {F, N}:
            raise self._wrong(f"one branch gives {_a(a.type)} and the other {_a(b.type)}", mark)
        kind = types.pop() if len(types) == 1 else F
        result = self._hold(0.0, F if kind is N and A in (a.type, b.type) else kind)
        self._emit(Op.MOVE, result.register, self._as(result.type, b))
        to_end = self._emit(Op.JUMP, 0)
        to_finish[1] = len(code)
        self._emit(Op.MOVE, result.register, self._as(result.type, a))
        to_end[1] = len(code)
        return result


def _a(kind: Type) -> str:
    return {S: "text", N: "an integer"}.get(kind, f"a {kind}")
