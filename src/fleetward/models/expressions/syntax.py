"""The grammar of expressions."""

import functools

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from fleetward.limits import Limit

LENGTH = Limit("expression_length", 2_000, "characters in an expression")
DEPTH = Limit("expression_depth", 100, "levels of nesting in an expression")

_GRAMMAR = r"""
?choice: either | either "?" choice ":" choice
?either: differ | either OR differ -> binary
?differ: both | differ XOR both -> binary
?both: negation | both AND negation -> binary
?negation: comparison | NOT negation -> unary
?comparison: shift | shift COMPARE shift -> binary
?shift: sum | shift SHIFT sum -> binary
?sum: product | sum SIGN product -> binary
?product: signed | product TIMES signed -> binary
?signed: atom | SIGN signed -> unary
?atom: NUMBER -> number
    | STRING -> string
    | BOOLEAN -> boolean
    | NAME -> name
    | "float" "." NAME -> constant
    | ("float" ".")? NAME "(" _arguments? ")" -> function
    | atom "." NAME "(" _arguments? ")" -> method
    | "(" choice ")"
_arguments: choice ("," choice)*

OR.2: /or\b/i
XOR.2: /xor\b/i
AND.2: /and\b/i
NOT.2: /not\b/i
BOOLEAN.2: /(true|false)\b/i
SHIFT.2: "<<" | ">>"
COMPARE: "==" | "!=" | "<=" | ">=" | "=" | "<" | ">"
SIGN: "+" | "-"
TIMES: "*" | "/" | "%"
NAME: /[A-Za-z_][A-Za-z0-9_]*/
NUMBER: /([0-9]+(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]+)?/
STRING: /"([^"\\]|\\["\\nt])*"/
%ignore /\s+/
"""

_HINTS = {
    "&": "write and",
    "|": "write or",
    "!": "write not",
    "'": "text goes in double quotes",
    "^": "write pow(x, y)",
}


@functools.cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="choice", parser="lalr", propagate_positions=True)


def parse(text: str) -> Tree[Token]:
    """Raises ValueError, with the position at fault."""
    if len(text) > LENGTH.value:
        raise ValueError(LENGTH.exceeded().message)
    try:
        return _parser().parse(text)
    except UnexpectedCharacters as error:
        hint = f"; {_HINTS[error.char]}" if error.char in _HINTS else ""
        raise ValueError(
            f"character {(error.pos_in_stream or 0) + 1}: unexpected {error.char}{hint}"
        ) from None
    except UnexpectedToken as error:
        if error.token.type == "$END":
            raise ValueError("the expression ends too soon") from None
        raise ValueError(f"character {(error.token.start_pos or 0) + 1}: unexpected {error.token}") from None
